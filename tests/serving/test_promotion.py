"""Scoring and promoting on rows that came after training."""

import shutil

import numpy as np
import pandas as pd
import pytest

import xp
from support import customers, experiment, lay_out

ROWS = customers(900).eval("x = x + index / 1e6")  # so that no row has a twin


def version(table, folder, names="x,city", metric=None):
    task = xp.Table(target=table.columns[-1], metric=metric)
    result = xp.run(
        experiment(task=task), lay_out(table, folder, 0), settings={"names": names}, folds=2
    )
    return f"churn/{xp.register_model(result.name, 'churn').version}"


def written(table, name="new.csv"):
    table.to_csv(name, index=False)
    return name


def test_a_model_is_scored_on_labelled_rows_and_says_which_it_trained_on():
    result = xp.run(experiment(), lay_out(ROWS[:400], test_rows=100), folds=2)
    answered = xp.score(result.name, "data/answers.csv")

    new = xp.score(result.name, data=written(ROWS[:100][::-1]))
    mixed = xp.score(result.name, data=written(ROWS[:150].assign(id=range(5000, 5150))))

    assert (new.score, new.rows, new.seen_rows) == (pytest.approx(answered.score), 100, 0)
    assert new.standard_error == pytest.approx(answered.standard_error, rel=0.3)
    assert mixed.seen_rows == 50 and f"{answered.score:.5g}" in mixed.notes[-1]
    for arguments, message in [
        ({"data": "data/test.csv"}, "churned"),
        ({"data": "absent.csv"}, "no file"),
        ({"data": written(ROWS[ROWS.churned == "no"])}, "do not define"),
        ({}, "either"),
    ]:
        with pytest.raises(xp.InputError, match=message):
            xp.score(result.name, **arguments)


def test_versions_are_compared_on_the_rows_of_a_file_that_neither_trained_on():
    xp.promote(version(ROWS[:300], "old", "city"))
    newer, worse = version(ROWS[100:500], "new"), version(ROWS[:500], "poor", "noise")
    everything = written(ROWS.sample(frac=1, random_state=0).assign(id=range(900)))

    with pytest.raises(xp.XpError, match=r"only 10 rows .* leaving out 500 .* Pass --on FILE"):
        xp.promote(newer, on=written(ROWS[:510], "few.csv"))
    assert xp.promote(newer, on=everything).comparison.verdict == "better"
    kept = xp.list_models("churn").history[-1]
    assert (kept["rows"], kept["left_out"], kept["forced"]) == (400, 500, False)
    assert kept["score"] == pytest.approx(xp.score(newer, data=written(ROWS[500:], "a.csv")).score)
    with pytest.raises(xp.XpError, match="verdict: worse"):
        xp.promote(worse, on=everything)


def test_a_version_of_newer_data_is_compared_on_its_out_of_fold_rows_that_the_holder_never_saw():
    xp.promote(version(ROWS[:300], "data", "city"))
    with pytest.raises(xp.XpError, match=r"only 12 of its out-of-fold rows.* --on FILE"):
        xp.promote(version(ROWS[:312], "data"))

    newer = version(ROWS[:600], "data")
    lay_out(ROWS[:600].assign(x=0.5), "data", 0)
    with pytest.raises(xp.XpError, match=r"data has changed since.* --on FILE"):
        xp.promote(newer)
    shutil.rmtree("data")
    with pytest.raises(xp.XpError, match=r"cannot be read again.* --on FILE"):
        xp.promote(newer)

    lay_out(ROWS, "data", 0)  # more rows have come since
    assert xp.promote(newer).comparison.verdict == "better"
    assert xp.list_models("churn").history[-1]["rows"] == 300
    with pytest.raises(xp.XpError, match="verdict: worse"):
        xp.promote(version(ROWS, "data", "noise"))


def test_a_new_class_does_not_stop_a_comparison_but_another_target_does():
    rng = np.random.default_rng(0)
    table = ROWS.assign(churned=pd.cut(ROWS.x, [-9, 0, 0.5, 9], labels=["b", "c", "d"]).astype(str))
    table.loc[(table.index >= 300) & (table.x < -1), "churned"] = "a"
    xp.promote(version(table[:300], "old", metric="accuracy"))
    promoted = xp.promote(version(table[:600], "new", metric="accuracy"), on=written(table[600:]))
    assert promoted.comparison.verdict == "better"

    both = table.assign(other=rng.choice(["a", "b", "c"], 900))
    other = version(both[:600].drop(columns="churned"), "other", metric="accuracy")
    with pytest.raises(xp.XpError, match="different labels"):
        xp.promote(other, on=written(both[600:]))


def test_rows_of_few_kinds_are_told_apart_by_their_ids():
    table = ROWS.assign(x=ROWS.x.round(), noise=0)
    result = xp.run(experiment(), lay_out(table[:300], test_rows=20), folds=2)
    assert xp.score(result.name, data=written(table[200:])).seen_rows == 100


def test_under_folds_by_time_a_retrained_version_is_not_blamed_for_its_lagging_folds():
    day = np.arange(900)
    table = ROWS[["id", "x", "noise"]].assign(day=day, sales=day / 10 + 30 * ROWS.x)

    def trained(days, names="x,day"):
        settings = {"target": "sales", "time": "day", "names": names, "n_estimators": 100}
        trees = experiment(model=xp.LightGBM(learning_rate=0.2, min_child_samples=5))
        result = xp.run(trees, table[:days], settings=settings, folds=2)
        return f"sales/{xp.register_model(result.name, 'sales').version}"

    xp.promote(trained(800))
    with pytest.raises(xp.XpError, match=r"like for like.*verdict: worse"):
        xp.promote(trained(900, "noise"))
    assert "last fold model of sales/1" in xp.promote(trained(900)).evidence
    kept = xp.list_models("sales").history[-1]
    assert kept["direct"]["holder_score"] < kept["score"] < kept["holder_score"]
