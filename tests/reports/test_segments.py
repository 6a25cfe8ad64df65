"""The search for weak segments finds what is there, and nothing in noise."""

import numpy as np
import pandas as pd
import pytest

from xp.reports.conditions import conditions, levels
from xp.reports.segments import Means


def columns(rng, rows):
    return pd.DataFrame(
        {
            "x": rng.normal(size=rows).astype(np.float32),
            "gappy": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(50, size=rows)),
            "city": rng.choice(["Oslo", "Rome", "Lima", "北京"], rows),
            "shop": rng.integers(25, size=rows).astype(str),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=rows), "D"),
        }
    )


NOISES = {
    "skewed": lambda rng, rows: rng.lognormal(0, 1.5, rows),
    "rare errors": lambda rng, rows: (rng.random(rows) < 0.03).astype(float),
    "rare hits": lambda rng, rows: (rng.random(rows) < 0.9).astype(float),
    "symmetric": lambda rng, rows: rng.standard_t(3, rows),
}


@pytest.mark.parametrize("noise", NOISES)
def test_noise_yields_no_segment(noise):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(20):
        values = NOISES[noise](rng, 1500)
        alarms += bool(Means(values).above(values.mean(), columns(rng, 1500)))
    assert alarms <= 1


def test_groups_that_differ_by_chance_yield_no_segment():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 50)
    values, table = rng.exponential(size=60)[groups], columns(rng, 60).iloc[groups]
    assert Means(values).above(values.mean(), table)
    assert not Means(values, groups).above(values.mean(), table)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ({"city = 北京"}, "city == '北京'"),
        ({"gappy is missing"}, "gappy != gappy"),
        ({"city = Rome", "gappy is missing"}, "city == 'Rome' and gappy != gappy"),
    ],
)
def test_a_planted_segment_is_the_only_one_and_its_interval_holds_its_mean(text, query):
    rng = np.random.default_rng(1)
    table = columns(rng, 8000)
    values = rng.exponential(1 + 2 * table.eval(query))
    (found,) = Means(values).above(values.mean(), table)
    assert set(found.text.split(" and ")) == text and found.low < 3 < found.high


ODD = {
    "infinite": [1.0, 2.0, np.inf, -np.inf, np.nan, *range(30)],
    "nullable": pd.array([None, *range(34)], dtype="Int64"),
    "flags": pd.array([True, False, None] * 11 + [True] * 2, dtype="boolean"),
    "empty": [np.nan] * 35,
    "one": ["a"] * 35,
    "huge": 1.7e9 + np.arange(35) / 4,
    "tiny": np.arange(35) * 1e-9,
    "waits": pd.to_timedelta(np.arange(35), "h"),
    "zoned": pd.date_range("2024-01-01", periods=35, tz="Asia/Tokyo"),
    "kinds": pd.Categorical(["", "b", None, "d", "b"] * 7),
    "sparse": [0.0] * 330 + list(np.arange(20) / 3),
}


@pytest.mark.parametrize("name", ODD)
def test_any_column_has_conditions_and_levels_that_divide_it(name):
    column = pd.Series(ODD[name])
    assert (sum(each.holds.astype(int) for each in levels(column)) == 1).all()
    texts = [each.text for each in conditions(name, column)]
    assert texts and len(set(texts)) == len(texts)


def test_among_many_columns_a_condition_that_looks_harmless_alone_is_still_paired():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(6000, 30))).add_prefix("noise ")
    table["shop"], table["new"] = rng.integers(20, size=6000) * 1000, rng.random(6000) < 0.5
    means = np.where(table["new"], np.where(table["shop"] == 7000, 5, 0.5), 1)
    values = rng.exponential(means)
    first = Means(values).above(values.mean(), table)[0]
    assert set(first.text.split(" and ")) == {"shop = 7000", "new = True"}
