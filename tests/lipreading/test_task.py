"""The folders, the labels, bad input, and what a served model takes."""

import base64
import shutil

import numpy as np
import pandas as pd
import pytest

import xp
from support import advised
from xp.core.context import Report, using
from xp_experiments.lipreading import sample
from xp_experiments.lipreading.crops import MouthCrops
from xp_experiments.lipreading.slots import METRICS, Slots
from xp_experiments.lipreading.task import CodeClips, WordClips

LABELS = "hack_lip_train.txt"


def read(data, task=None):
    with using(report=Report()) as context:
        return (task or CodeClips()).read(data), context.report.notes


def pairs(data):
    return [line.split("\t") for line in (data / LABELS).read_text().splitlines()]


def save(path, rows, separator="\t", start="", end="\n", encoding="utf-8"):
    path.write_bytes((start + "".join(separator.join(r) + end for r in rows)).encode(encoding))


def empty(clip):
    shutil.rmtree(clip)
    clip.mkdir()


@pytest.mark.parametrize(
    "style",
    [
        {"end": "\r\n", "encoding": "utf-8-sig"},
        {"separator": ",", "start": "ID,Label\n"},
        {"separator": " ; ", "end": "\n\n"},
    ],
)
def test_labels_as_people_save_them(data, style):
    clean, _ = read(data)
    save(data / LABELS, pairs(data)[::-1], **style)
    saved, _ = read(data)
    assert saved.rows.index.equals(clean.rows.index)
    np.testing.assert_array_equal(saved.labels, clean.labels)


@pytest.mark.parametrize("codes", [["0007", "1230"], ["AB", "zA"], ["一二三", "三,一"]])
def test_slots_and_alphabet_come_from_the_labels(data, codes):
    save(data / LABELS, [(name, codes[i % 2]) for i, (name, _) in enumerate(pairs(data))])
    read(data, task := CodeClips())
    certain = np.eye(len(task.target_.alphabet))[task.target_.encode(codes)].reshape(2, -1)
    task.write_submission(pd.DataFrame(index=["007", "07"]), certain, data / "out")
    written = pd.read_csv(data / "out", header=None, dtype=str).to_numpy().tolist()
    assert written == [["007", codes[0]], ["07", codes[1]]]


def test_words_stay_text_in_any_encoding(data):
    words = ["落后", "NA", "085"]
    rows = [(name, words[i % 3]) for i, (name, _) in enumerate(pairs(data))]
    save(data / LABELS, rows, encoding="gbk")
    read(data, task := WordClips(prefix="hack_lip", encoding="gbk"))
    assert task.target_.names == sorted(words)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (lambda name: ("gone", "123"), "line 3.*'gone' has a label but no clip"),
        (lambda name: (name, "85"), "line 3.*'85' does not have 3 symbols.*\\n.*leading zeros"),
        (lambda name: ("", "123"), "line 3.*needs an id"),
    ],
)
def test_a_bad_label_names_its_line(data, row, message):
    rows = pairs(data)
    rows[2] = row(rows[2][0])
    save(data / LABELS, rows)
    with pytest.raises(xp.InputError, match=f"{LABELS}, {message}"):
        read(data)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: (data / LABELS).unlink(), f"has no {LABELS}"),
        (lambda data: (data / LABELS).write_text(""), f"{LABELS} has no rows"),
        (lambda data: save(data / LABELS, pairs(data) * 2), "line 13.*repeats the id"),
        (lambda data: shutil.rmtree(data / "hack_lip_train"), r"has no hack_lip_train\."),
        (lambda data: empty(data / "hack_lip_test"), "hack_lip_test has no clips"),
        (lambda data: [*map(empty, (data / "hack_lip_train").iterdir())], "Every labelled clip"),
    ],
)
def test_a_bad_folder_names_the_file(data, damage, message):
    damage(data)
    with pytest.raises(xp.InputError, match=message):
        read(data)


def test_empty_and_unlabelled_training_clips_are_left_out_and_counted(data):
    (blank, _), *rest, (unlabelled, _) = pairs(data)
    empty(data / "hack_lip_train" / blank)
    save(data / LABELS, [(blank, "123"), *rest])
    found, notes = read(data)
    assert set(found.rows.index) == {name for name, _ in rest}
    assert notes == [
        f"Left out 1 training clip ({unlabelled}) without a label.",
        f"Left out 1 empty training clip ({blank}).",
    ]


def test_clips_whose_label_is_missing_are_left_out_and_counted(data):
    rows = pairs(data)
    labels = ["", "NA", "?", "null", *(label for _, label in rows[4:])]
    save(data / LABELS, zip((name for name, _ in rows), labels, strict=True))

    found, notes = read(data, task := CodeClips())

    assert set(found.rows.index) == {name for name, _ in rows[4:]}
    assert notes[0].startswith("Left out 4 training clips")
    np.testing.assert_array_equal(task.read_labelled(data / LABELS).labels, found.labels)
    assert task.read_test(data / LABELS).rows.index.tolist() == [name for name, _ in rows]
    assert len(task.read_test(data / "hack_lip_train").rows) == 12


@pytest.mark.parametrize("header", ["", "clip,code\n"])
def test_the_submission_follows_a_sample(data, header):
    ids = sorted((path.name for path in (data / "hack_lip_test").iterdir()), reverse=True)
    save(data / "SampleSubmission.csv", [(name, "000") for name in ids], ",", header)
    found, _ = read(data, task := CodeClips())

    task.write_submission(found.test.layout, np.ones((4, len(task.target_.columns))), data / "out")

    assert (data / "out").read_text() == (data / "SampleSubmission.csv").read_text()


def test_numbers_without_their_zeros_are_refused_with_both_readings(data):
    codes = ["7", "85", "123"]
    save(data / LABELS, [(name, codes[i % 3]) for i, (name, _) in enumerate(sorted(pairs(data)))])

    for recipe, wanted in zip(
        advised(lambda: read(data), "lipreading-final"), [["007", "085", "123"], codes], strict=True
    ):
        labels, target = read(data, recipe.task)[0].labels[:3], recipe.task.target_
        assert target.decode(np.eye(len(target.alphabet))[labels].reshape(3, -1)) == wanted


def test_a_code_longer_than_any_in_training_is_always_wrong(data):
    save(data / LABELS, [(name, "ABA"[: 1 + i % 3]) for i, (name, _) in enumerate(pairs(data))])
    read(data, task := CodeClips())

    assert task.target_.encode(["AB", "ABAB"]).tolist() == [[0, 1, 2], [0, 1, -1]]
    assert task.target_.for_fitting(np.array([[0, 1, 2]])).tolist() == [[0, 1, -1]]


def test_speakers_become_groups(data):
    speakers = {name: "ABC"[i % 3] for i, (name, _) in enumerate(pairs(data))}
    save(data / "speakers.csv", speakers.items(), ",", "clip,speaker\n")
    found, _ = read(data)
    assert ["ABC"[group] for group in found.groups] == [speakers[i] for i in found.rows.index]

    save(data / "few.txt", list(speakers.items())[1:])
    with pytest.raises(xp.InputError, match=f"few.txt has no speaker for {next(iter(speakers))}"):
        read(data, CodeClips(speakers=data / "few.txt"))


def test_the_metrics_of_codes():
    target = Slots(2, ["a", "b"])
    truth = xp.Truth(pd.Index(list("123")), target.encode(["ab", "aa", "a?"]))
    predictions = np.tile([0.8, 0.2, 0.4, 0.6], (3, 1))
    assert METRICS["accuracy"](truth, predictions) == pytest.approx(1 / 3)
    assert METRICS["slot_accuracy"](truth, predictions) == pytest.approx(4 / 6)
    known = truth.take(np.arange(2)), predictions[:2]
    assert METRICS["log_loss"](*known) == pytest.approx(-np.log([0.48, 0.32]).mean())


def test_served_rows_give_the_crops_of_the_files(data, save_video):
    save_video(data / "hack_lip_test/v.mp4", sample.draw([1, 2], np.random.default_rng(0)), "mp4v")
    task = CodeClips()
    rows = task.read_test(data).rows
    expected, raw = MouthCrops().transform(rows), task.raw_example(rows)
    shutil.rmtree(data)
    np.testing.assert_array_equal(MouthCrops().transform(task.parse(raw)).steps, expected.steps)


def test_a_request_cannot_name_a_file_of_the_server(project, save_video):
    video = save_video(project / "private.avi", sample.draw([1], np.random.default_rng(0)))
    playlist = b"ffconcat version 1.0\nfile private.avi\n"
    encoded = [base64.b64encode(each).decode() for each in (bytes(video), playlist)]
    for cell in [str(video), video, [str(video)], None, *encoded]:
        with pytest.raises(xp.InputError, match="clip in row 1"):
            MouthCrops().transform(CodeClips().parse(pd.DataFrame({"clip": [cell]})))
