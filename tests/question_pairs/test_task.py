"""Both layouts: reading, submissions, answers and what is refused."""

import numpy as np
import pandas as pd
import pytest

import xp
from support import shared_data, write
from xp.core.context import Report, using
from xp_experiments.question_pairs.questions import EMPTY
from xp_experiments.question_pairs.task import QuestionPairs

QUESTIONS = "qid,words,chars\n007,绑定 手机,绑 定 手 机\n07,手机 绑定,手 机 绑 定\nNA,还款,还 款\n"
QUORA = "id,question1,question2,is_duplicate\n1,Why?,why ?,1\n2,NA,你好 Bob,0\n"


def read(report=None, **settings):
    task = QuestionPairs(**settings)
    with using(report=report or Report()):
        data = task.read(write("data/notes.txt", "").parent)
    task.metric_ = task.choose_metric()
    return task, data


def submitted(task, data, project):
    """The submission that gives the test file's rows the probabilities 0.1, 0.2 and so on."""
    place = data.test.rows.index.get_indexer(data.test.layout.index)
    task.write_submission(data.test.layout, (place[:, None] + 1) / 10, project / "out")
    return (project / "out").read_text()


@pytest.fixture
def contest():
    write("data/question.csv", QUESTIONS)
    write("data/train.csv", "label,q1,q2\n1,007,07\n0,07,NA\n")
    write("data/test.csv", "q1,q2\nNA,007\n07,007\nNA,007\n")


@pytest.fixture
def quora():
    write("data/train.csv", QUORA)
    write("data/test.csv", "test_id,question1,question2,is_duplicate\n3,a,b,?\n01,c,d,\n2,e,f,7\n")


def test_the_contests_layout_gives_y_pre_in_the_test_files_order(contest, project):
    task, data = read()

    assert data.rows["words1"].tolist() == ["绑定 手机", "手机 绑定"]
    assert data.labels.tolist() == [1, 0]
    assert submitted(task, data, project) == "y_pre\n0.1\n0.2\n0.3\n"


def test_raw_text_is_tokenised_and_a_test_files_labels_are_not_read(quora):
    _, data = read(positive=0)

    assert data.rows["words1"].tolist() == ["why ?", "na"]
    assert data.rows.loc["2", ["words2", "chars2"]].tolist() == ["你 好 bob", "你 好 b o b"]
    assert (data.rows["q1"] == data.rows["q2"]).tolist() == [True, False]
    assert data.labels.tolist() == [0, 1]
    assert list(data.test.rows) == list(data.rows)


def test_a_sample_submission_is_filled_by_id(quora, project):
    write("data/sample_submission.csv", "test_id,is_duplicate\n01,1\n2,1\n3,1\n")

    assert submitted(*read(), project) == "test_id,is_duplicate\n01,0.2\n2,0.3\n3,0.1\n"


def test_answers_are_joined_by_their_questions(contest):
    task, data = read()
    answers = write("answers.csv", "label,q1,q2\n1,07,007\n0,NA,007\n0,NA,007\n")

    truth = task.read_answers(answers, data.test.layout)

    assert dict(zip(truth.ids, truth.labels, strict=True)) == {"1": 1, "0": 0, "2": 0}


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_rows(quora, project):
    _, clean = read()
    saved = "\ufeffID;Question 1;Question 2;Is Duplicate\r\n"
    saved += "1; Why?;why\u00a0 ?;1,0\r\n2;NA;你好 Bob ;0\r\n\r\n"
    (project / "data/train.csv").write_bytes(saved.encode())

    _, data = read()

    pd.testing.assert_frame_equal(data.rows, clean.rows)
    np.testing.assert_array_equal(data.labels, clean.labels)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("train", "label,q1,q2\n1,007,07\n0,07,7\n", r"train.csv, line 3, column 'q2': '7' is not"),
        ("test", "q1,q2\nQ9,07\n", r"test.csv, line 2, column 'q1': 'Q9' is not a qid"),
        ("train", "label,q1,q2\n1,007,07\n2,07,NA\n", r"line 3, column 'label': '2' is n"),
        ("train", "label,q1,q2\n,007,07\n", "No pair of .* has a label"),
        ("train", "label,q1,q2\n1,007,07\n", "the same label"),
        ("train", "1,a,b\n0,c,d\n" * 10 + "2,e,f\n", "line 21, column 'label': '2' is n"),
        ("test", "q1,q2\n" + "007,\n" * 20, "20 cells of the column 'q2' are empty"),
        ("train", "q1,q2\n007,07\n", "no column label or is_duplicate"),
        ("train", "label,a,b\n1,007,07\n", "needs the columns q1 and q2"),
        pytest.param("train", QUORA.replace("NA", "a" * 100_001), "line 3.*longer", id="long"),
        ("question", QUESTIONS + "07,a,a\n", r"line 5, column 'qid': '07' repeats"),
        ("sample_submission", "y_pre\n0.5\n", "sample submission has 1 rows and the test file 3"),
    ],
)
def test_bad_input_is_named(contest, name, text, message):
    write(f"data/{name}.csv", text)

    with pytest.raises(xp.InputError, match=message):
        read()


def test_a_component_that_contradicts_itself_is_reported(contest):
    write("data/train.csv", "label,q1,q2\n1,007,07\n1,07,NA\n0,NA,007\n")

    read(report := Report())

    assert "line 4" in report.notes[0]
    assert report.files["contradictions.csv"].decode().split()[1].endswith(",3")


def test_a_model_takes_ids_tokens_or_text_whichever_it_was_trained_on(contest):
    task, data = read()
    row = data.rows[:1].reset_index(drop=True)

    by_text = task.parse(
        pd.DataFrame({"question1": ["绑定手机", "还款手机吗"], "question2": "手机绑定"})
    )

    pd.testing.assert_frame_equal(task.parse(task.raw_example(row)), row)
    pd.testing.assert_frame_equal(task.parse(pd.DataFrame({"q1": ["007"], "q2": ["07"]})), row)
    pd.testing.assert_frame_equal(by_text[:1], row)
    assert by_text["words1"][1] == "还款 手机 吗"
    for asked in [{"question1": ["还款"], "question2": [None]}, {"q1": ["NA"], "q2": [""]}]:
        assert task.parse(pd.DataFrame(asked))["chars2"].tolist() == [EMPTY]


def test_a_model_of_anonymous_tokens_refuses_raw_text(project):
    QuestionPairs().write_sample(project)
    task = QuestionPairs()
    task.read(project)

    with pytest.raises(xp.InputError, match="anonymous tokens"):
        task.parse(pd.DataFrame({"question1": ["a"], "question2": ["b"]}))


def test_korean_pairs_are_found_by_name_and_their_reversed_labels_noticed():
    folder, notes = shared_data("kor_pair"), {}
    for positive in (0, 1):
        with using(report=Report()) as context:
            data = QuestionPairs(positive=positive).read(folder)
        notes[positive] = " ".join(context.report.notes)

    assert (len(data.rows), len(data.test.rows)) == (6888, 688)
    assert "positive=0" in notes[1] and "positive=" not in notes[0]
