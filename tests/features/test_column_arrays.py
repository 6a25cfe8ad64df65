import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union

import xp
from xp.features.column_arrays import as_days, positions_in

RNG = np.random.default_rng(0)
COLUMNS = {
    "text": pd.array(RNG.choice(["a", "b", "NA", None], 200), dtype="str"),
    "objects": RNG.choice(np.array(["a", 1, None]), 200),
    "floats": RNG.choice([0.1, -0.0, 7, np.nan], 200),
    "singles": RNG.choice([0.1, 7, 9, np.nan], 200).astype(np.float32),
    "nullable": pd.array(RNG.choice([1, 2, 3, None], 200), dtype="Int64"),
    "dates": pd.to_datetime(RNG.choice(["2024-01-01", "2024-05-06", None], 200)).array,
    "category": pd.Categorical(RNG.choice(["x", "y", "z", None], 200)),
}


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("unknown", range(3))
def test_few_rows_are_looked_up_as_many_are(name, unknown):
    column = COLUMNS[name]
    codes, values = pd.factorize(column, use_na_sentinel=False)
    known = pd.Index(values).delete(unknown)
    expected = np.where(codes == unknown, -1, codes - (codes > unknown))

    np.testing.assert_array_equal(positions_in(known, column), expected)
    np.testing.assert_array_equal(positions_in(known, column[:20]), expected[:20])
    assert b"derived" not in pickle.dumps(known)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_days_are_counted_in_utc(zone):
    dates = pd.Series(pd.to_datetime(["2024-01-01 09:30", None])).dt.tz_localize(zone)
    expected = (dates - pd.Timestamp(0, tz=zone)) / pd.Timedelta(days=1)
    np.testing.assert_array_equal(as_days(dates.array), expected)


@pytest.mark.parametrize("rows", [3, 200])
def test_changing_a_block_leaves_the_rows_alone(rows):
    table = pd.DataFrame({"x": np.arange(rows, dtype=float)})
    block = xp.Columns(["x"]).fit_transform(table)
    block.iloc[0, 0] = -1
    assert table.x[0] == 0


def test_feature_sets_name_their_columns_inside_a_pipeline():
    table = pd.DataFrame({name: COLUMNS[name] for name in ("text", "category")})
    table = table.assign(x=RNG.normal(size=200))
    parts = xp.Columns(["x"]), xp.Counts(), xp.Missing(), xp.TargetEncoding("text")
    pipeline = make_pipeline(make_union(*parts, xp.GroupAggregates("text", "x")), Ridge())
    pipeline.fit(table, table.x)
    assert len(pipeline[0].get_feature_names_out()) == len(pipeline[1].coef_) == 6
