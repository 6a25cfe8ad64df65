"""By default, folds and members run side by side, with the results that one core gives."""

import os
import signal

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import xp
from support import command, customers, experiment, lay_out
from xp.core import memory, progress
from xp.executors import forks
from xp.runner.fold_job import FoldJob


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(forks, "cpu_count", lambda: 2)


def watch_fits(monkeypatch, act=lambda job: None):
    """Each fit notes its process. `act` runs in the copies only."""
    fit, parent = FoldJob._fit, os.getpid()

    def noting(job, *arguments):
        xp.current().report.note(f"pid {os.getpid()}")
        if os.getpid() != parent:
            act(job)
        return fit(job, *arguments)

    monkeypatch.setattr(FoldJob, "_fit", noting)
    return lambda result: {int(note[4:]) for note in result.notes if note.startswith("pid ")}


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "tabular", "--data", "data", "--folds", 2, "--set", "fewest_rows=0"),
        ("tune", "tabular-lightgbm", "--data", "data", "--trials", 3),
        ("run", "kg", "--preset", "quick"),
        ("run", "reply-ranking-boosting", "--folds", 2),
    ],
)
def test_predictions_do_not_depend_on_the_number_of_cores(arguments, project):
    data, submissions = lay_out(customers(2000)).absolute(), []
    for cores in ("1", "2"):
        (project / cores).mkdir()
        (project / cores / "data").symlink_to(data)
        limits = {"LOKY_MAX_CPU_COUNT": cores, "OMP_NUM_THREADS": cores}
        command(*arguments, "--out", "out.txt", cwd=project / cores, env=os.environ | limits)
        submissions.append((project / cores / "out.txt").read_text())
    assert submissions[0] == submissions[1]


def test_five_folds_take_three_processes_whose_progress_is_shown(monkeypatch):
    processes, moves = watch_fits(monkeypatch, lambda job: xp.show_progress(7, 9)), []
    monkeypatch.setattr(progress, "move", lambda line, *amounts: moves.append(amounts))
    assert len(processes(xp.run(experiment(), lay_out())) - {os.getpid()}) == 3
    assert moves.count((7, 9)) == 5


def test_a_users_model_and_a_full_memory_keep_the_folds_in_this_process(monkeypatch):
    processes, own = watch_fits(monkeypatch), type("Own", (LogisticRegression,), {})
    assert processes(xp.run(experiment(model=own()), lay_out())) == {os.getpid()}
    monkeypatch.setattr(memory, "copies_that_fit", lambda: 0)
    assert processes(xp.run(experiment(), "data")) == {os.getpid()}


def test_the_folds_of_a_killed_process_are_fitted_here(monkeypatch):
    watch_fits(
        monkeypatch, lambda job: job.name == "fold 1" and os.kill(os.getpid(), signal.SIGKILL)
    )
    result = xp.run(experiment(), lay_out())
    xp.cache(clear=True)
    pd.testing.assert_frame_equal(
        result.out_of_fold, xp.run(experiment(), "data", jobs=1).out_of_fold
    )


def test_an_error_in_another_process_is_raised_as_it_is():
    with pytest.raises(xp.InputError, match="LightGBM refused"):
        xp.run("tabular-lightgbm", lay_out(), settings={"num_leaves": 1})
