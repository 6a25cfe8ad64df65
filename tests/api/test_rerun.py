"""`xp rerun` repeats a run with the code that it stored."""

import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression

import xp
from support import ROOT, artifact, command, customers, experiment, lay_out, write

MINE = """
import xp, helpers
from sklearn.linear_model import LogisticRegression

class Picked(xp.LabelFree):
    def transform(self, X):
        import late
        return helpers.pick(X) * late.scale()

@xp.register("mine")
class Mine(xp.Experiment):
    task = xp.Table(metric="spread")
    features = [Picked()]
    model = LogisticRegression()
    settings = {"folds": 2}
"""
LATE = """
from pathlib import Path

def scale():
    return float((Path(__file__).parent / "scale.txt").read_text())
"""
METRIC = """
import xp

@xp.metric("spread", greater_is_better=True, needs="probabilities")
def spread(true, predicted):
    return predicted.std()
"""


@pytest.fixture
def first():
    write("experiments/mine.py", MINE), write("experiments/late.py", LATE)
    write("experiments/helpers.py", "def pick(X):\n    return X['x']\n")
    write("experiments/scores.py", METRIC), write("experiments/scale.txt", "1")
    return xp.run("mine", lay_out(), settings={"C": 0.1})


@pytest.mark.parametrize("has_recipe", [True, False])
def test_the_stored_code_runs_and_todays_is_left_as_it_is(first, has_recipe):
    if not has_recipe:  # as under another Python
        artifact(first.run_id, "recipe/objects.pkl").unlink()
    write("experiments/helpers.py", "def pick(X):\n    return X['noise']\n")
    write("experiments/late.py", "def scale():\n    return 2\n")
    write("experiments/scores.py", METRIC.replace("std", "mean"))
    today = xp.run("mine", "data")

    again = xp.rerun(first.name)

    assert again.extra["same"] and again.score == first.score != today.score
    assert again.computed == first.computed
    assert xp.rerun(again.name).extra["same"]
    assert xp.run("mine", "data").score == today.score


def test_a_difference_comes_with_what_changed(first):
    write("experiments/scale.txt", "3")
    again = xp.rerun(first.name)
    assert (again.extra["same"], again.extra["changed"]) == (False, ["experiments/scale.txt"])
    assert "differ by up to" in again.notes[-1]

    shutil.rmtree("data")
    with pytest.raises(xp.InputError, match="--data"):
        xp.rerun(first.name)
    other = xp.rerun(first.name, lay_out(customers(200), "other"))
    assert "the training data" in other.extra["changed"] and not other.extra["same"]
    with pytest.raises(xp.InputError, match="members"):
        xp.rerun(xp.blend(first.name, again.name).name)


def test_a_notebooks_classes_run_in_a_new_process(monkeypatch):
    class Doubled(xp.LabelFree):
        def transform(self, X):
            import notebook_helper

            return X["x"] * notebook_helper.K

    monkeypatch.syspath_prepend(write("../lib/notebook_helper.py", "K = 2").resolve().parent)
    cells = experiment(features=[Doubled()])
    result = xp.run(cells, lay_out(), folds=2, settings={"model": LogisticRegression(C=0.01)})
    xp.register_model(result.name, "churn")
    shutil.rmtree("../lib"), sys.modules.pop("notebook_helper")
    again = command("rerun", "churn/1")
    assert again["same"] and Path(again["submission"]).read_text() == result.submission.read_text()


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="its task is compiled for Python 3.11")
def test_a_run_of_the_first_release_is_repeated_from_its_source(project):
    with tarfile.open(ROOT / "tests/artifacts/format1/store.tar.xz") as archive:
        archive.extractall(project, filter="data")
    run_id = next(
        r.run_id
        for b in xp.list_runs(boards=50).boards
        for r in b.runs
        if r.name == "own-task-tight"
    )
    with pytest.raises(xp.InputError, match="stored no file"):
        xp.rerun("own-task-tight")
    # The archive leaves out what the release put here.
    write(artifact(run_id, "source/own.py"), Path("experiments/own.py").read_text())
    shutil.rmtree("experiments")
    again = xp.rerun("own-task-tight")
    assert again.extra["same"] and again.score == pytest.approx(again.extra["score_before"])
