"""LightGBM, XGBoost and CatBoost, which share one implementation."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn import metrics

import xp
from xp.core.context import FitControl, Report, using
from xp.models.boosting import gpu
from xp.models.boosting.rounds import Rounds

QUICK = {"n_estimators": 60, "learning_rate": 0.3, "early_stopping_rounds": 5}
boosters = pytest.mark.parametrize("booster", [xp.LightGBM, xp.XGBoost, xp.CatBoost])


def shops(rows=400):
    """A number, a category with gaps and noise with an infinity, and the signal of the two."""
    rng = np.random.default_rng(0)
    size, kind = rng.normal(size=rows), rng.integers(8, size=rows)
    names = np.array([*"abcdefg", None])[kind]
    X = pd.DataFrame({"size": size, "kind": names, "noise": rng.normal(size=rows)})
    X.loc[3, "noise"] = np.inf
    return X, size + 2 * (kind % 2) + rng.normal(size=rows) / 4


def fitted(model, X, y, weights=None, metric=None):
    with using(report=Report(), control=FitControl(metric), threads=1) as context:
        return model.fit(X, y, weights), context.report


@boosters
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_it_learns_categories_explains_itself_and_survives_pickling(booster, classes):
    X, y = shops()
    y = np.digitize(y, [1] if classes == 2 else [0, 2]) * 2 if classes else y
    model, _ = fitted(booster(**QUICK), X[:300], y[:300])
    new = X[300:].assign(kind=["never seen", *X["kind"][301:]])
    predicted, raw = model.predict(new), model.contributions(new).sum(axis=2)

    assert (
        np.mean(predicted == y[300:]) if classes else metrics.r2_score(y[300:], predicted)
    ) > 0.75
    shares = model.importances()
    assert shares.get("noise", 0) < min(shares["size"], shares["kind"])
    assert sum(shares.values()) == pytest.approx(1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(new), predicted)
    if classes:
        logits = np.c_[0 * raw, raw] if classes == 2 else raw
        np.testing.assert_allclose(special.softmax(logits, 1), model.predict_proba(new), atol=1e-4)
    else:
        np.testing.assert_allclose(raw[:, 0], predicted, atol=1e-4)


@boosters
def test_sparse_blocks_and_categories_go_together(booster):
    X, y = shops()
    words = sparse.csr_matrix(np.c_[X["size"] > 0, X["size"] > 1].astype(float))
    blocks = xp.Blocks({"table": X[["kind"]], "words": words})
    model, _ = fitted(booster(**QUICK), blocks, y)
    predicted = model.predict(blocks)
    assert metrics.r2_score(y, predicted) > 0.75
    np.testing.assert_allclose(model.predict(blocks[np.array([5])]), predicted[5:6])
    np.testing.assert_allclose(model.contributions(blocks).sum(axis=(1, 2)), predicted, atol=1e-4)


@boosters
def test_each_curve_ends_at_a_number_that_is_reported(booster):
    _, report = fitted(booster(**QUICK | {"n_estimators": 300}, refit_trees=200), *shops())
    (inner,), (train,) = (
        [curve for name, curve in report.curves.items() if name.startswith(prefix)]
        for prefix in ("inner_", "train_")
    )
    best, rounds, rate = (
        report.numbers[n] for n in ("inner_best_round", "rounds", "learning_rate")
    )
    assert min(inner, key=inner.get) == best == max(inner) - 5
    assert max(train) == rounds > best
    assert rate * rounds == pytest.approx(0.3 * best)


@boosters
def test_rows_without_weight_change_nothing(booster):
    X, y = shops()
    weights = np.arange(400) % 3.0
    with_them, _ = fitted(booster(**QUICK), X, np.where(weights, y, 1e6), weights)
    without, _ = fitted(booster(**QUICK), X[weights > 0], y[weights > 0], weights[weights > 0])
    np.testing.assert_array_equal(with_them.predict(X), without.predict(X))


@boosters
def test_a_single_class_a_constant_and_a_far_target(booster):
    X, y = shops(200)
    assert fitted(booster(**QUICK), X, np.ones(200, int))[0].predict(X).tolist() == [1] * 200
    assert fitted(booster(**QUICK), X, np.full(200, 2.5))[0].predict(X) == pytest.approx(2.5)
    assert metrics.r2_score(y, fitted(booster(**QUICK), X, y + 1e12)[0].predict(X) - 1e12) > 0.8


@boosters
def test_the_objective_follows_the_metric(booster):
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(1000, 1)) * 1.0, rng.exponential(size=1000)
    for metric, share in [("mae", 0.5), ("pinball_at_0.9", 0.9), ("rmse", 0.63)]:
        model, _ = fitted(booster(**QUICK), X, y, metric=metric)
        assert np.mean(y < model.predict(X)) == pytest.approx(share, abs=0.055)
    for metric in ["neg_mean_poisson_deviance", "neg_mean_gamma_deviance"]:
        model, _ = fitted(booster(**QUICK), X, y + X[:, 0], metric=metric)
        assert model.predict(np.array([[0.0], [1.0]])) == pytest.approx([1, 2], abs=0.2)


@boosters
def test_stopping_follows_the_auc_where_enough_rows_are_held_out(booster):
    X, y = shops(1200)
    _, report = fitted(booster(**QUICK, holdout=0.5), X, y + X["noise"] > 1, metric="roc_auc")
    areas = report.curves["inner_auc"]
    assert max(areas, key=areas.get) == report.numbers["rounds"]
    assert "inner_auc" not in fitted(booster(**QUICK), X, y > 1, metric="roc_auc")[1].curves


def test_the_loss_breaks_ties_of_the_metric_and_keeps_a_fit_going():
    rounds = Rounds(100, patience=2)
    for loss in [0.5, 0.4, 0.3, 0.35]:
        assert rounds.advance(lambda loss=loss: [("auc", 1.0, True), ("loss", loss, False)])
    goes_on = [rounds.advance(lambda: [("auc", 0.9, True), ("loss", 0.1, False)]) for _ in "abc"]
    assert goes_on == [True, True, False]
    assert rounds.best == 3


@pytest.mark.parametrize(
    ("booster", "aliases", "named"),
    [
        (xp.LightGBM, {"eta": 0.5, "max_leaves": 3, "num_iterations": 7}, {"num_leaves": 3}),
        (xp.XGBoost, {"eta": 0.5, "lambda": 50, "num_round": 7}, {"reg_lambda": 50}),
        (xp.CatBoost, {"eta": 0.5, "max_depth": 2, "iterations": 7}, {"depth": 2}),
    ],
)
def test_extra_knows_the_librarys_aliases_and_refuses_other_names(booster, aliases, named):
    X, y = shops()
    by_alias, report = fitted(booster(extra=aliases | {"class_weight": "balanced"}), X, y > 2)
    plain = booster(learning_rate=0.5, n_estimators=7, class_weight="balanced", **named)
    np.testing.assert_array_equal(by_alias.predict_proba(X), plain.fit(X, y > 2).predict_proba(X))
    assert report.numbers["rounds"] <= 7
    assert "learning_rate is 0.5, as `extra` sets it with eta." in report.notes
    with pytest.raises(xp.InputError, match="max_dept"):
        booster(extra={"max_dept": 3}).fit(X, y)
    with pytest.raises(xp.InputError, match="both eta and learning_rate"):
        booster(extra={"eta": 0.1, "learning_rate": 0.2}).fit(X, y)


def test_class_weights_weigh_and_must_name_classes():
    X, y = np.zeros((100, 1)), (np.arange(100) < 10).astype(int)
    for class_weight, share in [("balanced", 0.5), ({1: 3}, 0.25)]:
        model = xp.LightGBM(class_weight=class_weight, n_estimators=2).fit(X, y)
        assert model.predict_proba(X)[0, 1] == pytest.approx(share)
    with pytest.raises(xp.InputError, match=r"names 'yes'.* as 0, 1"):
        xp.LightGBM(class_weight={"yes": 3}).fit(X, y)


@pytest.mark.parametrize(
    ("booster", "objective", "classes"),
    [
        (xp.LightGBM, "multiclassova", 3),
        (xp.LightGBM, "multiclassova", 2),
        (xp.LightGBM, "cross_entropy_lambda", 2),
        (xp.LightGBM, "l2", 2),
        (xp.XGBoost, "multi:softmax", 3),
        (xp.XGBoost, "binary:logitraw", 2),
        (xp.CatBoost, "MultiClassOneVsAll", 3),
    ],
)
def test_every_objective_of_classes_gives_probabilities(booster, objective, classes):
    X, y = shops()
    y = np.digitize(y, [1] if classes == 2 else [0, 2])
    shares = fitted(booster(**QUICK, objective=objective), X, y)[0].predict_proba(X)
    assert shares.min() >= 0 and shares.sum(axis=1) == pytest.approx(1)
    assert metrics.log_loss(y, shares) < 0.4


def squared(y, raw):
    return raw - y, np.ones(len(y))


def logistic(y, raw):
    return special.expit(raw) - y, special.expit(raw) * special.expit(-raw)


def cross_entropy(y, raw):
    shares = special.softmax(raw, axis=1)
    return shares - np.eye(3)[y], 2 * shares * (1 - shares)


@pytest.mark.parametrize("booster", [xp.LightGBM, xp.XGBoost])
def test_an_objective_of_ones_own(booster):
    X, y = shops()
    weights = 1 + np.arange(400) % 3.0
    (own, report), (usual, _) = (
        fitted(booster(**QUICK, objective=each), X, y + 100, weights) for each in (squared, None)
    )
    assert np.abs(own.predict(X) - usual.predict(X)).mean() < 0.1
    losses = report.curves["inner_objective"]
    assert min(losses, key=losses.get) == report.numbers["rounds"] < 55
    for objective, edges in [(logistic, [1]), (cross_entropy, [0, 2])]:
        model, _ = fitted(booster(**QUICK, objective=objective), X, labels := np.digitize(y, edges))
        assert metrics.log_loss(labels, model.predict_proba(X)) < 0.3
    with pytest.raises(xp.InputError, match="two arrays"):
        booster(objective=lambda y, raw: (raw - y, 1.0)).fit(X, y)


def test_dart_stops_early_too():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 2))
    y = X[:, 0] * (1 + X[:, 1]) + 0.7 * rng.normal(size=900) > 1.8
    model = xp.LightGBM(boosting_type="dart", learning_rate=0.15, refit_trees=500)
    assert metrics.log_loss(y[600:], model.fit(X[:600], y[:600]).predict_proba(X[600:])) < 0.25


@boosters
def test_the_categories_of_a_small_table_are_split(booster):
    kind = np.random.default_rng(0).integers(12, size=100)
    X, y = pd.DataFrame({"kind": kind.astype(str)}), kind * 7 % 12 * 10.0
    assert metrics.r2_score(y, fitted(booster(learning_rate=0.3), X, y)[0].predict(X)) > 0.9


def test_catboost_combines_categories_however_few_its_rounds():
    model = xp.CatBoost(n_estimators=5).fit(*shops())
    assert model.booster_.tree_count_ == 5
    assert model.booster_.get_all_params()["max_ctr_complexity"] > 1


def test_a_gpu_is_taken_where_there_is_one_and_missed_only_if_it_was_asked_for(monkeypatch):
    monkeypatch.setattr(gpu, "_count_gpus", lambda: 2)
    assert [gpu.cuda_device(name) for name in ("auto", "cuda:1", "cpu")] == [0, 1, None]
    assert gpu.cuda_device("auto", is_built_for_cuda=False) is None
    monkeypatch.setattr(gpu, "_count_gpus", lambda: 0)
    assert gpu.cuda_device("auto") is None
    with pytest.raises(xp.InputError, match="no such GPU"):
        xp.CatBoost(device="cuda").fit(*shops())
