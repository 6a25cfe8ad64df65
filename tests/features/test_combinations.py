import numpy as np
import pandas as pd
import pytest

import xp

ROWS = 6000


def sales(seed=0):
    rng = np.random.default_rng(seed)
    shop, item, day = (rng.integers(count, size=ROWS) for count in (12, 15, 9))
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, unit="D")
    table = pd.DataFrame({"shop": shop.astype(str), "item": item, "day": dates})
    return table.assign(price=rng.random(ROWS)), shop, item, day, rng


def test_it_finds_a_pair_of_any_types_and_describes_new_rows():
    X, shop, _, day, rng = sales()
    y = rng.normal(size=(12, 9))[shop, day] + rng.normal(size=ROWS)
    fitted = xp.Combinations().fit(X[:5000], y[:5000])
    assert fitted.keys_[0] == ("day", "shop")
    assert np.corrcoef(fitted.transform(X[5000:]).iloc[:, len(fitted.keys_)], y[5000:])[0, 1] > 0.6


@pytest.mark.parametrize("seed", range(3))
def test_columns_that_only_add_up_give_none(seed):
    X, shop, item, _, rng = sales(seed)
    y = rng.normal(size=12)[shop] + rng.normal(size=15)[item] + rng.normal(0, 3, ROWS)
    assert xp.Combinations().fit(X, y).keys_ == []
