"""Other tables of a folder, and extra training rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import xp
from support import experiment, lay_out, out_of_fold, write
from xp.core.context import Report, using


def read(**parameters):
    task = xp.Table(**parameters)
    with using(report=Report()) as context:
        return task, task.read(Path("data")), "\n".join(context.report.notes)


def stores():
    """The target is a store's size, and hardly a store occurs twice."""
    rng = np.random.default_rng(0)
    sizes, store = rng.normal(size=400).round(2), rng.integers(400, size=200)
    lay_out(pd.DataFrame({"id": range(200), "store": store, "x": 0.5, "y": 3 * sizes[store]}))
    table = pd.DataFrame({"store": range(400), "size": sizes})
    table.to_csv("data/stores.csv", index=False)
    return table


def test_a_table_is_joined_travels_with_the_model_and_can_be_replaced():
    table = stores()
    trial = experiment(features=[xp.Columns(["stores size"])], model=Ridge(1e-6))
    result = xp.run(trial, "data", folds=2, settings={"allow": "leak"})
    submitted = pd.read_csv(result.submission)["y"]

    Path("data/stores.csv").unlink()
    stored = pd.read_csv(xp.predict(result.run_id, "data", "stored.csv").submission)["y"]
    table.assign(size=table["size"] + 1).to_csv("data/stores.csv", index=False)
    renewed = pd.read_csv(xp.predict(result.run_id, "data", "new.csv").submission)["y"]

    assert xp.score(result.run_id, "data/answers.csv").score < 0.01
    np.testing.assert_allclose([stored, renewed], [submitted, submitted + 3], atol=1e-3)


def test_a_request_is_joined_to_the_stored_table_or_to_a_given_one():
    table = stores()
    task, request = read()[0], pd.DataFrame({"store": [7, 999], "x": 0.5})
    other = task.with_tables({"stores": pd.DataFrame({"store": [999], "size": [5]})})
    np.testing.assert_equal(other.parse(request)["stores size"].tolist(), [np.nan, 5])
    np.testing.assert_equal(task.parse(request)["stores size"].tolist(), [table["size"][7], np.nan])
    with pytest.raises(xp.InputError, match="several rows for '1'"):
        task.with_tables({"stores": pd.DataFrame({"store": [1, 1], "size": 5})})


def test_answers_predictions_and_unrelated_files_never_become_features():
    stores()
    everyone = pd.DataFrame({"id": range(200), "p": 0.5})
    for name in ("oof", "solution", "folds", "submission"):
        everyone.to_csv(f"data/{name}.csv", index=False)
    everyone[60:].to_csv("data/only_training.csv", index=False)
    everyone.rename(columns={"p": "y"}).to_csv("data/all.csv", index=False)
    write("data/colours.csv", "name,hex\nred,f00\n")
    write("data/broken.csv", 'store,a\n1,"x\n')
    _, data, notes = read()
    assert list(data.rows) == ["store", "x", "stores size"]
    assert all(f"{name}.csv is not used" in notes for name in ("all", "colours", "broken"))
    assert list(read(tables=[])[1].rows) == ["store", "x"]


@pytest.mark.parametrize(
    ("name", "text", "tables", "expected"),
    [
        ("shops", "id,v\n2,20\n1,10\n", None, [10, 20, 10]),
        ("more", "id,v\nb,2\nc,3\na,1\n", None, [1, 2, 3]),
        ("prices", "Shop ID,item,v\n1,u,1\n1,w,3\n2,u,2\n2,w,9\n", None, [1, 2, 3]),
        ("other", "code,v\n1.0,10\n2.0,20\nALL,0\n", ["other:shop_id=code"], [10, 20, 10]),
    ],
)
def test_the_key_is_found_or_named(name, text, tables, expected):
    write("data/train.csv", "id,shop_id,item,y\na,1,u,0\nb,2,u,1\nc,1,w,0\n")
    write(f"data/{name}.csv", text)
    assert read(tables=tables)[1].rows[f"{name} v"].tolist() == expected


def orders(
    clock=lambda days: pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"), own="placed"
):
    rng = np.random.default_rng(0)
    main = pd.DataFrame({"id": range(150), "customer": rng.choice([*"abcdef"], 150)})
    main = main.assign(day=clock(149 - np.arange(150)), y=rng.normal(size=150).round(2))
    events = pd.DataFrame({"id": range(400), "customer": rng.choice([*"abcdez"], 400)})
    events[own], events["kind"] = (
        clock(rng.integers(10, 170, 400)),
        rng.choice(["web", "shop"], 400),
    )
    events["amount"] = np.where(rng.random(400) < 0.1, np.nan, rng.integers(99, size=400))
    lay_out(main, test_rows=30)
    events.to_csv("data/orders.csv", index=False)
    return main.set_index(main["id"].astype(str)), events


@pytest.mark.parametrize("time", ["day", None])
@pytest.mark.parametrize("form", [{}, {"clock": np.asarray, "own": "day"}])
def test_many_rows_are_summed_up_over_each_rows_past(time, form):
    main, events = orders(**form)
    data = read(time=time)[1]
    when = events[form.get("own", "placed")]
    for id_, row in pd.concat([data.rows, data.test.rows])[::7].iterrows():
        past = events[(events["customer"] == row["customer"]) & (when < main["day"][id_])]
        expected = {
            "count": len(past),
            "mean amount": past["amount"].mean(),
            "highest amount": past["amount"].max(),
            "share of kind web": (past["kind"] == "web").mean(),
        }
        found = {name: row[f"orders {name}"] for name in expected}
        assert found == pytest.approx(expected, nan_ok=True)


def test_a_table_without_dates_is_left_out_under_time_unless_it_is_named():
    orders()[1].drop(columns="placed").to_csv("data/orders.csv", index=False)
    _, data, notes = read()
    assert "orders count" not in data.rows
    assert "--set tables=orders" in notes
    assert read(tables=["orders"])[1].rows["orders count"].max() > 50


def test_a_row_for_each_key_hides_what_happened_later():
    write("data/train.csv", "who,day,y\na,2024-01-01,0\na,2024-02-01,1\na,2024-04-01,1\n")
    write("data/people.csv", "who,joined,left,age\na,2024-01-15,2024-03-01,30\n")
    rows = read(time="day")[1].rows
    assert rows["people age"].notna().tolist() == [False, True, True]
    assert rows["people left"].notna().tolist() == [False, False, True]


class MedianAmount(xp.LabelFree):
    def transform(self, X):
        amounts = xp.side_table("orders", X)["amount"]
        return amounts.groupby(level=0).median().reindex(X.index)


def test_a_feature_set_gets_each_rows_past_by_name_in_training_and_prediction():
    main, events = orders()
    data = read()[1]
    with using(resources=data.resources):
        medians = MedianAmount().transform(data.rows)
    past = events[
        (events["customer"] == main["customer"]["40"]) & (events["placed"] < main["day"]["40"])
    ]
    assert medians["40"] == past["amount"].median()

    result = xp.run(experiment(features=[MedianAmount()], model=Ridge()), "data", folds=2)
    Path("data/orders.csv").unlink()
    again = xp.predict(result.run_id, "data", "again.csv")
    assert again.submission.read_bytes() == result.submission.read_bytes()


def test_extra_rows_are_trained_on_and_never_scored():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 30)).round(2)).add_prefix("c")
    table["y"] = table.sum(axis=1)
    lay_out(table[:40].rename_axis("id").reset_index(), test_rows=10)
    table[40:].to_csv("data/more.csv", index=False)
    trial = experiment(model=Ridge())

    alone = xp.run(trial, "data", folds=2)
    helped = xp.run(trial, "data", folds=2, settings={"extra_train": "more.csv"})

    assert helped.score < alone.score / 10
    assert out_of_fold(helped)[["id", "fold"]].equals(out_of_fold(alone)[["id", "fold"]])


def test_extra_rows_share_groups_with_training_and_bring_no_new_class():
    write("data/train.csv", "who,y\nb,no\nd,yes\n")
    write("more.csv", "who,y\na,no\nd,no\n")
    assert read(group="who", extra_train="more.csv")[1].groups.tolist() == [0, 1, 2, 1]
    write("more.csv", "who,y\na,maybe\n")
    with pytest.raises(xp.InputError, match="class that the training file lacks"):
        read(extra_train="more.csv")
