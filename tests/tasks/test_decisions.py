"""The rules that a metric puts between predictions and a submission."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import xp
from support import customers, experiment, lay_out, out_of_fold
from xp.results.outcome import Outcome
from xp.tasks.multi_target import MultiTarget
from xp.tasks.ordinal import Ordinal, values_target


def outcome(target, metric, labels, predictions):
    task = xp.Task()
    task.target_, task.metric_ = target, xp.find_metric(metric)
    truth, folds = xp.Truth(pd.RangeIndex(len(labels)), labels), np.arange(len(labels)) % 3
    return Outcome("run", task, "data", truth, folds, predictions)


def rare_classes(rows=3000):
    rng = np.random.default_rng(0)
    shares = softmax(rng.normal(size=(rows, 3)) + np.array([3, 0.5, 0]), axis=1)
    return (rng.random((rows, 1)) > shares.cumsum(axis=1)).sum(axis=1), shares


def noisy_grades(rows=3000):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(rows, 1))
    grades = np.digitize(signal[:, 0] + 1.5 * rng.normal(size=rows), [-2, -0.5, 0.5, 2]) + 1.0
    return grades, LinearRegression().fit(signal, grades).predict(signal)[:, None]


@pytest.mark.parametrize(
    ("target", "metric", "make"),
    [
        (xp.Classes("abc"), "balanced_accuracy", rare_classes),
        (xp.Classes("abc"), "f1_macro", rare_classes),
        (xp.Classes("abc"), "jaccard_macro", rare_classes),
        (Ordinal("grade", [1, 2, 3, 4, 5]), "qwk", noisy_grades),
    ],
)
def test_the_rule_gains_and_is_fitted_without_the_fold_that_it_decides(target, metric, make):
    labels, predictions = make()
    run = outcome(target, metric, labels, predictions)
    assert run.score > run.task.metric_(run.truth, predictions) + 0.03

    labels = labels.copy()
    labels[::3] = labels[::3][::-1].copy()
    changed = outcome(target, metric, labels, predictions)
    np.testing.assert_array_equal(changed.decided[::3], run.decided[::3])


@pytest.mark.parametrize("metric", ["accuracy", "f1_micro", "recall", "precision", "map@3"])
def test_some_metrics_take_the_likeliest_class(metric):
    labels, shares = rare_classes(300)
    assert outcome(xp.Classes("ab"), metric, labels.clip(0, 1), 1 - shares[:, :1]).decision is None


def test_grades_are_submitted_as_they_are_spelt():
    qwk, values = xp.find_metric("qwk"), np.array([[-3.0], [1.4], [3.81]])
    assert Ordinal("y", [0, 1, 4]).answers(values, qwk).astype(str).tolist() == ["0", "1", "4"]
    assert Ordinal("y", [1, 1.5, 2]).answers(values, qwk).tolist() == [1, 1.5, 2]
    with pytest.raises(xp.InputError, match="has 500 different values"):
        values_target("price", np.arange(500.0), qwk)


def test_a_list_of_the_best_is_as_long_as_there_are_classes():
    best = xp.Classes(["no", "yes"]).answers(np.array([[0.2], [0.7]]), xp.find_metric("map@3"))
    assert best.tolist() == ["no yes", "yes no"]


def test_a_scorer_of_label_sets_scores_all_columns_together():
    rng = np.random.default_rng(0)
    shares = rng.random((300, 3)) * [0.2, 0.5, 1]
    labels = (rng.random((300, 3)) < shares).astype(int)
    several = MultiTarget({name: xp.Classes("01") for name in "abc"})
    run = outcome(several, several.averaged(xp.find_metric("f1_micro")), labels, shares)
    assert run.score == pytest.approx(metrics.f1_score(labels, run.decided > 0.5, average="micro"))
    assert run.score > metrics.f1_score(labels, shares > 0.5, average="micro")


def test_a_classifier_serves_for_grades_and_the_score_may_be_weighted():
    table = customers().drop(columns="churned")
    table["grade"] = np.digitize(table["x"] + np.sin(np.arange(300)), [-1, 0, 1])
    folder, task = lay_out(table), xp.Table(metric="qwk", score_weight="noise")
    result = xp.run(experiment(task=task, model=LogisticRegression()), folder, folds=2)

    submitted, test = pd.read_csv(result.submission)["grade"], table[:60]
    kappa = metrics.cohen_kappa_score(
        test["grade"], submitted, weights="quadratic", sample_weight=test["noise"]
    )
    assert xp.score(result.run_id, folder / "answers.csv").score == pytest.approx(kappa)
    assert kappa > 0.6 and out_of_fold(result)["weight"].max() == 99
