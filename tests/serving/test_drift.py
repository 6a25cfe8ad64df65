import shutil

import numpy as np
import pandas as pd
import pytest

import xp
from support import customers, experiment, lay_out
from xp.monitoring.drift import compare
from xp.monitoring.profile import RowProfile


def trips(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "miles": rng.lognormal(1, 0.8, rows),
            "tolls": np.where(rng.random(rows) < 0.9, 0, 5.5),
            "riders": np.where(rng.random(rows) < 0.2, np.nan, rng.integers(1, 5, rows)),
            "zone": pd.Series(rng.zipf(1.3, rows) % 500).map("zone {}".format),
            "driver": pd.Series(rng.integers(400, size=rows)).map("driver {}".format),
            "paid": rng.choice(["card", "cash"], rows, p=[0.8, 0.2]),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D"),
        }
    )


@pytest.mark.parametrize("trained", [200, 5000])
def test_rows_like_the_training_rows_raise_no_alarm(trained):
    profile = RowProfile.of(trips(trained, 0))
    for seed, rows in enumerate([1, 5, 30, 200, 3000] * 6, start=1):
        assert not [each for each in compare(profile, trips(rows, seed)) if each.is_clear]


@pytest.mark.parametrize(
    ("column", "change", "is_gross"),
    [
        ("miles", lambda x: x * 1609, True),
        ("miles", lambda x: x / 1000, True),
        ("miles", lambda x: x * 1.609, False),
        ("tolls", lambda x: 5.5 - x, False),
        ("riders", lambda x: x * np.nan, True),
        ("riders", lambda x: x.fillna(2), False),
        ("paid", lambda x: x.replace("card", "credit card"), True),
        ("paid", lambda x: x.map({"card": "cash", "cash": "card"}), False),
        ("day", lambda x: x - pd.Timedelta(days=19_000), True),
    ],
)
def test_a_changed_column_is_the_one_named(column, change, is_gross):
    rows = trips(500, 1)
    rows = rows.assign(**{column: change(rows[column])})
    found = [each for each in compare(RowProfile.of(trips(2000, 0)), rows) if each.is_clear]
    assert [(each.column, each.is_gross) for each in found] == [(column, is_gross)]


def test_later_dates_are_no_drift_and_one_row_in_another_unit_is():
    rows = trips(1, 1)
    rows = rows.assign(day=rows.day + pd.Timedelta(days=900), miles=rows.miles * 1609)
    found = compare(RowProfile.of(trips(2000, 0)), rows)
    assert [each.column for each in found if each.is_gross] == ["miles"]


def test_a_model_reports_drift_without_its_training_file():
    xp.register_model(xp.run(experiment(), lay_out(), folds=2).name, "churn")
    shutil.rmtree("data")
    rows = customers(seed=1).drop(columns="churned")
    rows.to_csv("usual.csv", index=False)
    rows.assign(x=rows.x * 1609).to_csv("metres.csv", index=False)
    rows.drop(columns="city").to_csv("short.csv", index=False)

    assert xp.check("churn/1", "usual.csv").status == "pass"
    assert not xp.predict("churn/1", "usual.csv", "out.csv").notes
    found = [each for each in xp.check("churn/1", "metres.csv").findings if each.status != "pass"]
    assert [(each.check, each.names) for each in found] == [
        ("drift", ["x"]),
        ("predictions", ["churned"]),
    ]
    assert "Drift in 'x'" in xp.predict("churn/1", "metres.csv", "out.csv").notes[0]
    assert xp.check("churn/1", "short.csv").status == "fail"
    with pytest.raises(xp.InputError, match="--data FILE"):
        xp.check("churn/1")
