"""A blend tries its members on the first fold, and drops those that do not help."""

from pathlib import Path

import pytest
from sklearn.dummy import DummyClassifier

import xp
from support import customers, experiment, lay_out


@pytest.fixture
def data():
    return lay_out(customers(1500))


def blend(blender):
    useless = type("Useless", (experiment(),), {"model": DummyClassifier(strategy="uniform")})
    members = [type("Useful", (experiment(),), {}), useless]
    return type("Both", (xp.Experiment,), {"members": members, "blender": blender})


def test_a_useless_member_runs_on_one_fold_and_a_useful_one_fits_each_fold_once(data):
    result = xp.run(blend(xp.SteadyWeights(least_gain=0.01)), data, folds=2)
    assert "Left out Useless: it did not help on the first fold." in result.notes
    fits = [step for step in result.computed if step.startswith("model, fold")]
    assert fits == ["model, fold 0", "model, fold 0", "model, fold 1"]
    assert result.score == xp.run(experiment(), data, folds=2).score


@pytest.mark.parametrize(("least_gain", "folds"), [(0, 2), (0.01, 3)])
def test_no_member_is_dropped_unasked_or_by_a_small_fold(data, least_gain, folds):
    result = xp.run(blend(xp.SteadyWeights(least_gain=least_gain)), data, folds=folds)
    assert len(result.extra["members"]) == 2


def test_a_stack_among_steady_weights_predicts_as_it_submitted(data):
    result = xp.run(blend(xp.SteadyStacking()), data, folds=2)
    assert result.score > xp.run(experiment(), data, folds=2).score - 0.005
    xp.predict(result.run_id, data, "again.csv")
    assert Path("again.csv").read_text() == result.submission.read_text()
