"""Whole numbers that act as codes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import xp


def staff(rows=4000):
    """`team` and `room` are codes. `age` has a strong, bent effect, and `badge` has none."""
    rng = np.random.default_rng(0)
    sizes = {"team": 60, "room": 25, "age": 50, "badge": 300}
    X = pd.DataFrame({name: rng.integers(size, size=rows) for name, size in sizes.items()})
    effects = rng.normal(size=60)[X["team"]] + rng.normal(size=25)[X["room"]]
    return X, effects + 2 * np.sin(X["age"].to_numpy() / 5) + rng.normal(size=rows)


@pytest.mark.parametrize("edges", [None, [1], [-1, 1]])
def test_codes_are_told_from_quantities_and_noise(edges):
    X, y = staff()
    found = xp.CodedColumns().fit_transform(X, np.digitize(y, edges) if edges else y)
    assert set(found.select_dtypes("category")) == {"team code", "room code"}
    assert {"age", "badge"} <= set(found)


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_class_of_noise_makes_no_codes(seed):
    X, _ = staff()
    y = (np.random.default_rng(seed + 1).random(len(X)) < 0.01).astype(int)
    assert xp.CodeStatistics().fit(X, y).is_idle


def test_a_code_stays_a_number_too_only_where_its_order_tells_something():
    X, y = staff()
    assert "team" not in xp.CodedColumns().fit_transform(X, y)
    assert {"team", "team code"} <= set(xp.CodedColumns().fit_transform(X, y + X["team"] / 28))
    assert list(xp.CodedColumns(list(X)).fit_transform(X)) == [f"{name} code" for name in X]


def test_a_code_keeps_its_meaning_as_a_float_and_a_new_one_is_unknown():
    X, y = staff()
    later = X[:3].assign(team=[X["team"][0], np.nan, 999])
    codes, statistics = xp.CodedColumns().fit(X, y), xp.CodeStatistics().fit(X, y)
    assert codes.transform(later)["team code"].isna().tolist() == [False, True, True]
    described = statistics.transform(later)
    pd.testing.assert_frame_equal(described[:1], statistics.transform(X[:1]))
    assert not described.filter(like="team")[1:].to_numpy().any()


def test_pairs_are_described_from_other_rows_labels():
    X, _ = staff()
    X["room"] = "room " + (X["room"] % 5).astype(str)
    y = (pd.factorize(X["room"])[0] + X["team"].to_numpy()) % 2
    statistics, pair = xp.CodeStatistics(["team", "room", "badge"]), "{} code target 1".format
    described = statistics.fit_transform(X, y)
    assert roc_auc_score(y, described[pair("team and room")]) > 0.99
    assert roc_auc_score(y, described[pair("room and badge")]) == pytest.approx(0.5, abs=0.04)
