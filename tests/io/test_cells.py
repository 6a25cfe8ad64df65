"""Numbers, dates and categories in the spellings that people use."""

from datetime import datetime
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import xp
from support import write
from xp.core.context import Report, using
from xp.io import delimited, schema


def column(*cells):
    return pd.Series(cells, name="x", dtype="str", index=range(2, len(cells) + 2))


def read(train, test=None, **parameters):
    """The column `x` of each file as a table's task reads it, and what it notes."""
    rows = "".join(f"{n};{cell};{n % 2}\n" for n, cell in enumerate(train))
    write("data/train.csv", "id;x;y\n" + rows)
    if test:
        write("data/test.csv", "id;x\n" + "".join(f"{n};{c}\n" for n, c in enumerate(test)))
    with using(report=Report()) as context:
        data = xp.Table(**parameters).read(Path("data"))
    return data.rows["x"], data.test and data.test.rows["x"], " ".join(context.report.notes)


@given(
    cents=st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    marks=st.sampled_from(
        [("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), ("\xa0", ",")]
    ),
    negative=st.sampled_from(["-{}", "−{}", "({})", "-${}"]),
)
def test_numbers_in_any_spelling(cents, marks, negative):
    def spelt(value):
        digits = f"{abs(value) / 100:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})
        return negative.format(digits) if value < 0 else digits

    assert xp.to_numbers(column(*map(spelt, cents)), "f").tolist() == [c / 100 for c in cents]


@given(
    moments=st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2039, 1, 1)), max_size=5),
    day=st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y"]
    ),
    clock=st.sampled_from([" %H:%M", " %I:%M %p", " %H:%M:00"]),
)
def test_dates_in_any_spelling(moments, day, clock):
    moments = [*moments, datetime(2024, 1, 31)]  # which shows where the day stands
    found = xp.to_moments(column(*(each.strftime(day + clock) for each in moments)), "f")
    expected = np.array(moments, dtype="datetime64[m]").astype("datetime64[us]")
    np.testing.assert_array_equal(found, expected.astype(np.int64))


@pytest.mark.parametrize(
    ("cells", "message", "option", "first"),
    [
        (["1,234", "12"], "line 2.*'1,234'.*--set decimal=", {"decimal": ","}, 1.234),
        (["1,234", "12"], "thousands comma", {"decimal": "."}, 1234),
        (["01/02/2024", "03/02/2024"], "line 2.*--set day_first=", {"day_first": True}, "02-01"),
        (["01/02/2024", "03/02/2024"], "month first", {"day_first": False}, "01-02"),
    ],
)
def test_an_ambiguous_column_names_the_option_that_settles_it(cells, message, option, first):
    with pytest.raises(xp.InputError, match=message):
        read(cells)
    expected = pd.Timestamp(f"2024-{first}") if isinstance(first, str) else first
    assert read(cells, **option)[0].iloc[0] == expected


def test_dates_in_both_orders_are_refused():
    with pytest.raises(xp.InputError, match=r"line 4.*not a date"):
        xp.to_moments(column("31/01/2024", "30/01/2024", "01/29/2024"), "f")


def test_other_columns_show_what_a_point_means():
    write("data/train.csv", "x;z;y\n1.500;0,5;a\n12.000;2,25;b\n")
    assert xp.Table().read(Path("data")).rows.to_numpy().tolist() == [[1500, 0.5], [12000, 2.25]]


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        (["1.5", "", "NA", "#DIV/0!"], ["2,5", "n/a"], [2.5, np.nan]),
        (["1,5", "2"], ["1,234"], [1.234]),
        (["12 kg", "7.5 kg"], ["3 kg", "4"], [3, 4]),
        (["31/01/2024", "01/02/2024"], ["02/03/2024"], [pd.Timestamp("2024-03-02")]),
        (["2024-01-31", "2024-02-01"], ["3/25/2024"], [pd.Timestamp("2024-03-25")]),
        (["007", "12"], ["12", "7"], ["12", "7"]),
        (["12345678901234567890", "5"], ["12345678901234567891"], ["12345678901234567891"]),
        (["true", "false", "true"], ["TRUE", " False"], ["true", "false"]),
        (["aB", "Ab", "ab"], ["Ab"], ["Ab"]),
        (["NA", "NA"], ["Gd"], ["Gd"]),
    ],
)
def test_the_test_file_is_read_as_training_was(train, test, expected):
    np.testing.assert_equal(read(train, test)[1].tolist(), expected)


def test_a_stray_word_among_numbers_is_missing_and_reported():
    train, test, notes = read([*range(1, 40), "about 5"], ["3", "unknown"])
    assert train.isna().tolist() == [False] * 39 + [True]
    assert test.isna().tolist() == [False, True]
    assert "line 41, column 'x': 'about 5' is not a number" in notes
    assert read([*range(1, 40), "about 5"], text=["x"])[0].iloc[-1] == "about 5"


def test_spellings_of_a_category_are_merged_and_reported():
    train, _, notes = read(["Oslo", "Oslo", "OSLO", " Oslo ", "Oslo.", "Rome"])
    assert train.tolist() == ["Oslo"] * 5 + ["Rome"]
    assert "'OSLO' as 'Oslo'" in notes


@patch.object(delimited, "CHARACTERS_PER_PIECE", 30)
def test_a_column_that_turns_into_text_late_keeps_its_early_cells():
    cells = ["1", "2.0", "3"] * 5 + ["many"]
    assert read(cells, text=[])[0].tolist() == cells


@patch.object(delimited, "CHARACTERS_PER_PIECE", 30)
@patch.object(schema, "MOST_CELLS_IN_DOUBLE_PRECISION", 10)
def test_a_large_table_has_single_precision_except_where_it_would_lose_whole_numbers():
    train, test, _ = read(np.arange(20) / 4, ["0.5"])
    assert train.dtype == test.dtype == np.float32
    assert train.tolist() == list(np.arange(20) / 4)
    assert read(np.arange(20) + 1_700_000_000)[0].diff().iloc[1:].eq(1).all()
