"""Stacks of stacks, stacks with features, and pseudo-labels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import xp
from mirrored import bench_of, daily, outcome_of, written
from support import customers, experiment, lay_out, simulated
from xp.ensemble.blend import blend_outcomes
from xp.runner.blending import blend_members


def stack_of(**parts):
    members = [type(n, (experiment(features=[xp.Columns([n])]),), {}) for n in ("x", "noise")]
    return type("Stack", (xp.Experiment,), {"members": members} | parts)


def test_a_stack_of_a_stack_and_its_members_learns_nothing_from_noise():
    nested, leaky = [], []
    for rng in map(np.random.default_rng, range(2)):
        labels = rng.integers(2, size=300)
        runs = [simulated(labels, rng.random(300)) for _ in range(6)]
        inner = blend_outcomes(runs, xp.Stacking())
        nested.append(blend_outcomes([inner, *runs], xp.Stacking(LogisticRegression(C=100))).score)
        as_stored = replace(inner, blend=None)
        leaky.append(
            blend_outcomes([as_stored, *runs], xp.Stacking(LogisticRegression(C=100))).score
        )
    assert np.mean(nested) < 0.55 < np.mean(leaky)


def test_a_stored_stack_is_fitted_again_inside_each_fold():
    inner = xp.run(stack_of(blender="stacking"), lay_out(), folds=3)
    names = [member["name"] for member in inner.extra["members"]]
    runs = [outcome_of(each, lay_out(), folds=3) for each in stack_of().members]
    expected = blend_outcomes([blend_outcomes(runs, xp.Stacking()), *runs], xp.Stacking())
    assert xp.blend(inner.name, *names, method="stacking").score == pytest.approx(expected.score)


@pytest.mark.parametrize("metric", ["rmsle", "log_loss"])
def test_several_targets_are_stacked_as_each_alone(metric):
    table = customers().drop(columns="churned")
    values = {"a": np.exp(table.x + table.noise / 50), "b": np.exp(3 - table.x + table.noise / 99)}
    table = table.assign(
        **{n: v if metric == "rmsle" else v > v.median() for n, v in values.items()}
    )
    folder, model = (
        lay_out(table, test_rows=0),
        Ridge() if metric == "rmsle" else LogisticRegression(),
    )
    table[["id"]].assign(fold=table.index % 2).to_csv("folds.csv", index=False)

    def stacked(target):
        task = xp.Table(target, metric=metric)
        members = (
            experiment(task=task, features=[xp.Columns([n])], model=model) for n in ("x", "noise")
        )
        runs = [outcome_of(each, folder, folds="folds.csv") for each in members]
        return blend_outcomes(runs, xp.Stacking()).out_of_fold

    np.testing.assert_allclose(stacked(["a", "b"]), np.hstack([stacked("a"), stacked("b")]))


@pytest.mark.parametrize(
    "parts",
    [
        {"features": [xp.TargetEncoding("city")]},
        {"blender": xp.Stacking(xp.LightGBM(num_leaves=3, learning_rate=0.2), passthrough=True)},
    ],
)
def test_a_stack_learns_from_features_that_no_member_has(parts):
    table = customers(500)
    table.loc[table.city == "Lima", "churned"] = "no"
    data = lay_out(table)
    result = xp.run(stack_of(**parts), data, folds=2)

    assert result.score > result.extra["best_member"]["score"] + 0.05
    again = xp.predict(result.name, data, "again.csv")
    assert again.submission.read_text() == result.submission.read_text()
    with pytest.raises(xp.InputError, match="would leak"):
        xp.blend(result.name, result.extra["members"][0]["name"], method="stacking")


def test_a_trial_of_a_stack_has_its_features():
    stack, space = stack_of(features=[xp.TargetEncoding("city")]), {"members.x.C": [1.0]}
    result = xp.tune(stack, lay_out(), trials=1, folds=2, space=space)
    assert result.extra["corrected_score"] == pytest.approx(result.score)


def test_features_that_no_blender_can_use_are_refused():
    with pytest.raises(xp.InputError, match="only a stack"):
        xp.run(stack_of(features=[xp.Columns()], blender="mean"))


def flipped_pair():
    """Two folders that differ in the labels of fold 0."""
    table = customers()
    table[["id"]].assign(fold=table.index % 3).to_csv("folds.csv", index=False)
    flipped = table.copy()
    flipped.loc[::3, "churned"] = flipped.churned[::3].map({"yes": "no", "no": "yes"})
    return lay_out(table, "a"), lay_out(flipped, "b")


def assert_only_other_folds_moved(before, after):
    same = before.out_of_fold[:, 0] == after.out_of_fold[:, 0]
    assert same[before.folds == 0].all() and not same.all()


def test_a_folds_labels_reach_neither_a_stack_nor_its_features():
    stack = stack_of(features=[xp.TargetEncoding("city")], blender=xp.Stacking(xp.LightGBM()))
    folders = flipped_pair()
    runs = [outcome_of(each, folders[0], folds="folds.csv") for each in stack.members]

    def blended(folder):
        recipe, bench = bench_of(stack, folder, folds="folds.csv")
        return blend_members(recipe, bench, [replace(run, truth=bench.data.truth) for run in runs])

    assert_only_other_folds_moved(*map(blended, folders))


def test_under_folds_by_time_a_stack_learns_from_earlier_folds_only():
    table = daily(200)
    folder = written(table, table.date >= "2022-07-01")
    runs = [outcome_of(experiment(model=Ridge(alpha)), folder, folds=3) for alpha in (1, 999)]
    truth, is_last = runs[0].truth, runs[0].folds == 2
    changed = [replace(run, truth=replace(truth, labels=truth.labels + is_last)) for run in runs]
    before, after = (blend_outcomes(each, xp.Stacking()).out_of_fold for each in (runs, changed))
    np.testing.assert_array_equal(before, after)


@pytest.mark.parametrize(
    "pseudo", [{}, {"soft": True, "model": DecisionTreeClassifier(max_depth=2)}]
)
def test_a_folds_labels_do_not_reach_its_pseudo_labels(pseudo):
    features = [xp.Columns(), xp.TargetEncoding("city"), xp.PseudoLabels(**pseudo)]
    before, after = (
        outcome_of(experiment(features=features), each, folds="folds.csv")
        for each in flipped_pair()
    )
    assert_only_other_folds_moved(before, after)
    without = outcome_of(experiment(features=features[:2]), lay_out(), folds="folds.csv")
    assert before.score == pytest.approx(without.score, abs=0.03) and before.score != without.score


def test_pseudo_labels_are_hard_or_soft_and_may_need_confidence():
    rows, shares = pd.DataFrame({"x": [1, 2]}), np.array([[0.95], [0.4]])

    def added(**parameters):
        found = xp.PseudoLabels(**parameters).labelled(rows, lambda _: shares, xp.Classes("ab"))
        return [found[0].x.tolist(), found[1].tolist(), found[2].round(3).tolist()]

    assert added() == [[1, 2], [1, 0], [1, 1]]
    assert added(confidence=0.9, weight=0.5) == [[1], [1], [0.5]]
    assert added(soft=True) == [[1, 1, 2, 2], [0, 1, 0, 1], [0.05, 0.95, 0.6, 0.4]]


def test_pseudo_labels_follow_the_test_file_and_the_model():
    def predictions(table, neighbours):
        features = [xp.Columns(["x"]), xp.PseudoLabels()]
        trial = experiment(features=features, model=KNeighborsClassifier(neighbours))
        return outcome_of(trial, lay_out(table), folds=2).out_of_fold

    table = customers()
    predictions(table, 1)
    cached, moved = (
        predictions(table, 9),
        table.assign(x=table.x.where(table.index >= 60, -table.x)),
    )
    assert (predictions(moved, 9) != cached).any()
    xp.cache(clear=True)
    np.testing.assert_array_equal(predictions(table, 9), cached)
