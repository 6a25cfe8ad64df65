import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import xp
from mirrored import daily, outcome_of, written
from support import experiment
from xp.core import using
from xp.core.scheme import Clock, Scheme

SCHEME = Scheme(Clock(("date",), "date"), lead=10.0)


def fitted(table, **parameters):
    with using(scheme=SCHEME):
        return xp.Lags(**parameters).fit(table.drop(columns="y"), table["y"].to_numpy())


def test_lags_and_means_are_those_of_pandas_for_each_series():
    table = daily(100).sample(frac=1, random_state=0)
    lags = fitted(table, of="x", lags=[7, 20], windows=[5])
    found, by_shop = lags.transform(table).sort_index(), table.sort_index().groupby("shop")["x"]
    rolling = by_shop.transform(lambda x: x.rolling(5, min_periods=1).mean().shift(10))
    assert lags.keys_ == ["shop"]
    assert lags.get_feature_names_out().tolist() == ["x lag 7", "x lag 20", "x mean over 5"]
    np.testing.assert_allclose(
        found, np.c_[by_shop.shift(14), by_shop.shift(20), rolling], atol=1e-6
    )


def test_nothing_is_younger_than_the_lead_and_later_rows_lack_nothing():
    table = daily(200).assign(y=lambda rows: (rows.date - rows.date.min()).dt.days.astype(float))
    known = table[table.y < 150]
    found = fitted(known).transform(table)
    assert (found.max(axis=1).fillna(-99) <= table.y - 10).all()
    assert found[table.y >= 150].notna().all(axis=None)
    within = table.y < 160
    pd.testing.assert_frame_equal(found[within], fitted(table).transform(table)[within])


def test_without_folds_by_time_there_are_none():
    table = daily(30)
    assert xp.Lags().fit_transform(table, table["y"]) is None
    with pytest.raises(xp.InputError, match="time=COLUMN"):
        xp.Lags(lags=[7]).fit(table, table["y"])


def test_a_stored_model_predicts_a_row_alone_as_it_was_submitted():
    table = daily(300, 6)
    steps = np.random.default_rng(0).normal(size=(300, 6))
    table["y"] += steps.cumsum(axis=0).ravel()
    folder = written(table, table.date >= "2022-10-21")
    lagged = experiment(features=[xp.Columns(["x"]), xp.Lags()], model=Ridge())
    result = xp.run(lagged, folder, folds=3)

    assert result.score < outcome_of(experiment(model=Ridge()), folder, folds=3).score / 1.5
    pd.read_csv(folder / "test.csv").tail(1).to_csv("one.csv", index=False)
    alone = pd.read_csv(xp.predict(result.name, "one.csv", "alone.csv").submission)
    assert alone.y[0] == pytest.approx(pd.read_csv(result.submission).y.iloc[-1])
