import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xp
from support import shared_data
from xp.core.context import Report, using
from xp_experiments.reply_ranking.task import ReplyRanking

TRAIN = (
    '10\t\t\tон сказал " нет .\t0\t" да " .\tgood\t0.9\n'
    '10\t\t\tон сказал " нет .\t1\tnan\tbad\t0.5\n'
    "007\tраз .\tдва .\tтри ?\t0\tчетыре !\tneutral\t1\n"
)


def read(train=TRAIN, encoding="utf-8", **others):
    for name, text in {"train": train, **others}.items():
        Path(f"{name}.tsv").write_bytes(text.encode(encoding))
    task = ReplyRanking()
    return task, task.read(Path.cwd())


def unlabelled(*rows):
    return "".join(f"{context}\t\t\tа ?\t{reply}\t{text}\n" for context, reply, text in rows)


def test_quotes_empty_lines_and_a_lone_reply_are_ordinary():
    _, data = read()
    assert data.rows.index.tolist() == ["10/0", "10/1", "007/0"]
    assert data.rows["reply"].tolist() == ['" да " .', "nan", "четыре !"]
    assert data.rows["context_2"].tolist() == ["", "", "раз ."]
    assert (data.labels.tolist(), data.weights.tolist()) == ([2, 0, 1], [0.9, 0.5, 1])
    assert data.groups[0] == data.groups[1] != data.groups[2]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TRAIN.replace("\n", "\r\n").replace("0.", "0,") + "\r\n",
        "context_id\tcontext_2\tcontext_1\tcontext_0\treply_id\treply\tlabel\tconfidence\n" + TRAIN,
        TRAIN.replace("good", " Good").replace("четыре !", "Четыре!").replace('" да "', "«да»"),
        TRAIN.replace("10\t", "10.0\t").replace("\t0\t", "\t0.0\t"),
    ],
    ids=["windows", "header", "typed", "ids as floats"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    (_, clean), (_, data) = read(), read(saved)
    pd.testing.assert_frame_equal(data.rows, clean.rows)
    assert (data.labels.tolist(), data.weights.tolist()) == ([2, 0, 1], [0.9, 0.5, 1])


@pytest.mark.parametrize("name", ["train.tsv", "train.csv"])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_spreadsheet_may_save_it_with_other_separators_and_quotes(name, separator, quoting):
    text = TRAIN.replace("раз", "раз , и ; раз")
    _, clean = read(text)
    Path("train.tsv").unlink()
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        rows = [line.split("\t") for line in text.splitlines()]
        csv.writer(file, delimiter=separator, quoting=quoting).writerows(rows)

    pd.testing.assert_frame_equal(ReplyRanking().read(Path.cwd()).rows, clean.rows)


@pytest.mark.parametrize("mark", [",", ".", "\xa0"])
def test_ids_lose_a_spreadsheets_thousands_marks(mark):
    _, data = read(TRAIN.replace("10\t", f"12{mark}345{mark}000\t"))
    assert data.rows.index.tolist() == ["12345000/0", "12345000/1", "007/0"]


def test_replies_without_a_label_are_left_out_and_counted():
    with using(report=Report()) as context:
        task, data = read(TRAIN + "5\t\t\tа\t0\tб\t\t\n10\t\t\tа\t2\tб\tNA\tNA\n")

    assert data.rows.index.tolist() == ["10/0", "10/1", "007/0"]
    assert "train.tsv: left out 2 replies without a label." in context.report.notes
    pd.testing.assert_frame_equal(task.read_labelled(Path("train.tsv")).rows, data.rows)
    assert len(task.read_test(Path("train.tsv")).rows) == 5


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("5\tа\tб\t0\tв\tgood\t1", "7 fields where 8"),
        ("5\t\t\tа\t0\tб\tgreat\t1", "'great' is not one of bad, neutral, good"),
        ("10\t\t\tа\t1\tб\tgood\t1", "repeats a reply id"),
        ("5\t\t\tа\t0\tб\tgood\t90", "not between 0 and 1"),
        ("5\t\t\tа\t0\tб\tgood\tsure", "not a number"),
        ("\t\t\tа\t0\tб\tgood\t1", "is empty"),
    ],
)
def test_a_bad_row_is_named_by_its_line(line, problem):
    with pytest.raises(xp.InputError, match=f"train.tsv, line 4.*{problem}"):
        read(TRAIN + line)


@pytest.mark.parametrize("setting", [{"corpus": Path("absent")}, {"vectors": [Path("absent")]}])
def test_a_missing_file_is_refused_before_any_work(setting):
    with pytest.raises(xp.InputError, match="no file absent"):
        ReplyRanking(**setting).read(Path.cwd())


def test_the_submission_has_contexts_ascending_and_the_best_reply_first():
    public = unlabelled(("100", "0", "а"), ("9", "0", "б"), ("100", "01", "в"), ("010", "5", "г"))
    task, data = read(public=public)
    task.write_submission(data.test.layout, np.array([[0], [0], [1], [0]]), Path("out"))
    assert Path("out").read_bytes() == b"9\t0\n010\t5\n100\t01\n100\t0\n"


def test_ties_in_the_submission_do_not_follow_the_file():
    rows, written = [(context, reply, "а") for context in range(50) for reply in range(2)], []
    for order in (rows, rows[::-1]):
        task, data = read(public=unlabelled(*order))
        task.write_submission(data.test.layout, np.zeros((100, 1)), Path("out"))
        written.append(Path("out").read_text().splitlines())
    assert written[0] == written[1]
    assert 15 < sum(line.endswith("0") for line in written[0][::2]) < 35


def test_the_final_rows_are_ranked_unless_the_public_ones_are_asked_for():
    _, data = read(public=unlabelled((1, 0, "а")), final=unlabelled((2, 0, "а")))
    assert data.test.rows.index.tolist() == ["2/0"]
    assert ReplyRanking(test="public.tsv").read(Path.cwd()).test.rows.index.tolist() == ["1/0"]


def test_new_text_loses_what_the_training_text_has_lost():
    public = unlabelled((1, 0, "да , в 10 часов . . ."), (1, 1, "Правда?!"))
    lossy = "1\t\t\tа\t0\tв $NUM$ утра\tgood\t1\n"
    assert read(lossy, public=public)[1].test.rows["reply"].tolist() == [
        "да , в $num$ часов",
        "правда",
    ]
    assert read(public=public)[1].test.rows["reply"].tolist() == [
        "да , в 10 часов . . .",
        "правда ? !",
    ]


def test_the_real_training_and_test_text_end_alike():
    task = ReplyRanking()
    data = task.read(shared_data("yandex2018"))
    assert (len(data.rows), len(data.test.rows)) == (18_414, 9968)
    for rows in (data.rows, data.test.rows):
        assert not rows["reply"].str.endswith((".", "?", "!")).any()
    assert task.choose_metric()(data.truth, np.zeros((18_414, 1))) == pytest.approx(82_940, abs=1)
