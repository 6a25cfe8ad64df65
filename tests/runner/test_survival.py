"""Kills, full disks, races and moved folders, with real processes."""

import json
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import xp
from support import XP, all_runs, artifact, client, command, lay_out, wait_for, write
from xp.tracking.tags import Tag

# Its third fit waits for as long as the file `hold` exists.
PAUSING = """
import os, time, xp

class Pausing(xp.LightGBM):
    def fit(self, X, y, sample_weight=None):
        with open("fits", "a") as log:
            log.write(".")
        while os.path.getsize("fits") >= 3 and os.path.exists("hold"):
            time.sleep(0.05)
        return super().fit(X, y, sample_weight)

@xp.register("pausing")
class Paused(xp.Experiment):
    task = xp.Table()
    features = [xp.Columns()]
    model = Pausing(subsample=0.7)
"""


def statuses():
    return sorted(run.info.status for run in all_runs("tags.`xp.kind` = 'run'"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_goes_on_from_its_last_fold_to_the_same_predictions(stop):
    write("experiments/pausing.py", PAUSING), write("hold", ""), write("fits", ""), lay_out()
    with subprocess.Popen([*XP, "run", "pausing", "--data", "data", "--out", "out.csv"]) as process:
        try:
            wait_for(lambda: len(Path("fits").read_text()) == 3)
            xp.list_runs()
            assert statuses() == ["RUNNING"]
        finally:
            process.send_signal(stop)
    assert process.returncode and not Path("out.csv").exists()
    Path("hold").unlink()

    resumed = xp.run("pausing", "data")

    assert statuses() == ["FINISHED", "KILLED"]
    assert resumed.computed[:3] == [f"model, fold {fold}" for fold in (2, 3, 4)]
    xp.cache(clear=True)
    assert xp.run("pausing", "data").submission.read_text() == resumed.submission.read_text()


def test_a_run_on_another_machine_is_left_alone():
    xp.list_runs()
    tags = {Tag.MACHINE: "elsewhere", Tag.PROCESS: "99999999 1.0", "xp.kind": "run"}
    client().create_run(client().get_experiment_by_name("xp").experiment_id, tags=tags)
    xp.list_runs()
    assert statuses() == ["RUNNING"]


def test_a_full_disk_stops_the_run_cleanly_and_the_same_command_goes_on():
    write(
        "experiments/heavy.py",
        """
        import numpy as np, xp

        class Heavy(xp.LightGBM):
            def fit(self, X, y, sample_weight=None):
                self.ballast_ = np.resize(y, 400_000) + 0.5  # equal arrays would be stored once
                return super().fit(X, y, sample_weight)

        @xp.register("heavy")
        class WithHeavy(xp.Experiment):
            task = xp.Table()
            model = Heavy()
        """,
    )
    run = ["run", "heavy", "--data", lay_out(), "--out", "out.csv"]
    # Each fold fits under this limit on a file's size, and the model of all five does not.
    failed = command(
        *run,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8_000_000,) * 2),
    )

    assert "disk is full" in failed["error"] and not Path("out.csv").exists()
    assert xp.run("heavy", "data").computed == []


def test_four_runs_at_once_in_an_empty_folder_all_finish():
    Path("mlflow.db").unlink()
    run = [*XP, "run", "tabular-lightgbm", "--folds", "2", "--json"]
    processes = [subprocess.Popen(run, stdout=subprocess.PIPE) for _ in range(4)]
    results = [json.loads(process.communicate()[0]) for process in processes]
    assert len({result["score"] for result in results}) == 1
    assert statuses() == ["FINISHED"] * 4


def test_a_kill_while_the_store_is_created_leaves_none_and_the_next_command_makes_it(project):
    Path("mlflow.db").unlink()
    with subprocess.Popen([*XP, "runs"]) as process:
        wait_for(
            lambda: any(
                path.stat().st_size > 50_000 for path in project.glob("*.draft-" + "?" * 32)
            )
        )
        process.kill()
    assert not Path("mlflow.db").exists()
    assert xp.list_runs().boards == []
    assert not list(project.glob("*.draft*"))


def test_a_moved_project_keeps_working_and_a_copy_leaves_the_original_alone(project, monkeypatch):
    xp.new("mine")
    first = xp.run("mine", lay_out())
    submission = first.submission.read_text()
    xp.register_model(first.name, "churn")
    moved = shutil.move(project, project.with_name("moved 100% é"))

    command("predict", "churn/1", "--data", "data", "--out", "out.csv", cwd=moved)
    assert (moved / "out.csv").read_text() == submission
    assert artifact(first.run_id, "submission.csv", moved).is_relative_to(moved)

    before = {path: path.stat().st_mtime_ns for path in moved.rglob("*")}
    monkeypatch.chdir(shutil.copytree(moved, project.with_name("copy")))
    assert xp.run("mine", "data").computed == []
    xp.promote("churn/1")
    assert {path: path.stat().st_mtime_ns for path in moved.rglob("*")} == before
    assert Path(client().get_model_version_download_uri("churn", "1")).is_relative_to(Path.cwd())
