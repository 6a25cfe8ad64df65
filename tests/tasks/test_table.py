"""What `xp.Table` infers from a folder, what it refuses, and the submission that it writes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xp
from support import customers, lay_out, write


def read(folder="data", **parameters):
    task = xp.Table(**parameters)
    return task, task.read(Path(folder))


def submitted(task, data, predictions):
    """The lines of the submission for predictions that are given by id."""
    layout = data.test.layout
    values = np.array([predictions[each] for each in layout.index]).reshape(len(layout), -1)
    task.write_submission(layout, values, Path("out"))
    return Path("out").read_text(encoding="utf-8").splitlines()


def tiny(labels="no yes no yes", test="id,x\n3,1\n1,2\n2,3\n", sample=None):
    rows = [f"a{number},{number},{label}\n" for number, label in enumerate(labels.split())]
    write("data/train.csv", "id,x,y\n" + "".join(rows))
    write("data/test.csv", test)
    if sample:
        write("data/sample_submission.csv", sample)


def test_the_target_is_the_column_that_the_test_file_lacks():
    task, data = read(
        lay_out(customers()[["id", "x", "churned", "city", "noise"]], test_rows=0), target="Churned"
    )
    assert list(data.rows) == ["x", "city", "noise"]

    task, data = read(lay_out())
    assert task.target_.names == ["no", "yes"]
    assert task.metric_.name == "roc_auc"
    assert data.rows.index[0] == "0060"


@pytest.mark.parametrize(
    ("labels", "sample", "metric"),
    [
        ("0 1 0 1", "id,y\n1,0.5\n2,0.5\n3,0.5\n", "roc_auc"),
        ("0 1 0 1", "id,y\n1,0\n2,0\n3,0\n", "roc_auc"),
        ("0 1 0 1", "id,y\n1,0\n2,1\n3,0\n", "accuracy"),
        ("no yes no yes", "id,y\n1,no\n2,no\n3,no\n", "accuracy"),
        ("a b c a", None, "accuracy"),
        ("a b c a", "id,a,b,c\n1,0,0,0\n2,0,0,0\n3,0,0,0\n", "log_loss"),
        ("1 2 3 1", "id,y\n1,2.5\n2,2.5\n3,2.5\n", "rmse"),
        ("1.5 2 3 1", None, "rmse"),
    ],
)
def test_the_metric_follows_the_labels_and_the_sample(labels, sample, metric):
    tiny(labels, sample=sample)
    assert read()[0].metric_.name == metric


def test_each_id_gets_its_own_prediction_in_the_samples_order():
    tiny(sample="id,chance\n1,0.5\n2,0.5\n3,0.5\n")
    lines = submitted(*read(), {"3": 0.3, "1": 0.1, "2": 0.2})
    assert lines == ["id,chance", "1,0.1", "2,0.2", "3,0.3"]


def test_ids_and_labels_come_back_exactly_as_read():
    tiny("007 07 NA 007", test="id,x\n007,1\n07,2\nNA,3\n1e3,4\n")
    task, data = read(metric="accuracy")
    chosen = {"007": "07", "07": "007", "NA": "NA", "1e3": "007"}
    one_hot = {key: np.array(task.target_.names) == label for key, label in chosen.items()}
    assert submitted(task, data, one_hot) == ["id,y", "007,07", "07,007", "NA,NA", "1e3,007"]


@pytest.mark.parametrize(
    ("parameters", "cell"),
    [
        ({"metric": "log_loss"}, "0.75"),
        ({"metric": "accuracy"}, "yes"),
        ({"metric": "f1", "positive": "no"}, "no"),
    ],
)
def test_the_metric_decides_between_probabilities_and_labels(parameters, cell):
    tiny()
    assert submitted(*read(**parameters), dict.fromkeys("123", 0.75))[1] == f"3,{cell}"


def test_class_columns_follow_the_sample():
    tiny("a b c a", sample="id,c,a,b\n1,0,0,0\n2,0,0,0\n3,0,0,0\n")
    lines = submitted(*read(), {key: [0.1, 0.2, 0.7] for key in "123"})
    assert lines[:2] == ["id,c,a,b", "1,0.7,0.1,0.2"]


def test_parquet_gives_the_same_data_as_text():
    table = customers().assign(noise=lambda rows: rows["noise"].where(rows["x"] > 0))
    _, from_text = read(lay_out(table))
    Path("other").mkdir()
    table[60:].to_parquet("other/train.parquet")
    table[:60].drop(columns="churned").set_index("id").to_parquet("other/test.parquet")

    _, from_parquet = read("other")

    pd.testing.assert_frame_equal(from_parquet.rows, from_text.rows)
    pd.testing.assert_frame_equal(from_parquet.test.rows, from_text.test.rows)
    np.testing.assert_array_equal(from_parquet.labels, from_text.labels)


def test_groups_and_times_come_from_the_named_columns():
    write("data/train.csv", "who,day,y\nb,2024-03-01,0\na,2024-01-01,1\nb,2024-02-01,0\n")
    _, data = read(group="who", time="day")
    assert data.groups.tolist() == [1, 0, 1]
    assert data.times.argsort().tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("name", "text", "parameters", "message"),
    [
        ("train", "id,x,y\n", {}, "train.csv has no rows"),
        ("train", "id,x,y\n1,1,a\n1,2,b\n", {}, "train.csv, line 3, column 'id'.*repeats"),
        ("train", "id,x,y\n1,1,\n2,2,NA\n", {}, "nothing but 2 rows without a label"),
        ("train", "id,x,y\n1,1,a\n2,2,a\n", {}, "nothing to learn"),
        ("train", "id,x,y\n1,1,a\n2,2\n3,3,b\n", {}, "train.csv, line 3: 2 fields"),
        ("train", "id,x,y\n1,1,2\n2,2,-3\n", {"metric": "rmsle"}, "line 3.*negative"),
        ("train", "id,x,y\n1,1,a\n2,2,b\n", {"metric": "mae"}, "line 2.*not a number"),
        ("train", "id,x,y\n1,1,a\n2,2,b\n", {"target": "yy"}, "Did you mean y"),
        ("train", "id,x,y\n1,1,a\n2,2,b\n", {"positive": "c"}, "Unknown positive label"),
        ("train", "id,x,p,q\n1,1,a,b\n2,2,b,a\n", {}, "--set target="),
        ("test", "id,z\n1,1\n", {"target": "y"}, "test.csv lacks the column 'x'"),
        ("test", "id,x\n1,many\n", {}, "test.csv, line 2, column 'x'.*not a number"),
        ("sample_submission", "id,y\n1,0\n2,0\n", {}, "lacks these ids.*3"),
    ],
)
def test_bad_input_is_refused_with_its_place(name, text, parameters, message):
    tiny()
    write(f"data/{name}.csv", text)
    with pytest.raises(xp.InputError, match=message):
        read(**parameters)


def test_a_missing_file_is_named():
    write("data/notes.txt", "")
    with pytest.raises(xp.InputError, match=r"no train\.csv.*notes\.txt"):
        read()
