"""The table reader gives a clean file's result, or says what is wrong and where."""

import csv
import gzip
import io
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, strategies as st

import xp
from xp.core import limits
from xp.core.context import Report, using
from xp.io import delimited

ROWS = [["007", "Zürich", "1.5"], ["07", "a, b", "-2"], ["8", 'say "hi"', "30"], ["9", "x", "4"]]
NAMES = ["id", "city", "size"]


def text_of(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **{"lineterminator": "\n"} | options).writerows(rows)
    return text.getvalue()


def read(content, name="table.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return xp.read_table(Path(name), **options)


CLEAN, BODY = text_of([NAMES, *ROWS]), text_of(ROWS)
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": text_of([NAMES, *ROWS], ";"),
    "tabs": text_of([NAMES, *ROWS], "\t"),
    "all quoted": text_of([NAMES, *ROWS], quoting=csv.QUOTE_ALL),
    "separator line": "sep=|\n" + text_of([NAMES, *ROWS], "|"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("a,  b", "a, b"),
    "empty rows": "\n" + CLEAN.replace("\n8", "\n\n,,\n  \n8") + ",,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Cities of 2024\n" + CLEAN,
    "padded title": "Cities,,\n,,\n" + CLEAN,
    "comments": "# exported today\n# by hand\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "total": CLEAN + "Total,,33.5\n",
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(how):
    table = read(SAVED[how])
    assert (list(table), table.to_numpy().tolist()) == (NAMES, ROWS)


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        text_of(ROWS, ";"),
        "".join("\t".join(row) + "\n" for row in ROWS),
        text_of(ROWS, "\t"),
        text_of(ROWS, "\t", quoting=csv.QUOTE_ALL),
        "My cities\n\n" + BODY,
        "ID,City,Size\n" + BODY,
        "code,place,area\n" + BODY,
        text_of([row[::-1] for row in [NAMES, *ROWS]]),
    ],
)
def test_a_file_without_a_header_may_have_a_title_or_a_header_after_all(text):
    table = read(text, names=NAMES, separator="\t", quoted=False)
    assert (list(table), table.to_numpy().tolist()) == (NAMES, ROWS)
    assert xp.count_columns(Path("table.csv"), separator="\t", quoted=False) == 3


@pytest.mark.parametrize(
    ("text", "options", "cells"),
    [
        ('"a\tb\n"c" d\t"e"\n', {"names": ["p", "q"], "quoted": False}, '"a|b|"c" d|"e"'),
        ("cat\tis\tpet\ndog\tis\tpet\n", {"names": NAMES}, "cat|is|pet|dog|is|pet"),
        ("firm,sales\nTotal,1\nShell,2\nTotal,3\n", {}, "Total|1|Shell|2|Total|3"),
        (
            "intro,yes\nc1,no\nc2,yes\nc3,no\n",
            {"names": ["id", "y"]},
            "intro|yes|c1|no|c2|yes|c3|no",
        ),
        (",a\n0,x\n1,y\n", {}, "0|x|1|y"),
        ("a;b\n1,5;2,5\n3,5;4,5\n", {}, "1,5|2,5|3,5|4,5"),
        ("a\tb\n```\t\n1\t2\n", {}, "```||1|2"),
        ("#,a\n1,x\n2,y\n", {}, "1|x|2|y"),
        ('a,b\n5" nail,1\n6" nail,2\n', {}, '5" nail|1|6" nail|2'),
    ],
)
def test_data_that_only_looks_like_decoration_is_kept(text, options, cells):
    assert "|".join(read(text, **options).to_numpy().ravel()) == cells


def test_whatever_is_skipped_is_reported():
    with using(report=Report()) as context:
        read("Cities\n" + SAVED["total"])
    assert [note.split(": ")[1] for note in context.report.notes] == [
        "skipped the title, above line 2.",
        "skipped line 7, the totals.",
    ]


@pytest.mark.parametrize("piece", [1, 10, 25, 60])
@pytest.mark.parametrize(("total", "rows"), [("33.5", 4), ("4", 5)])
def test_a_row_of_totals_is_held_against_every_piece(piece, total, rows):
    with patch.object(delimited, "CHARACTERS_PER_PIECE", piece):
        assert len(read(f"{CLEAN}Total,,{total}\n")) == rows


def test_gzip_and_other_encodings():
    assert read(gzip.compress(CLEAN.encode()), "table.csv.gz").to_numpy().tolist() == ROWS
    assert read(CLEAN.encode("utf-16"), encoding="utf-16").to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "has no rows"),
        (CLEAN.encode("cp1252"), {}, r"not utf-8 text at .*Z\\xfcrich.*--set encoding="),
        (CLEAN, {"encoding": "nonsense"}, "unknown encoding"),
        (CLEAN + "1,2\n", {}, "line 6: 2 fields where 3"),
        (CLEAN + "1,2,3,4\n", {}, "line 6: 4 fields where 3"),
        ("a,b\n1,2,3\n4,5,6\n", {}, "line 2: 3 fields where 2"),
        ("007\n" + BODY, {"names": NAMES}, "line 1: 1 fields where 3"),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, "line 2: a quote opens"),
        ('a,b\n"x,1\n"y,2\nz,3\n', {}, "line 2: a quote opens"),
        ("a,b,a\n1,2,3\n", {}, "more than one column named 'a'"),
        (",".join(map(str, range(limits.COLUMNS + 1))), {}, "more than 50,000 columns"),
        ("a\n" + "x" * (limits.LINE_LENGTH + 1), {}, "line 2 has more than 16,000,000 characters"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_damaged_file_is_refused_with_the_place(content, options, message):
    with pytest.raises(xp.InputError, match=message):
        read(content, **options)


def test_a_gzip_file_that_is_cut_short_is_refused():
    with pytest.raises(xp.InputError, match="Cannot read"):
        read(gzip.compress(CLEAN.encode())[:-12], "table.csv.gz")


@given(
    cells=st.lists(st.lists(st.text('ab1 ,;"\n\té#'), min_size=2, max_size=2), min_size=1),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    piece=st.sampled_from([1, 40, 10**6]),
)
def test_any_cells_survive_with_their_lines(cells, separator, quoting, ending, piece):
    rows = [[f"row{number}", *row] for number, row in enumerate(cells)]
    text = text_of([NAMES, *rows], separator, quoting=quoting, lineterminator=ending)

    with patch.object(delimited, "CHARACTERS_PER_PIECE", piece):
        table = read(text, exact=True)

    assert (list(table), table.to_numpy().tolist()) == (NAMES, rows)
    lines = text.split("\n")
    assert all(name in lines[line - 1] for line, name in table["id"].items())
