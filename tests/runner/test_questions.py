"""A run questions its input and its result."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge

import xp
from mirrored import bench_of, outcome_of, visits, written
from support import customers, experiment, lay_out, write
from xp.checks.preflight import preflight
from xp.runner.questions import question_outcome


def said(trial, folder, **settings):
    outcome = outcome_of(trial, folder, **settings)
    question_outcome(outcome)
    return " ".join(outcome.report.notes), outcome


def checked(table, **settings):
    bench = bench_of(experiment(), lay_out(table), **settings)[1]
    preflight(bench)
    return " ".join(bench.report.notes)


def with_status(make):
    table = customers()
    table.insert(1, "status", make(table))
    return table


def test_a_failure_stops_the_run_with_the_option_that_allows_it():
    copy = with_status(lambda rows: rows.churned.map({"yes": "closed", "no": "open"}))
    copy.loc[:59, "status"] = "open"  # as it is before the outcome is known
    with pytest.raises(xp.InputError, match=r"(?s)'status' alone explains.*--set allow=leak"):
        xp.run(experiment(), lay_out(copy))
    assert "'status' alone explains" in checked(copy, allow="leak")

    twins = customers()
    twins.iloc[:20, 1:] = twins.iloc[-20:, 1:].to_numpy()
    with pytest.raises(xp.InputError, match="20 test rows"):
        checked(twins)


def test_a_column_that_explains_the_target_stops_the_run_only_if_it_differs_in_test():
    table = with_status(lambda rows: (rows.churned == "yes") + rows.x / 100)
    assert "'status' alone explains" in checked(table)
    with pytest.raises(xp.InputError, match="'status' alone explains"):
        checked(table.assign(status=table.status.where(table.index >= 60, -1)))


def test_a_result_that_tells_nothing_is_pointed_out():
    table = visits(300, 1).drop(columns="customer")
    assert "at chance" in said(experiment(), written(table, table.index < 50, "noise"))[0]
    notes, _ = said(experiment(model=DummyClassifier()), lay_out())
    assert "Every prediction is the same" in notes and "Every test row has the same" in notes
    assert said(experiment(), lay_out())[0] == ""


class Joined(xp.LabelFree):
    def transform(self, X):
        sizes = pd.Series(1.0, index=range(300))
        return pd.DataFrame({"size": X.index.map(sizes), "one": 1, "x": X["x"]}, index=X.index)


def test_a_useless_feature_and_an_unread_file_are_named():
    write(lay_out() / "stores.csv", "store,size\n1,2\n")
    pd.read_csv("data/test.csv", dtype={"id": str}).to_parquet("data/test.parquet")
    Path("data/test.csv").unlink()
    notes = " ".join(xp.run(experiment(features=[Joined()]), "data", folds=2).notes)
    assert "all training rows lack 'size'" in notes and "'one' is constant" in notes
    assert "stores.csv" in notes and "train.csv" not in notes and "answers.csv" not in notes
    assert "test.parquet" not in notes


@pytest.mark.parametrize("shift", [1, 8])
def test_under_drift_there_is_a_weighted_estimate_or_word_that_there_is_none(shift):
    rng, is_test = np.random.default_rng(0), np.arange(4000) >= 3000
    x, z = rng.normal(size=4000) + shift * is_test, rng.normal(size=4000)
    noise = rng.normal(size=4000) * (1 + 2 * (x > 0.5))
    table = pd.DataFrame({"x": x, "z": z, "y": z + noise}).round(5)
    notes, outcome = said(experiment(model=Ridge()), written(table, is_test))
    if shift == 8:
        assert "no estimate" in notes and "weighted_score" not in outcome.extra["drift"]
    else:
        true = noise[is_test].std()
        assert outcome.score < 0.8 * true
        assert outcome.extra["drift"]["weighted_score"] == pytest.approx(true, rel=0.1)
