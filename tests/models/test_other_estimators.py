"""Estimators of other libraries, and models that users write from the manual."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.nn import functional
from xgboost import XGBClassifier

import xp
from support import customers, experiment, lay_out
from xp.core.context import Report, using
from xp.models.model import as_model, fit_on_weighty_rows
from xp.tasks.multi_target import MultiTarget


def predicted(target, model, X, y, weights=None):
    """As a run would fit and ask the model."""
    blocks, adapted = xp.Blocks.of(X), target.adapt(as_model(model))
    adapted.fit(blocks, y, sample_weight=weights)
    return target.scores(adapted, blocks)


def table(classes=2):
    rows = customers(240)[["x", "city", "noise"]]
    rows.loc[::9, "city"] = None
    signal = (rows["x"] + (rows["city"] == "Rome")).to_numpy()
    return rows, np.digitize(signal, [0.3] if classes == 2 else [-0.3, 0.8])


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(early_stopping_rounds=3),
        XGBClassifier(n_estimators=20, enable_categorical=True),
        make_pipeline(StandardScaler(), XGBClassifier(early_stopping_rounds=3)),
        LGBMClassifier(early_stopping_rounds=3, min_child_samples=5, verbosity=-1),
        CatBoostClassifier(iterations=30),
        CatBoostClassifier(iterations=30, cat_features=["city", "noise"], early_stopping_rounds=3),
        CatBoostClassifier(iterations=30, cat_features=[1], class_weights={0: 1, 2: 1, 3: 1}),
        make_pipeline(StandardScaler(), CatBoostClassifier(iterations=30)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_boosters_own_classifier_works_on_a_fold_that_lacks_a_class(model, capfd):
    X, y = table(3)
    y, X = np.where(y, y + 1, 0), xp.Columns().fit_transform(X)
    shares = predicted(xp.Classes("abcd"), model, X, y, 1 + np.arange(240) % 2)
    assert np.mean(shares.argmax(axis=1) == y) > 0.85 and not shares[:, 1].any()
    assert not capfd.readouterr().out and not Path("catboost_info").exists()


def test_catboost_with_its_categories_named_runs_and_predicts_again():
    model = CatBoostRegressor(iterations=20, cat_features=["city"], early_stopping_rounds=5)
    folder = lay_out(customers().assign(churned=lambda t: t["x"] + (t["city"] == "Rome")))
    result = xp.run(experiment(model=model), folder, folds=2, settings={"iterations": 30})
    assert result.score < 0.5
    again = xp.predict(result.run_id, folder, "again.csv")
    assert again.submission.read_text() == result.submission.read_text()


class Forwarding(BaseEstimator):
    def fit(self, X, y, **fit_params):
        self.inner_ = DummyRegressor().fit(X, y, **fit_params)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


@pytest.mark.parametrize(
    "model",
    [
        Forwarding(),
        TransformedTargetRegressor(DummyRegressor()),
        make_pipeline(StandardScaler(), TransformedTargetRegressor(DummyRegressor())),
        GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {}, cv=2),
        VotingRegressor([("ridge", Ridge()), ("dummy", DummyRegressor())]),
        OneVsRestClassifier(DummyClassifier()),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_weights_reach_an_estimator_that_takes_fit_params(model):
    is_classifier, y = isinstance(model, OneVsRestClassifier), np.arange(40) % 2
    target = xp.Classes("ab") if is_classifier else xp.Values(["y"])
    found = predicted(target, model, np.zeros((40, 1)), target.for_fitting(y), 1.0 + 8 * y)
    assert found == pytest.approx(0.9)


def test_rows_without_weight_change_nothing_in_a_model_that_takes_no_weights():
    X, weights = xp.Blocks.of(np.arange(12.0)[:, None]), np.arange(12) % 2
    model = as_model(KNeighborsRegressor())
    fit_on_weighty_rows(model.fit, X, np.where(weights, 1.0, 99.0), weights)
    assert model.predict(X) == pytest.approx(1)


def test_a_model_of_blocks_need_not_take_weights():
    class Mean(xp.Model):
        def fit(self, X, y):
            return y.mean()

    X, y = xp.Blocks.of(np.zeros((3, 1))), np.array([1.0, 3.0, 8.0])
    with using(report=Report()) as context:
        means = [fit_on_weighty_rows(Mean().fit, X, y, each) for each in (None, [1, 5, 0])]
    assert means == [4, 2] and "takes no weights" in context.report.notes[0]


def test_a_wrapper_of_an_estimator_without_weights_says_so():
    model, y = TransformedTargetRegressor(KNeighborsRegressor()), np.arange(9.0)
    with using(report=Report()) as context:
        predicted(xp.Values(["y"]), model, y[:, None], y, y + 1)
    assert "takes no weights" in context.report.notes[0]


FORMS = {
    "logits": lambda logits: logits,
    "probabilities": lambda logits: softmax(logits, axis=1),
    "one logit": lambda logits: logits[:, 1] - logits[:, 0],
    "one probability": lambda logits: softmax(logits, axis=1)[:, 1],
    "labels": lambda logits: logits.argmax(axis=1),
}


class Plain:
    """It has no `classes_`, no base class and no weights."""

    def __init__(self, form="logits"):
        self.form = form

    def fit(self, X, y):
        self.inner = LogisticRegression().fit(self.numbers(X), y)

    def predict(self, X):
        return FORMS[self.form](self.inner.predict_log_proba(self.numbers(X)))

    def numbers(self, X):
        return X


class OnBlocks(Plain, xp.Model):
    def numbers(self, X):
        return X.frame()


class WithProbabilities(Plain):
    predict_proba = Plain.predict


@pytest.mark.parametrize("model", [Plain, OnBlocks, WithProbabilities])
@pytest.mark.parametrize("form", FORMS)
def test_a_classifier_of_ones_own_needs_only_fit_and_predict(model, form):
    for classes in [2] if form.startswith("one") else [2, 3]:
        if form == "labels" and model is WithProbabilities:
            continue
        X, y = table(classes)
        X, target = X[["x"]], xp.Classes("abc"[:classes])
        expected = predicted(target, LogisticRegression(), X, y)
        found = predicted(target, model(form), X, y)
        if form == "labels":
            np.testing.assert_array_equal(target.decode(found), target.decode(expected))
        else:
            np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_class_that_the_fold_lacks_gets_no_probability():
    X, y = table(3)
    shares = predicted(xp.Classes("abcd"), Plain(), X[["x"]], np.where(y, y + 1, 0))
    assert not shares[:, 1].any() and shares.sum(axis=1) == pytest.approx(1)


def test_a_weak_models_small_logits_are_not_taken_for_probabilities():
    y = (np.arange(200) % 5 < 3).astype(int)
    found = predicted(xp.Classes("ab"), Plain("one logit"), np.zeros((200, 1)), y)
    assert found == pytest.approx(0.6, abs=0.01)


def test_outputs_of_the_wrong_width_are_refused():
    X, y = table(3)
    with pytest.raises(xp.InputError, match="3 classes, but the model gives"):
        predicted(xp.Classes("abc"), Plain("one logit"), X[["x"]], y)
    with pytest.raises(xp.InputError, match="no classifier"):
        predicted(xp.Classes("abc"), Ridge(), X[["x"]], y)


class Net(xp.Network):
    width: int = 1
    epochs = 20
    learning_rate = 0.1

    def build(self, X, y):
        self.matrix_ = xp.FilledMatrix(X, standardise=True, dtype=np.float32)
        return torch.nn.LazyLinear(self.width)

    def inputs(self, X):
        return (self.matrix_(X),)

    def outputs(self, inputs):
        return self.module_(*inputs)

    def loss(self, inputs, y):
        outputs = self.outputs(inputs)
        if self.width > 1:
            return functional.cross_entropy(outputs, y, reduction="none")
        if y.is_floating_point():
            return (outputs - y[:, None]) ** 2
        return functional.binary_cross_entropy_with_logits(outputs[:, 0], 1.0 * y, reduction="none")


@pytest.mark.parametrize(("classes", "width"), [(2, 1), (2, 2), (3, 3)])
def test_a_network_needs_only_its_four_methods_for_classes(classes, width):
    (X, y), target = table(classes), xp.Classes("abc"[:classes])
    assert log_loss(y, target.for_every_class(predicted(target, Net(width), X, y))) < 0.45


def test_a_network_needs_only_its_four_methods_for_values_and_several_targets():
    X, y = table()
    values = np.c_[X["x"], -X["x"]]
    several = MultiTarget({name: xp.Values([name]) for name in "ab"})
    found = predicted(several, Net(), X, values, 1 + np.arange(240) % 2)
    assert np.abs(found - values).mean() < 0.1
    several = MultiTarget({name: xp.Classes("ny") for name in "ab"})
    assert np.mean((predicted(several, Net(2), X, np.c_[y, 1 - y]) > 0.5) == np.c_[y, 1 - y]) > 0.9


def test_a_loss_that_pairs_every_row_with_every_label_is_refused():
    class Crossed(Net):
        def loss(self, inputs, y):
            return (self.outputs(inputs) - y) ** 2

    with pytest.raises(xp.InputError, match="one value for each of the 60 rows"):
        Crossed().fit(pd.DataFrame({"x": np.arange(60.0)}), np.arange(60.0))
