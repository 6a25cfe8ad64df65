"""Whatever the ids, labels and orders, each id gets its own prediction in the sample's form."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import xp
from support import customers, experiment, write

names = st.text('07 aN,;"é$.', min_size=1, max_size=5).filter(str.strip)


def save(name, rows):
    with Path("data", name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


@given(
    ids=st.lists(names, min_size=1, max_size=8, unique=True),
    classes=st.lists(names, min_size=2, max_size=4, unique=True),
    has_class_columns=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_each_id_gets_its_own_prediction(ids, classes, has_class_columns, seed):
    shutil.rmtree("data", ignore_errors=True)
    Path("data").mkdir()
    rng, classes = np.random.default_rng(seed), [f"c{name}c" for name in classes]
    order = [ids[at] for at in rng.permutation(len(ids))]
    asked = [classes[at] for at in rng.permutation(len(classes))] if has_class_columns else ["y"]
    save("train.csv", [["id", "x", "y"], *([n, n, name] for n, name in enumerate(classes))])
    save("test.csv", [["x", "id"], *enumerate(ids)])
    save("sample_submission.csv", [["id", *asked], *([each] + [0] * len(asked) for each in order)])
    task = xp.Table(metric="log_loss" if has_class_columns else "accuracy")
    test = task.read(Path("data")).test
    shares = pd.DataFrame(rng.dirichlet([1] * len(classes), len(ids)), ids, task.target_.names)

    predictions = shares.loc[test.layout.index, task.target_.columns].to_numpy()
    task.write_submission(test.layout, predictions, Path("out.gz"))

    written = pd.read_csv("out.gz", dtype=str, keep_default_na=False, compression=None)
    assert (list(written), list(written["id"])) == (["id", *asked], order)
    if has_class_columns:
        np.testing.assert_allclose(written[asked].astype(float), shares.loc[order, asked])
    else:
        assert list(written["y"]) == list(shares.loc[order].idxmax(axis=1))


@pytest.mark.parametrize(
    ("test", "sample", "expected"),
    [
        ("x\n5\n6\n", None, "y|0.1|0.2"),
        ("x\n5\n6\n", "ImageId,Label\n1,0\n2,0\n", "ImageId,Label|1,0.1|2,0.2"),
        ("key,x\nb,5\na,6\n", "key,y\na,0\nb,0\n", "key,y|a,0.2|b,0.1"),
        ("key,x\nb,5\na,6\n", "Y;KEY\n0;a\n0;b\n", "Y,KEY|0.2,a|0.1,b"),
        ("x,y\n5,\n6,\n", None, "y|0.1|0.2"),
    ],
)
def test_training_rows_need_no_id(test, sample, expected):
    write("data/train.csv", "x,y\n1,0\n2,1\n")
    write("data/test.csv", test)
    if sample:
        write("data/sample_submission.csv", sample)
    task = xp.Table(metric="roc_auc")
    rows = task.read(Path("data")).test
    predictions = (rows.rows.loc[rows.layout.index].to_numpy() - 4) / 10
    task.write_submission(rows.layout, predictions, Path("out"))
    assert "|".join(Path("out").read_text().split()) == expected


def test_rows_without_an_id_are_joined_by_the_columns_that_they_share():
    write("data/train.csv", "shop,day,x,y\na,1,1,0.5\na,2,2,1.5\nb,1,3,2.5\n")
    write("data/test.csv", "shop,day,x\na,3,5\na,4,6\nb,3,7\n")
    write("data/sample_submission.csv", "shop,day,y\nb,3,0\na,3,0\na,4,0\n")
    task = xp.Table(time="day")
    test = task.read(Path("data")).test

    task.write_submission(
        test.layout, test.rows.loc[test.layout.index, ["x"]].to_numpy(), Path("o")
    )
    truth = task.read_answers(
        write("answers.csv", "shop,day,y\na,4,6\nb,3,7\na,3,5\n"), test.layout
    )

    assert Path("o").read_text().split() == ["shop,day,y", "b,3,7.0", "a,3,5.0", "a,4,6.0"]
    np.testing.assert_array_equal(test.rows.loc[truth.ids, "x"], truth.labels)


def test_an_id_of_dates_is_a_feature_too():
    write("data/train.csv", "when,y\n2024-01-01 10:00,0.5\n2024-01-02 11:00,1.5\n")
    write("data/test.csv", "when\n2024-01-03 12:00\n")
    write("data/sample_submission.csv", "when,y\n2024-01-03 12:00,0\n")
    test = xp.Table().read(Path("data")).test
    assert test.rows["when"].dt.hour.to_dict() == {"2024-01-03 12:00": 12}


@pytest.mark.parametrize(
    ("metric", "inferred", "good"), [(None, "roc_auc", 0.9), ("f1", "f1", 0.8), (None, "rmse", 0.5)]
)
def test_several_targets_follow_the_sample(metric, inferred, good):
    table = (
        customers()
        .drop(columns="churned")
        .assign(up=lambda t: t["x"], big=lambda t: t["noise"] / 30)
    )
    if inferred != "rmse":
        table[["up", "big"]] = (table[["up", "big"]] > [0, 2]).astype(int)
    Path("data").mkdir()
    table[60:].to_csv("data/train.csv", index=False)
    table[:60].drop(columns=["up", "big"]).to_csv("data/test.csv", index=False)
    table[59::-1][["id"]].assign(big=0.5, up=0.5).to_csv("data/sample_submission.csv", index=False)
    table[:60][["id", "up", "big"]].to_csv("answers.csv", index=False)
    trial = experiment(
        features=[xp.Columns(), xp.TargetEncoding("city")],
        model=xp.LightGBM(n_estimators=30, learning_rate=0.3),
    )

    result = xp.run(trial, "data", settings={"metric": metric, "allow": "leak"}, folds=2)

    written, scored = pd.read_csv(result.submission), xp.score(result.run_id, "answers.csv")
    assert result.metric == inferred
    assert (list(written), list(written["id"])) == (["id", "big", "up"], list(range(59, -1, -1)))
    assert np.corrcoef(written["up"], table["up"][59::-1])[0, 1] > 0.9
    assert scored.score < good if inferred == "rmse" else scored.score > good
