"""The feature sets of tables."""

import numpy as np
import pandas as pd
import pytest

import xp
from xp.core.context import Report, using
from xp.features import blocks
from xp.features.blocks import pick
from xp.features.roles import DeclaredColumns

ROWS = 300
rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "order_id": rng.permutation(ROWS) * 7.0,
        "token": [f"t{number}" for number in range(ROWS)],
        "same": 1.0,
        "income": rng.permutation(ROWS) * 13.0,
        "gappy": np.where(np.arange(ROWS) % 3, 1.5, np.nan),
        "shop": [f"s{number % 30}" for number in range(ROWS)],
        "opened": pd.date_range("2024-01-01", periods=ROWS),
        "closed": pd.date_range("2024-01-11", periods=ROWS),
        "review": [
            " ".join(rng.choice(["good", "bad", "very", "not", "it"], 6)) for _ in range(ROWS)
        ],
    }
)


def test_identifiers_and_constants_are_dropped_and_reported():
    with using(report=Report()) as context:
        block = xp.Columns().fit_transform(TABLE)
    assert list(block) == ["income", "gappy", "shop", "opened", "closed"]
    assert block["opened"].iloc[0] == 19723
    assert context.report.notes[:2] == [
        "Left out constant columns: same.",
        "Left out identifier columns: order_id, token.",
    ]


def test_counts_dates_and_gaps():
    new = TABLE[:2].assign(shop=["s0", "new"])
    assert xp.Counts().fit(TABLE).transform(new)["shop count"].tolist() == [10, 1]
    dates = xp.Dates().fit(TABLE).transform(new)
    assert dates["opened day of week"].tolist() == [0, 1]
    assert dates["days from opened to closed"].tolist() == [10, 10]
    assert xp.Missing().fit(TABLE).transform(new)["gappy is missing"].tolist() == [1, 0]


def test_group_aggregates_are_the_distance_from_the_groups_mean():
    block = xp.GroupAggregates("shop", "income").fit_transform(TABLE)
    expected = TABLE["income"] - TABLE.groupby("shop")["income"].transform("mean")
    np.testing.assert_allclose(block.iloc[:, 0], expected)


def test_target_encoding_takes_numbers_that_act_like_codes_but_not_smooth_ones():
    X = pd.DataFrame(rng.integers(40, size=(4000, 2)), columns=["tariff", "age"], dtype=float)
    y = (X["tariff"] % 2 + X["age"] / 20 + rng.normal(size=4000)).to_numpy()
    block = xp.TargetEncoding().fit_transform(X, y)
    assert list(block) == ["tariff target 0"]
    assert np.corrcoef(block.iloc[:, 0], X["tariff"] % 2)[0, 1] > 0.9


@pytest.mark.parametrize(
    "kind", [xp.Counts, xp.Dates, xp.Missing, xp.GroupAggregates, xp.Topics, xp.Words]
)
def test_a_rows_features_do_not_depend_on_the_rows_beside_it(kind):
    with using(resources=DeclaredColumns("shop" if kind is xp.GroupAggregates else None)):
        fitted = kind().fit(TABLE)
    whole, alone = (xp.Blocks.of(fitted.transform(rows)).frame() for rows in (TABLE, TABLE[7:8]))
    np.testing.assert_array_equal(whole[7:8], alone)
    rows = TABLE[["income"]]
    assert blocks.checked("idle", kind().fit_transform(rows), rows) is None


def test_picked_rows_of_a_frame_are_the_same_whole_or_column_by_column():
    frame = pd.DataFrame(
        {"n": [1.5, 2.5, np.nan, 4], "c": pd.Categorical(list("abab"))}, list("wxyz")
    )
    lazy = xp.Blocks({"table": pick(frame, np.array([3, 0, 2]))})[np.array([2, 0])]
    copied = xp.Blocks({"table": frame.loc[["y", "z"]]})

    pd.testing.assert_frame_equal(lazy["table"], copied["table"])
    np.testing.assert_array_equal(xp.CodedMatrix(lazy)(lazy), xp.CodedMatrix(copied)(copied))
