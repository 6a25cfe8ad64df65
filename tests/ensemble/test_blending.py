import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import xp
from support import all_runs, customers, experiment, lay_out, out_of_fold, simulated
from xp.ensemble.blend import blend_outcomes
from xp.tracking.store import open_store

METHODS = ["mean", "rank", "optimised", "greedy", "stacking"]


def halves(data, **options):
    """Two runs that each see one of the two columns that matter."""
    return [
        xp.run(experiment(features=[xp.Columns([name])]), data, **options) for name in ("x", "city")
    ]


@pytest.mark.parametrize("blender", [xp.Greedy(), xp.OptimisedWeights(), xp.Stacking()])
def test_a_blend_of_noise_scores_near_chance(blender):
    scores = []
    for rng in map(np.random.default_rng, range(3)):
        labels = rng.integers(2, size=200)
        scores.append(
            blend_outcomes([simulated(labels, rng.random(200)) for _ in range(50)], blender).score
        )
    assert 0.42 < np.mean(scores) < 0.58


def test_every_method_gains_from_members_that_differ_and_predicts_its_submission():
    data = lay_out(customers(2000))
    names = [run.name for run in halves(data)]
    for method in METHODS:
        result = xp.blend(*names, method=method)
        scores = [member["score"] for member in result.extra["members"]]
        # Ranks give the weak member as much say as the strong one.
        assert result.score > (np.mean(scores) if method == "rank" else max(scores)), method
        again = xp.predict(result.name, data, "again.csv")
        assert again.submission.read_text() == result.submission.read_text()


@pytest.mark.parametrize(("target", "metric"), [("city", "log_loss"), ("noise", "rmsle")])
def test_every_method_handles_several_classes_and_values(target, metric):
    table = customers()
    data = lay_out(table[[*table.columns.drop(target), target]])
    models = (
        [Ridge(1), Ridge(999)]
        if metric == "rmsle"
        else [LogisticRegression(C=c) for c in (1, 0.01)]
    )
    runs = [xp.run(experiment(task=xp.Table(metric=metric), model=model), data) for model in models]
    for method in METHODS:
        result = xp.blend(*(run.name for run in runs), method=method)
        assert result.score == pytest.approx(runs[0].score, rel=0.1), method


def test_members_are_joined_by_id_and_a_blend_can_be_blended():
    table = customers()
    first = halves(lay_out(table))[0]
    reordered = pd.concat([table[:60][::-1], table[60:][::-1]])
    second = halves(lay_out(reordered, "reordered"))[1]

    mixed = xp.blend(first.name, second.name, weights=[3, 1])
    again = xp.blend(mixed.name, second.name, method="mean")

    for read in (out_of_fold, lambda run: pd.read_csv(run.submission)):
        a, b, c = (
            read(run).set_index("id").iloc[:, 0].sort_index() for run in (first, second, again)
        )
        np.testing.assert_allclose(c, 0.375 * a + 0.625 * b)


def test_no_weight_is_learnt_for_a_blend_that_cannot_be_fitted_again():
    first, second = halves(lay_out(customers()))
    inner = xp.blend(first.name, second.name)
    with open_store() as store:
        store.client._tracking_client.store._hard_delete_run(first.run_id)  # as `mlflow gc` does

    with pytest.raises(xp.InputError, match="would leak labels"):
        xp.blend(inner.name, second.name)
    assert xp.blend(inner.name, second.name, method="mean").score > 0.5


def test_weights_follow_a_grouped_metric():
    def first_is_right(labels, predictions, groups):
        return labels.reshape(-1, 2)[
            np.arange(groups.max() + 1), predictions.reshape(-1, 2).argmax(1)
        ]

    rng, groups = np.random.default_rng(0), np.repeat(np.arange(500), 2)
    labels, metric = np.tile([0, 1], 500), xp.GroupMetric("first", True, "values", first_is_right)
    # Right inside every group and useless across groups, then the other way about.
    within, across = rng.random(500)[groups] + labels * 1e-3, labels + rng.normal(size=1000)
    members = [simulated(labels, each, metric, groups) for each in (across, within)]
    for member in members:
        member.folds = groups % 5
    assert blend_outcomes(members, xp.OptimisedWeights()).score == 1


def test_greedy_finds_the_same_blend_on_many_rows_as_by_trying_every_member(monkeypatch):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=40_000)
    members = labels + rng.normal(size=(12, 40_000)) * np.linspace(2, 6, 12)[:, None]
    first = simulated(labels, members[0])
    objective = xp.Objective(first.truth, first.task.metric_, first.task.target_)

    def gain():
        return objective.gain(
            xp.Greedy(10).fit(members[..., None], objective).combine(members[..., None])
        )

    in_heats = gain()
    monkeypatch.setattr("xp.ensemble.blenders._SUBSAMPLES", ())
    assert in_heats == pytest.approx(gain(), abs=1e-3)


def test_members_that_do_not_belong_together_are_refused_with_the_reason():
    data = lay_out()
    base = xp.run(experiment(), data).name
    other_test = customers().assign(x=lambda table: table.x.where(table.index > 0, 9))
    for other, options, reason in [
        (xp.run(experiment(), lay_out(customers(seed=1), "b")), {}, "different data"),
        (xp.run(experiment(), data, settings={"positive": "no"}), {}, "different classes"),
        (xp.run(experiment(), data, settings={"time": "noise"}), {}, "different rows"),
        (xp.run(experiment(), lay_out(other_test, "c")), {}, "different test rows"),
        (xp.run(experiment(), data, seed=1), {"method": "stacking"}, "different folds"),
    ]:
        with pytest.raises(xp.InputError, match=reason):
            xp.blend(base, other.name, **options)
    assert not all_runs("tags.`xp.kind` = 'blend'")


def test_an_experiment_can_declare_members_and_a_blender():
    members = [
        type(name, (experiment(features=[xp.Columns([name])]),), {}) for name in ("x", "city")
    ]
    both = type("Both", (xp.Experiment,), {"members": members, "blender": xp.Mean()})
    result = xp.run(both, lay_out(), folds=3)

    assert (
        xp.blend(*(member["name"] for member in result.extra["members"]), method="mean").score
        == result.score
    )
    by_name = xp.run(both, "data", folds=3, settings={"blender": "weights", "weights": "1,0"})
    assert by_name.score == result.extra["members"][0]["score"]


def test_a_teammates_predictions_can_be_imported_compared_and_blended():
    ours, theirs = halves(lay_out())
    out_of_fold(theirs)[["id", "predicted yes"]][::-1].set_axis(["ID", "p"], axis=1).to_csv(
        "oof.csv", index=False
    )

    imported = xp.import_run(
        "teammate", like=ours.name, out_of_fold="oof.csv", test=theirs.submission
    )

    assert imported.score == theirs.score
    assert xp.compare(theirs.name, "teammate").differences[0].correlation == pytest.approx(1)
    blended = xp.blend(ours.name, "teammate", method="mean")
    assert blended.score == pytest.approx(xp.blend(ours.name, theirs.name, method="mean").score)
    with pytest.raises(xp.InputError, match="no model"):
        xp.register_model(blended.name, "mixed")
    with pytest.raises(xp.InputError, match="different folds"):
        xp.blend(ours.name, "teammate", method="stacking")
    pd.read_csv("oof.csv", dtype=str)[1:].to_csv("short.csv", index=False)
    with pytest.raises(xp.InputError, match="lacks these ids: 0299"):
        xp.import_run("short", like=ours.name, out_of_fold="short.csv")
