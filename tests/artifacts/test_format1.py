"""A store that the first release wrote gives what it gave then. See `format1/write_store.py`."""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xp
from support import artifact

ARCHIVE = Path(__file__).with_name("format1") / "store.tar.xz"
with tarfile.open(ARCHIVE) as archive:
    EXPECTED = json.load(archive.extractfile("expected/results.json"))
RUNS = EXPECTED["runs"]
# Their features use the row's id or the rest of its batch, which a served model is not given.
NOT_SERVABLE = ("own-by-id", "own-by-batch", "stacked")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("format1"), filter="data")
    return folder


@pytest.fixture(autouse=True)
def store(project, unpacked):
    shutil.copytree(unpacked, project, dirs_exist_ok=True)


def assert_same_file(path, name):
    """Numbers may differ by another machine's rounding."""
    now, before = (
        pd.read_csv(each, sep="[,\t]", header=None, engine="python", dtype=str).stack()
        for each in (path, f"expected/{name}.txt")
    )
    numbers = [pd.to_numeric(each, errors="coerce") for each in (now, before)]
    np.testing.assert_allclose(*numbers, rtol=1e-3, atol=1e-4)
    assert now[numbers[0].isna()].equals(before[numbers[1].isna()])


def test_runs_and_models_are_listed_as_they_were():
    boards = xp.list_runs(boards=50).boards
    assert [[run.name for run in board.runs] for board in boards] == EXPECTED["boards"]
    versions = {each.model: each.aliases for each in xp.list_models().versions}
    assert versions == {name: ["champion"] for name in EXPECTED["registered"]}


def test_a_comparison_is_what_it_was():
    now, before = xp.compare("trees", "tabular").extra, EXPECTED["comparison"]
    assert now["verdict"] == before["verdict"]
    assert list(now["interval"]) == pytest.approx(before["interval"])


@pytest.mark.parametrize("name", RUNS)
def test_a_run_scores_predicts_and_registers_without_the_users_files(name):
    shutil.rmtree("experiments")
    run = RUNS[name]
    scored = xp.score(name, run["answers"])
    assert (scored.score, scored.cross_validated) == pytest.approx(
        (run["test_score"], run["score"])
    )
    assert_same_file(xp.predict(name, run["folder"], "now.txt").submission, name)
    if name not in NOT_SERVABLE:
        xp.promote(f"again/{xp.register_model(name, 'again').version}")
        assert_same_file(xp.predict("again@champion", run["folder"], "now.txt").submission, name)


@pytest.mark.parametrize(
    "name", ["trees", "several", "own-task", "own-ranking", "words", "pairs", "replies", "transe"]
)
def test_a_new_run_on_the_same_files_shares_the_board_and_blends(name):
    run = RUNS[name]
    options = {"preset": run["preset"], "settings": run["settings"], "folds": 2}
    new = xp.run(run["experiment"], run["folder"], name="new", **options)
    difference = xp.compare(name, "new").differences[0].difference
    assert run["score"] + difference == pytest.approx(new.score)
    assert any({name, "new"} <= {each.name for each in b.runs} for b in xp.list_runs().boards)
    blended = xp.blend(name, "new", weights=[1, 0])
    assert blended.score == pytest.approx(run["score"], rel=1e-3)


@pytest.mark.parametrize("name", [name for name in RUNS if "members" in RUNS[name]])
def test_old_runs_blend_as_they_did(name):
    blended = xp.blend(*RUNS[name]["members"], method=RUNS[name]["method"])
    assert blended.score == pytest.approx(RUNS[name]["score"], rel=1e-4)
    assert_same_file(blended.submission, name)


def test_a_study_stands_for_its_winner_and_a_new_one_says_why_it_is_new():
    assert xp.score(EXPECTED["study"], "amounts/answers.csv").name == "tuned"
    again = xp.tune("tabular-linear", "amounts", trials=1, folds=2)
    assert "the version of xp changed" in again.notes[0]


def test_registered_models_load_in_plain_mlflow():
    shutil.rmtree("experiments")
    for name in EXPECTED["registered"]:
        predicted = xp.predict(f"{name}@champion", RUNS[name]["folder"], "now.txt")
        assert_same_file(predicted.submission, name)
    script = """if True:
        import sys, mlflow, pandas as pd
        mlflow.set_tracking_uri("sqlite:///mlflow.db")
        for name in sys.argv[1:]:
            model = mlflow.pyfunc.load_model(f"models:/{name}@champion")
            now = model.predict(pd.read_parquet(f"expected/{name}.request.parquet"))
            before = pd.read_parquet(f"expected/{name}.response.parquet")
            pd.testing.assert_frame_equal(now, before, rtol=1e-3, atol=1e-4)
        assert "library" not in sys.modules["xp"].__file__
    """
    done = subprocess.run([sys.executable, "-c", script, *EXPECTED["registered"]], check=False)
    assert done.returncode == 0


@pytest.mark.parametrize("name", ["trees", "own-features"])
def test_a_model_that_predicts_something_else_is_refused(name):
    path = artifact(xp.score(name, RUNS[name]["answers"]).run_id, "model/expected.npy")
    np.save(path, 1 - np.load(path))
    with pytest.raises(xp.XpError, match="does not reproduce"):
        xp.predict(name, RUNS[name]["folder"], "now.txt")
