"""Folders as sites hand them out are read right, or refused with advice that works when pasted."""

import csv
import re
import shlex
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import xp
from support import write
from xp.cli.main import app
from xp.config.recipe import Recipe
from xp.core.context import Report, using
from xp.io.frames import as_folder

QUICK = {"n_estimators": 40, "learning_rate": 0.3}
ROWS, TRAINING = 300, 240
RNG = np.random.default_rng(0)
X, COIN = RNG.normal(size=ROWS).round(3), RNG.random(ROWS) < 0.5


def folder(target=None, **columns):
    """Training and test files, and answers. It gives the test rows with their target."""
    table = pd.DataFrame({"id": range(ROWS), "x": X} | columns)
    table = table.dropna(axis=1, how="all").assign(y=(X > 0) * 1 if target is None else target)
    Path("data").mkdir(exist_ok=True)
    table[:TRAINING].to_csv("data/train.csv", index=False)
    table[TRAINING:].drop(columns="y").to_csv("data/test.csv", index=False)
    return table[TRAINING:]


def sample(name="sample_submission", **columns):
    table = pd.DataFrame({"id": range(TRAINING, ROWS)} | columns)
    table.to_csv(f"data/{name}.csv", index=False)


def read(path="data", **settings):
    task = Recipe.of("tabular-lightgbm").with_settings(settings).task
    with using(report=Report()) as context:
        data = task.read(Path(path))
    return task, data, "\n".join(context.report.notes)


def submission(**settings):
    result = xp.run("tabular-lightgbm", "data", settings=QUICK | settings, folds=2)
    return pd.read_csv(result.submission)


def written(task, data, predictions):
    """The submission for predictions in the order of the test file."""
    order = data.test.rows.index.get_indexer(data.test.layout.index)
    task.write_submission(
        data.test.layout, np.reshape(predictions, (len(order), -1))[order], Path("o")
    )
    return pd.read_csv("o")


def advice(message):
    """Each run of options in a message, as a shell would hand it over."""
    runs = re.findall(r"""(?:--set (?:'(?:[^']|'"'"')*'|\S+) ?)+""", str(message))
    return [dict(each.split("=", 1) for each in shlex.split(run)[1::2]) for run in runs]


def refusal(**settings):
    with pytest.raises(xp.InputError) as caught:
        read(**settings)
    return str(caught.value)


def split(train, test):
    return np.r_[np.resize(train, TRAINING), np.resize(test, ROWS - TRAINING)]


# Every test row gets one prediction.


def test_quotes_in_a_tsv_swallow_no_rows():
    notes = ["plain"] * 9
    notes[2], notes[6] = '"so it starts', 'a nail of 12"'
    write(
        "data/train.tsv",
        "id\tnote\ty\n" + "".join(f"{n}\t{t}\t{n % 2}\n" for n, t in enumerate(notes)),
    )
    write("data/test.tsv", "id\tnote\n" + "".join(f"{n}\t{t}\n" for n, t in enumerate(notes)))
    data = read()[1]
    assert data.rows["note"].tolist() == data.test.rows["note"].tolist() == notes


@pytest.mark.parametrize(
    ("test", "has_sample", "rows"),
    [
        ("a,b\nu,1\n,\nv,2\n", False, 3),
        ("a,b\nu,1\n,\nv,2\n", True, 3),
        ("a,b\nu,1\n\nv,2\n,\n,\n", True, 2),
        ("a,b\nNone,None\nu,1\nv,2\nu,3\n", False, 4),
        ("a,b\nu,1\nv,2\nTotal,9\n", False, 3),
        ("id,a,b\n1,u,1\n,,\n2,v,2\n", False, 2),
    ],
)
def test_only_what_is_surely_no_row_is_skipped(test, has_sample, rows):
    write("data/train.csv", "a,b,y\nu,1,0\nv,2,1\n")
    write("data/test.csv", test)
    if has_sample:
        write("data/sample_submission.csv", "y\n" + "0.5\n" * rows)
    assert len(read()[1].test.layout) == rows


def test_the_count_of_rows_is_held_against_the_sample():
    write("data/train.csv", "a,y\n1,0\n2,1\n")
    write("data/test.csv", "a\n1\n\n3\n")
    write("data/sample_submission.csv", "y\n0.5\n0.5\n0.5\n")
    assert "has 3 rows and the test file 2" in refusal()


def test_reading_leaves_the_csv_module_alone():
    before = csv.field_size_limit()
    long = xp.read_table(write("t.csv", 'a,b\n1,"' + "x\n" * 100_000 + '"\n'), exact=True)
    assert (len(long.iat[0, 1]), csv.field_size_limit()) == (200_000, before)


# A cell has one reading, or stays text.


@pytest.mark.parametrize(
    "cells",
    [
        ["$100", "¥100", "€100"],
        ["1", "1-", "2", "2-"],
        ["1.1", "1.10", "1.2"],
        ["1E5", "10E4", "2E3"],
        ["1,2", "3", "2,4"],
        ["v1", "v1.0", "v2"],
        ["40-47-84", "20-32-53"],
    ],
)
def test_cells_that_only_look_alike_stay_apart(cells):
    folder(code=np.resize(cells, ROWS))
    assert read()[1].rows["code"].unique().tolist() == cells


@pytest.mark.parametrize("labels", [["v1", "v1.0", "v2"], ["1.1", "1.10", "1.2"]])
def test_labels_that_only_look_alike_stay_apart(labels):
    folder(np.resize(labels, ROWS))
    assert set(read()[0].target_.names) == set(labels)


@pytest.mark.parametrize(
    ("cells", "readings"),
    [
        (["24-01-31", "24-02-15"], ["2031-01-24", "2024-01-31"]),
        (["1/31/55", "2/15/99"], ["1955-01-31", "2055-01-31"]),
        (["01/02/2024", "03/02/2024"], ["2024-02-01", "2024-01-02"]),
        (["1,234", "12"], ["1234.0", "1.234"]),
    ],
)
def test_each_option_of_an_ambiguous_column_gives_its_reading(cells, readings):
    folder(x=None, cell=np.resize(cells, ROWS))
    found = [read(**settings)[1].test.rows["cell"].iloc[0] for settings in advice(refusal())]
    assert [str(each)[:10] for each in found] == readings


def test_the_advice_on_a_column_that_was_kept_as_text_makes_it_numbers():
    folder(**{"it's, odd": np.resize(["1,5", "2,5"], ROWS)})
    (settings,) = advice(read()[2])
    assert read(**settings)[1].rows["it's, odd"].unique().tolist() == [1.5, 2.5]


# One schema at every entrance.


@pytest.mark.parametrize(
    ("train", "test"),
    [
        (["5%", "7%"], ["0.05"]),
        (["0.05", "0.07"], ["5%"]),
        (["$5", "$7"], ["€5"]),
        (["M", "F"], ["male"]),
    ],
)
def test_a_column_that_test_writes_otherwise_is_refused_everywhere(train, test):
    folder(**{"the rate": split(train, train)})
    task, data, _ = read()
    rows = folder(**{"the rate": split(train, test)})

    assert "the rate" not in read(**advice(refusal())[0])[1].rows
    with pytest.raises(xp.InputError, match="the rate"):
        task.read_test(Path("data"))
    with pytest.raises(xp.InputError, match=f"'the rate'.*{re.escape(test[0])}"):
        task.parse(rows)
    assert task.parse(task.raw_example(data.rows)).equals(data.rows)


def test_a_column_that_is_mostly_unreadable_is_refused_though_training_had_strays():
    folder(size=split([*map(str, range(99)), "big"], ["small"]))
    assert "60 of 60 cells are not a number" in refusal()


@pytest.mark.parametrize("new", [["shop 8", "shop 9"], ["shop 1", "shop 1", "Rome"], ["July"]])
def test_new_things_and_a_few_new_categories_are_welcome(new):
    folder(shop=split(["shop 1", "shop 2", "May"], new))
    assert set(read()[1].test.rows["shop"]) == set(new)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        (("False", "True"), "01"),
        ("01", ("FALSE", "TRUE")),
        ("NY", ("no", "yes")),
        (("no", "yes"), "ft"),
    ],
)
def test_booleans_mean_the_same_in_any_spelling(train, test):
    folder(flag=split([*train], [*test]))
    data = read()[1]
    assert data.test.rows["flag"][:2].tolist() == data.rows["flag"][:2].tolist()


def test_a_request_that_pandas_has_typed_gives_the_files_rows():
    columns = {"garage": ["NA", "big"], "zip": ["007", "012"], "flag": ["TRUE", "FALSE"]}
    folder(**{name: np.resize(cells, ROWS) for name, cells in columns.items()})
    task, data, _ = read()
    for rows in (1, 60):
        parsed = task.parse(pd.read_csv("data/test.csv")[:rows])
        assert parsed.to_numpy().tolist() == data.test.rows[:rows].to_numpy().tolist()


# The ordinary kinds of column.


@pytest.mark.parametrize(
    ("filler", "words"),
    [
        ("天地人山水火木金土日月风云雨雪", ["很好", "太差"]),
        ("กขคงจฉชซญดตถทนบ", ["ผฝ", "พฟ"]),
        ("あいうえおかきくけこ", ["スキ", "イヤ"]),
    ],
)
def test_text_without_spaces_is_free_text(filler, words):
    texts = ["".join(RNG.choice([*filler], 12)) + words[int(good)] for good in COIN]
    folder(COIN * 1, review=texts)
    data = read()[1]
    bags = xp.Words().fit(data.rows)
    assert words[0][0] in bags.vectorizers_["review"].vocabulary_


def test_chinese_reviews_and_a_clock_time_are_learnt_from():
    seconds = RNG.integers(86400, size=ROWS)
    clock = pd.to_datetime(seconds, unit="s").strftime("%I:%M:%S %p").str.lstrip("0")
    texts = [
        "".join(RNG.choice([*"天地人山水火木金土日月"], 12)) + "好差"[int(bad)] * 2 for bad in COIN
    ]
    test = folder(seconds / 3600 + 10 * COIN, ordered=clock, review=texts)
    assert (submission()["y"] - test["y"].to_numpy()).abs().mean() < 2.5  # 5 without either


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["9:35:46 AM", "12:05 am", "12:00 PM", "23:10"], [34546, 300, 43200, 83400]),
        (["59:30", "1:02:03"], [3570, 3723]),
        (["0 days 01:00:00", "2 days 00:00:01", "1h 5m", "PT90S"], [3600, 172801, 3900, 90]),
    ],
)
def test_clock_times_and_durations_are_seconds(cells, seconds):
    folder(took=np.resize(cells, ROWS))
    assert read()[1].test.rows["took"].unique().tolist() == seconds


def test_a_far_date_means_never():
    folder(ends=np.resize(["2024-01-31", "9999-12-31", "0001-01-01 00:00:00"], ROWS))
    assert read()[1].rows["ends"][:3].astype(str).fillna("").tolist() == ["2024-01-31", "", ""]


def test_parquet_lists_bytes_structs_and_index_columns_are_read():
    table = pd.DataFrame({"store": np.arange(ROWS) % 5, "day": np.arange(ROWS) // 5, "y": X})
    table["vector"], table["tags"] = [[x, 1.0] for x in X], [["a"] * (n % 3) for n in range(ROWS)]
    table["name"], table["place"] = "é".encode(), [{"floor": n % 4} for n in range(ROWS)]
    table["took"] = pd.to_timedelta(range(ROWS), unit="min")
    Path("data").mkdir()
    table.set_index(["store", "day"]).to_parquet("data/train.parquet")

    task, data, _ = read()

    assert data.rows.iloc[2].to_dict() == {
        "store": 2,
        "day": 0,
        "vector[0]": X[2],
        "vector[1]": 1,
        "tags": '["a", "a"]',
        "name": "é",
        "place.floor": 2,
        "took": 120,
    }
    assert task.parse(task.raw_example(data.rows)).equals(data.rows)


def test_a_target_with_a_large_offset_keeps_its_precision():
    test = folder(1.7e9 + X + COIN / 10)
    assert (submission()["y"] - test["y"].to_numpy()).abs().mean() < 0.2


# Missing labels and weights.


@pytest.mark.parametrize("gap", ["", "NA", "NaN", "?", "null"])
@pytest.mark.parametrize("labels", [["0", "1"], ["no", "yes"], ["cat", "dog"]])
def test_rows_without_a_label_are_left_out_and_counted(labels, gap):
    folder(np.resize([*labels, gap], ROWS))
    task, data, notes = read()
    assert (task.target_.names, len(data.rows)) == (labels, 160)
    assert "left out 80 rows without a label" in notes


@pytest.mark.parametrize("labels", [["EU", "NA", "US"], ["Mild", "None", "Severe"]])
def test_a_class_may_be_called_na_or_none(labels):
    folder(np.resize(labels, ROWS))
    assert read()[0].target_.names == labels


def test_rows_of_weight_zero_change_nothing():
    is_bad = COIN & (np.arange(ROWS) < TRAINING)
    folder(np.where(is_bad, -9999, X), w=1 - is_bad, size=np.where(is_bad, "junk", "3"))
    weighted = read(weight="w")[1]
    pd.read_csv("data/train.csv").query("w > 0").to_csv("data/train.csv", index=False)
    deleted = read(weight="w")[1]
    assert weighted.rows.equals(deleted.rows)
    assert weighted.labels.tolist() == deleted.labels.tolist()


def test_score_weights_come_from_the_answers_or_the_test_file():
    test = folder(w=np.arange(ROWS) + 1)
    task, data, _ = read(score_weight="w")
    assert data.score_weights.tolist() == data.weights.tolist() == list(range(1, TRAINING + 1))
    for columns in (["id", "y"], ["id", "y", "w"]):
        test[::-1][columns].to_csv("answers.csv", index=False)
        truth = task.read_answers(Path("answers.csv"), data.test.layout)
        assert truth.weights.tolist() == test["w"].tolist()[::-1]
    assert list(written(task, data, X[TRAINING:])) == ["id", "y"]


# The sample submission.


@pytest.mark.parametrize("name", ["gender_submission", "SampleSubmission", "submission_format"])
def test_a_sample_under_any_usual_name_asks_for_labels(name):
    folder()
    sample(name, y=COIN[TRAINING:] * 1)
    sample("submission", y=0.5)
    task, data, notes = read()
    assert written(task, data, np.resize([0.2, 0.7], 60))["y"][:2].tolist() == [0, 1]
    assert name in notes


@pytest.mark.parametrize(("column", "settings"), [("bot", {}), ("is_bot", {"positive": "human"})])
def test_a_sample_column_that_names_a_class_holds_its_probability(column, settings):
    folder(np.where(X > 0.5, "bot", "human"))
    sample(**{column: 0.5})
    task, data, _ = read(**settings)
    is_bot = X[TRAINING:] > 0.5
    of_positive = is_bot == (task.target_.names[1] == "bot")
    assert written(task, data, of_positive * 1.0)[column].tolist() == is_bot.tolist()


def test_counts_are_values_unless_the_advice_is_taken():
    folder(RNG.poisson(0.8, ROWS))
    sample(y=0)
    task, _, notes = read()
    assert task.metric_.name == "rmse"
    assert read(**advice(notes)[0])[0].metric_.name == "accuracy"
    folder(RNG.integers(5, size=ROWS))
    assert read()[0].metric_.name == "accuracy"


def test_ids_that_join_two_columns_and_labels_in_the_samples_spelling():
    person, land = [f"p_{n // 3}" for n in range(ROWS)], np.resize(["North", "West", "Sea"], ROWS)
    test = folder(np.where(X > 0, "Yes", "No"), id=None, land=land, personid=person)
    truth = pd.DataFrame(
        {"person_id": test["personid"] + " x " + test["land"], "y": (test["x"] > 0) * 1}
    )
    truth[::-1].to_csv("data/SampleSubmission.csv", index=False)
    task, data, _ = read()

    found = written(task, data, (test["x"] > 0) * 1.0)
    answers = task.read_answers(Path("o"), data.test.layout)

    assert found.to_numpy().tolist() == truth[::-1].to_numpy().tolist()
    assert (data.test.rows.loc[answers.ids, "x"] > 0).tolist() == answers.labels.tolist()


def test_a_sample_of_spaced_labels_asks_for_the_best_few():
    folder(np.resize([*"abcd"], ROWS))
    sample(y="a b c")
    task, data, _ = read()
    assert written(task, data, [[0.1, 0.4, 0.2, 0.3]] * 60)["y"][0] == "b d c"
    assert xp.check("tabular-lightgbm", "data", submission="o").status != "fail"


def test_a_submission_is_held_against_the_samples_columns():
    folder(np.resize([*"DEF"], ROWS))
    sample(y="D")
    task, data, _ = read(metric="log_loss")
    assert set(written(task, data, [[0.2, 0.5, 0.3]] * 60)["y"]) == {"E"}
    sample("../mine", D=0.2, E=0.5, F=0.3)
    for file, is_wrong in [("o", False), ("mine.csv", True)]:
        checked = xp.check("tabular", "data", submission=file, settings={"metric": "log_loss"})
        assert (checked.status == "fail") == is_wrong


# Which columns and files are which.


def test_a_repeated_id_is_refused_until_there_is_none():
    folder(id=np.arange(ROWS) // 3)
    options = shlex.split(refusal().rpartition(": ")[2])
    arguments = ["--data", "data", "--folds", "2", "--set", "n_estimators=5", *options]
    printed = CliRunner().invoke(app, ["run", "tabular-lightgbm", *arguments])
    assert printed.exit_code == 0, printed.stderr
    assert len(pd.read_csv(next(Path("submissions").iterdir()))) == 60


def with_more_training_columns(**columns):
    folder()
    train = pd.read_csv("data/train.csv").rename(columns={"y": "price"})
    train.assign(**columns).to_csv("data/train.csv", index=False)


def test_several_candidates_for_the_target_are_never_guessed_between():
    with_more_training_columns(**{"the gap": X[:TRAINING]})
    found = [read(**settings) for settings in advice(refusal())]
    assert [list(task.targets_) for task, *_ in found] == [["the gap"], ["price", "the gap"]]
    assert all(list(data.rows) == ["x"] for _, data, _ in found)


@pytest.mark.parametrize(
    "extra", [{"members": X[:TRAINING], "guests": X[:TRAINING]}, {"note": "ok"}]
)
def test_columns_that_only_training_has_are_left_out(extra):
    with_more_training_columns(**extra)
    if "note" not in extra:
        sample(price=0)
    task, data, notes = read()
    assert (list(task.targets_), list(data.rows)) == (["price"], ["x"])
    assert next(iter(extra)) in notes


@pytest.mark.parametrize("first", ["A1,4,4,0", "A2,0.5,3,1", "5.1,3.5,1.4,0"])
def test_a_missing_header_is_named_with_the_way_on(first):
    rows = [first, *(f"{first.split(',')[0]},{n % 5},{n % 7},{n % 2}" for n in range(40))]
    write("data/train.csv", "\n".join(rows))
    message = refusal()
    assert "no header" in message
    assert read(**advice(message)[0])[1].rows.shape == (41, 3)


def test_without_a_header_the_test_columns_skip_the_target():
    write("data/train.csv", "a,1,10\nb,2,20\n")
    write("data/test.csv", "3,30\n")
    assert read(header=False, target="0")[1].test.rows.iloc[0].to_dict() == {"1": 3, "2": 30}


@pytest.mark.parametrize("header", ["0,1,2,y", "country,2019,2020,y", "0,1,2,3"])
def test_numbers_may_be_a_header(header):
    write("t.csv", header + "\n" + "".join(f"{n * 3},{n},{n / 2},{n % 2}\n" for n in range(9)))
    assert list(xp.read_table(Path("t.csv"))) == header.split(",")


@pytest.mark.parametrize(
    "names", [("train_values", "train_labels", "test_values"), ("X_train", "y_train", "X_test")]
)
def test_features_and_labels_may_be_in_two_files(names):
    folder(id=None, patient=[f"p{n}" for n in range(ROWS)])
    train, has_key = pd.read_csv("data/train.csv").rename(columns={"y": "ill"}), "X" not in names[0]
    Path("data/train.csv").unlink()
    Path("data/test.csv").rename(f"data/{names[2]}.csv")
    train.drop(columns="ill").to_csv(f"data/{names[0]}.csv", index=False)
    labels = train[::-1][["patient", "ill"]] if has_key else train[["ill"]]
    labels.to_csv(f"data/{names[1]}.csv", index=False)
    form = pd.read_csv(f"data/{names[2]}.csv")[["patient"]].assign(ill=0.5)
    form.to_csv("data/submission_format.csv", index=False)

    task, data, _ = read()

    assert data.labels.tolist() == (data.rows["x"] > 0).tolist()
    assert written(task, data, np.full(60, 0.5)).equals(form)


@pytest.mark.parametrize("name", ["train.csv.zip", "train.jsonl", "train.xlsx", "Train.csv.bz2"])
def test_any_container_gives_the_same_rows(name):
    folder(city=np.resize(["Oslo", "007"], ROWS), day=pd.date_range("2024-01-01", periods=ROWS))
    expected, table = read()[1], pd.read_csv("data/train.csv")
    Path("data/train.csv").unlink()
    if name.endswith("jsonl"):
        table.to_json(f"data/{name}", orient="records", lines=True)
    elif name.endswith("xlsx"):
        table.astype({"day": "datetime64[s]"}).to_excel(f"data/{name}", index=False)
    else:
        table.to_csv(f"data/{name}", index=False)
    pd.testing.assert_frame_equal(read()[1].rows, expected.rows)


def test_a_format_that_is_not_read_is_named():
    write("data/train.arff", "@relation r\n@attribute a numeric\n@data\n1\n")
    assert "does not read ARFF" in refusal()


def test_another_encoding_is_read_once_it_is_named():
    Path("data").mkdir()
    Path("data/train.csv").write_bytes("city,y\nZürich,0\nBern,1\n".encode("cp1252"))
    assert read(**advice(refusal())[0])[1].rows["city"].iloc[0] == "Zürich"


def test_an_archive_a_file_and_frames_stand_for_a_folder():
    folder(city=np.resize(["Oslo", "Rome"], ROWS))
    expected = read()[1]
    with ZipFile("all.zip", "w") as archive:
        for path in Path("data").iterdir():
            archive.write(path)
    train, test = (pd.read_csv(f"data/{name}.csv") for name in ("train", "test"))
    sources = [
        {"data": "all.zip"},
        {"data": Path("data/train.csv").rename("mine.data"), "test": "data/test.csv"},
        {"train": train.astype({"city": "category"}).set_index("id"), "test": test},
        {"train": pl.from_pandas(train), "test": pl.from_pandas(test).lazy()},
    ]
    for source in sources:
        data = read(as_folder(**source))[1]
        pd.testing.assert_frame_equal(data.rows, expected.rows)
        pd.testing.assert_frame_equal(data.test.rows, expected.test.rows)


def test_a_frames_own_index_names_its_rows():
    frame = pd.DataFrame({"x": X, "mixed": [1, "a", None] * 100, "y": COIN}).sample(frac=1)
    data = read(as_folder(train=frame[:200], test=frame[200:].drop(columns="y")))[1]
    assert list(data.rows) == ["x", "mixed"]
    assert data.test.rows.index.tolist() == frame.index[200:].astype(str).tolist()
