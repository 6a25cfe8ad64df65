"""Pairs as GLUE, PAWS, LCQMC and Quora hand them out."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xp
from support import advised, write
from xp.core.context import Report, using
from xp_experiments.question_pairs.task import QuestionPairs

FIRST = ['"We won, he said.', 'Is 5" long?', "你好吗", "Why, then?"]
SECOND = ['"We won," he said.', "Is it short?", "你好不好", "How so?"]
LABELS = [1, 0, 1, 0]


def tabbed(path, header, *columns):
    rows = [header] * bool(header) + list(zip(*columns, strict=True))
    write(Path("data", path), "".join("\t".join(map(str, row)) + "\n" for row in rows))


def read(task=None):
    task = task or QuestionPairs()
    with using(report=Report()) as context:
        data = task.read(Path("data"))
    task.metric_ = task.choose_metric()
    return task, data, " ".join(context.report.notes)


def assert_whole(data):
    for rows in (data.rows, data.test.rows):
        assert (rows["question1"].tolist(), rows["question2"].tolist()) == (FIRST, SECOND)
    assert data.labels.tolist() == LABELS


def submitted(task, data):
    place = data.test.rows.index.get_indexer(data.test.layout.index)
    task.write_submission(data.test.layout, (place[:, None] + 1) / 4 - 0.125, Path("out"))
    return Path("out").read_text().split()


@pytest.mark.parametrize("name", ["{}.tsv", "msr_paraphrase_{}.txt"])
def test_mrpc(name):
    header, ids = ["#1 ID", "#2 ID", "#1 String", "#2 String"], [[7, 7, 8, 9], [1, 2, 3, 4]]
    tabbed(name.format("train"), ["\ufeffQuality", *header], LABELS, *ids, FIRST, SECOND)
    tabbed(name.format("test"), ["index", *header], range(4), *ids, FIRST, SECOND)
    write("data/sample_submission.csv", "index,prediction\n3,0\n2,1\n1,0\n0,0\n")

    task, data, notes = read()

    assert_whole(data)
    assert submitted(task, data) == ["index,prediction", "3,1", "2,1", "1,0", "0,0"]
    assert "holds labels" in notes


@pytest.mark.parametrize(
    "names",
    [
        ["question1", "question2", "is_duplicate"],
        ["sentence1", "sentence2", "label"],
        ["text_a", "text_b", "label"],
    ],
    ids=["QQP", "PAWS", "text_a"],
)
def test_tabs_without_quoting_keep_every_pair(names):
    tabbed("train.tsv", ["id", *names], range(4), FIRST, SECOND, LABELS)
    tabbed("test.tsv", ["id", *names[:2]], range(4), FIRST, SECOND)
    assert_whole(read()[1])


@pytest.mark.parametrize("ids", [[], [[5, 6, 7, 8]]])
@pytest.mark.parametrize("test_labels", [[], [LABELS]])
def test_lcqmc_has_no_header(ids, test_labels):
    tabbed("train.txt", None, *ids, FIRST, SECOND, LABELS)
    tabbed("test.txt", None, *ids, FIRST, SECOND, *test_labels)
    answers = write("answers.csv", "id,label\n5,1\n6,0\n7,1\n8,0\n")

    task, data, _ = read()

    assert_whole(data)
    assert task.read_answers(answers, data.test.layout).labels.tolist() == LABELS


@pytest.mark.parametrize("form", ["xlsx", "jsonl", "csv.zip", "parquet"])
def test_other_containers_hold_the_same_pairs(form):
    table = pd.DataFrame({"sentence1": FIRST, "sentence2": SECOND, "label": np.bool_(LABELS)})
    for split in ("train", "test"):
        path = write(f"data/{split}.{form}", "")
        if form == "xlsx":
            table.to_excel(path, index=False)
        elif form == "jsonl":
            table.to_json(path, orient="records", lines=True)
        elif form == "parquet":
            table.to_parquet(path)
        else:
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr(f"{split}.csv", table.to_csv(index=False))
    assert_whole(read()[1])


@pytest.mark.parametrize("names", [["old text", "new"], ["q1", "q2"]])
def test_the_advice_names_columns_of_other_names(names):
    tabbed("train.tsv", ["row", *names, "same?"], range(4), FIRST, SECOND, LABELS)
    tabbed("test.tsv", names, FIRST, SECOND)

    (texts,) = advised(read, "question-pairs-lightgbm")
    (target,) = advised(lambda: read(texts.task), "question-pairs-lightgbm")
    task, data, _ = read(texts.task.set_params(target=target.task.target))

    assert_whole(data)
    with pytest.raises(xp.InputError, match="Unknown column 'absent'"):
        read(QuestionPairs(texts=(names[0], "absent")))
    asked = pd.DataFrame({names[0]: FIRST, names[1]: SECOND})
    assert task.parse(asked)["q1"].tolist() == data.rows["q1"].tolist()


def test_pairs_without_a_label_are_left_out_and_counted():
    tabbed(
        "train.tsv",
        ["text1", "text2", "label"],
        "abcdef",
        "ghijkl",
        ["yes", "", "NA", "?", "No", "null"],
    )

    task, data, notes = read()

    assert (data.rows.index.tolist(), data.labels.tolist()) == (["0", "1"], [1, 0])
    assert "left out 4 pairs without a label" in notes
    pd.testing.assert_frame_equal(task.read_labelled(Path("data/train.tsv")).rows, data.rows)


def test_empty_questions_are_kept_and_connect_nothing():
    write("data/train.csv", "question1,question2,is_duplicate\na,,1\n,b,1\na,b,0\n")
    write("data/test.csv", "question1,question2\na,\n,\n\nc,d\n")

    task, data, notes = read()

    assert len(submitted(task, data)) == 1 + 3
    assert data.rows["q2"].iloc[0] != data.rows["q1"].iloc[1]
    assert "train.csv: a question is empty in 2 of" in notes and "contradict" not in notes


@pytest.mark.parametrize(
    ("test", "sample"),
    [("id,text1,text2\n1,a,b\n,,\n2,,\n", None), ("text1,text2\na,b\nc,d\n,\n", "y\n0.5\n0.5\n")],
)
def test_a_bare_row_is_no_pair_where_ids_or_the_sample_say_so(test, sample):
    write("data/train.csv", "text1,text2,label\na,b,1\nc,d,0\n")
    write("data/test.csv", test)
    if sample:
        write("data/SampleSubmission.csv", sample)

    assert submitted(*read()[:2]) == ["y" if sample else "y_pre", "0.125", "0.375"]


def test_every_recipe_predicts_pairs_with_empty_questions():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.integers(30, size=4)) for _ in range(160)]
    table = pd.DataFrame({"question1": texts[:80], "question2": texts[80:]})
    table["is_duplicate"] = np.arange(80) % 2
    table.iloc[[3, 70, 71], 1] = table.iloc[[4, 71], 0] = ""
    table[:60].to_csv(write("data/train.csv", ""), index_label="id")
    table.iloc[60:, :2].to_csv("data/test.csv", index_label="test_id")

    result = xp.run("question-pairs", "data", settings={"epochs": 1, "n_estimators": 5}, folds=2)

    assert pd.read_csv(result.submission)["y_pre"].between(0, 1).tolist() == [True] * 20
