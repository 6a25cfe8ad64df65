"""`xp check` finds each planted fault, and nothing else."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

import xp
from support import command, customers, experiment, lay_out, shared_data
from xp.config.recipe import Recipe

ROWS, TEST_ROWS = 800, 200


def faults(table=None, test=None, features=None, **settings):
    """The findings that do not pass. `test` changes the test rows."""
    folder = lay_out(customers(ROWS) if table is None else table, test_rows=TEST_ROWS)
    if test:
        test(pd.read_csv(folder / "test.csv", dtype={"id": str})).to_csv(
            folder / "test.csv", index=False
        )
    trial = experiment(features=features or [xp.Columns()])
    findings = xp.check(trial, folder, settings=settings).findings
    return [(f.check, f.status, *f.names) for f in findings if f.status != "pass"]


def with_column(name, make):
    table = customers(ROWS)
    table.insert(1, name, make(table))
    return table


def noise(table):
    return np.random.default_rng(1).normal(size=len(table))


def test_clean_data_passes():
    assert faults() == []


def test_columns_and_types_that_differ_are_all_found():
    def damaged(rows):
        return rows.drop(columns="city").assign(noise="some", extra=1)

    assert faults(test=damaged, target="churned")[:3] == [
        ("reading", "warn"),
        ("columns", "fail", "city"),
        ("columns", "fail", "noise"),
    ]
    assert ("columns", "fail", "city") in faults(test=lambda rows: rows.assign(city=3))
    assert ("columns", "fail", "x") in faults(test=lambda rows: rows.assign(x=""))


def test_training_rows_among_the_test_rows_are_found_under_new_ids():
    table = with_column("token", lambda rows: "t" + rows["id"])
    table.iloc[:20, 2:] = table.iloc[-20:, 2:].to_numpy()
    assert faults(table) == [("duplicates", "fail")]


@pytest.mark.parametrize(
    "leak",
    [
        lambda rows: rows["churned"].map({"yes": "closed", "no": "open"}),
        lambda rows: (rows["churned"] == "yes") + noise(rows) / 10,
        lambda rows: np.where(rows["churned"] == "yes", noise(rows), np.nan),
    ],
)
def test_a_column_that_gives_the_target_away_is_named(leak):
    assert faults(with_column("status", leak)) == [("leak", "fail", "status")]


def test_a_function_of_a_numeric_target_is_a_leak():
    table = customers(ROWS)
    table["churned"] = np.exp(2 * noise(table))
    table.insert(1, "tax", table["churned"] * 0.2)
    assert faults(table) == [("leak", "fail", "tax")]


def test_drift_names_the_features_behind_it():
    def shifted(rows):
        return rows.assign(x=rows["x"] + 1, city=rows["city"].replace("Oslo", "Rome"))

    ((check, status, *names),) = faults(test=shifted)
    assert (check, status, set(names)) == ("drift", "warn", {"x", "city"})


def test_entities_that_the_test_rows_lack_call_for_folds_by_group():
    table = with_column("patient", lambda rows: [f"p{n // 5}" for n in range(ROWS)])
    assert ("folds", "warn", "patient") in faults(table, split="random")
    assert faults(table) == faults(table, group="patient") == []


def test_later_test_rows_call_for_folds_by_time():
    days = pd.date_range("2020-01-01", periods=ROWS)
    table = with_column("signed", lambda rows: days[::-1])
    assert ("folds", "warn", "signed") in faults(table, split="random")
    assert faults(table) == faults(table, time="signed") == []
    assert faults(with_column("signed", lambda rows: days[noise(rows).argsort()])) == []


def test_a_class_too_rare_for_the_folds_is_named():
    table = customers(ROWS)
    table.loc[[300, 400], "churned"] = "moved"
    assert faults(table) == [("classes", "warn", "moved")]


class Means(xp.FeatureSet):
    def fit(self, X, y=None):
        by_city = pd.Series(y).groupby(X["city"].to_numpy())
        self.sums_, self.sizes_ = by_city.sum(), by_city.size()
        return self

    def transform(self, X):
        return X["city"].map(self.sums_ / self.sizes_)


class LeaveOneOut(Means):
    def fit_transform(self, X, y=None):
        self.fit(X, y)
        return (X["city"].map(self.sums_) - y) / (X["city"].map(self.sizes_) - 1)


class HonestMeans(Means, xp.CrossFitted):
    pass


class NeverRelearnt(HonestMeans):
    def relearn(self, X, y):
        return self


def test_a_feature_set_that_hands_a_row_its_own_label_is_named():
    def on(names, *steps):
        return make_pipeline(FunctionTransformer(lambda X: X[names]), *steps)

    features = {
        "means": Means(),
        "leave_one_out": LeaveOneOut(),
        "never_relearnt": NeverRelearnt(),
        "honest": HonestMeans(),
        "built_in": xp.TargetEncoding("city"),
        "scikit_learn": on(["city"], TargetEncoder()),
        "selected": on(["x", "noise"], StandardScaler(), SelectKBest(k=1)),
    }
    assert faults(features=features) == [
        ("own label", "fail", name) for name in ("means", "leave_one_out", "never_relearnt")
    ]


def test_the_command_exits_with_1_on_a_failure_and_logs_no_run():
    folder = lay_out(with_column("status", lambda rows: rows["churned"]))
    Path("mlflow.db").unlink()
    printed = command("check", "tabular-lightgbm", "--data", folder, status=1)
    assert printed["status"] == "fail"
    assert not Path("mlflow.db").exists()


def test_nothing_fails_on_real_census_data():
    findings = xp.check("tabular", shared_data("adult")).findings
    assert [(f.check, f.status) for f in findings if f.status != "pass"] == [("duplicates", "warn")]


def test_the_punctuation_drift_of_real_dialogues_is_found():
    trial = experiment(task=Recipe.of("reply-ranking").task, features=[])
    (found,) = (
        f for f in xp.check(trial, shared_data("yandex2018")).findings if "mends" in f.message
    )
    assert "reply ends with punctuation" in found.names
