"""Delimited text in pieces.

pyarrow parses a stretch in which every line is one full row. Any other stretch goes through
`csv`, which is slower but knows the line that each row or fault is on.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv as arrow_csv

from xp.core import InputError, current, limits
from xp.io.layout import Layout, count_fields, find_layout, is_empty
from xp.io.paths import open_text

CHARACTERS_PER_PIECE = 16_000_000

_LINES_SAMPLED = 100
_CHARACTERS_SAMPLED = 500_000
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|итого|всего|合计):?")
_AMOUNT = re.compile(r"[-+$€£\d.,\s]*")


def delimited_pieces(
    path: Path, names: Sequence[str] | None, separator: str | None, quoted: bool, encoding: str
) -> Iterator[pd.DataFrame]:
    with open_text(path, encoding) as file:
        lines = _lines(file, path)
        head = _head(lines)
        layout = find_layout(head, path, names, separator, quoted)
        limits.check(len(layout.names), limits.COLUMNS, "columns", path)
        lines, done = chain(head[layout.lines_above :], lines), layout.lines_above
        held = None  # a piece is held back until it is known whether the file ends with it
        while stretch := _stretch(lines, CHARACTERS_PER_PIECE):
            piece = _regular(stretch, layout)
            if piece is None:
                piece = _irregular(stretch, lines, layout, path, done)
            piece.index += done
            done += len(stretch)
            if len(piece):
                yield from [] if held is None else [held]
                held = piece
        if held is not None:
            yield _without_total(held, path)


def delimited_width(path: Path, separator: str | None, quoted: bool, encoding: str) -> int:
    with open_text(path, encoding) as file:
        return count_fields(_head(_lines(file, path)), separator, quoted)


def _head(lines: Iterator[str]) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_LENGTH))
    head = _stretch(islice(lines, _LINES_SAMPLED), _CHARACTERS_SAMPLED, fewest=5)
    return [line.removeprefix("\ufeff") for line in head[:1]] + head[1:]


def _lines(file: IO[str], path: Path) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, limits.LINE_LENGTH + 1), ""), 1):
        if len(line) > limits.LINE_LENGTH:
            limits.check(len(line), limits.LINE_LENGTH, "characters", f"{path}, line {number}")
        yield line


def _stretch(lines: Iterator[str], characters: int, fewest: int = 1) -> list[str]:
    taken = []
    for line in lines:
        taken.append(line)
        characters -= len(line)
        if characters <= 0 and len(taken) >= fewest:
            break
    return taken


def _regular(stretch: list[str], layout: Layout) -> pd.DataFrame | None:
    dialect, text = layout.dialect, "".join(stretch)
    if dialect.spaced:
        if dialect.quoted and '"' in text:
            return None
        text = text.replace(f"{dialect.separator} ", dialect.separator)
    places, content = [str(place) for place in range(layout.fields)], text.encode()
    try:
        next(dialect.reader(stretch[-1:], strict=True))  # no quote is left open at the end
        quote, types = dialect.quoted and '"', dict.fromkeys(places, pa.large_string())
        table = arrow_csv.read_csv(
            pa.py_buffer(content),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=places
            ),
            arrow_csv.ParseOptions(
                delimiter=dialect.separator, quote_char=quote, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=types),
        )
    except (pa.ArrowInvalid, csv.Error):
        return None
    width = len(layout.names)
    has_more = any(not _is_blank(column).all() for column in table.columns[width:])
    if len(table) != len(stretch) or has_more or (width == 1 and "```" in text):
        return None
    empty = np.flatnonzero(_is_blank(table.column(0)))
    for column in table.columns[1:width] if len(empty) else []:
        empty = empty[_is_blank(column.take(empty))]
    piece = table.select(places[:width]).rename_columns(layout.names).to_pandas()
    piece.index += 1
    return piece.drop(index=empty + 1) if len(empty) else piece


def _is_blank(column: pa.ChunkedArray) -> np.typing.NDArray[np.bool_]:
    return np.asarray(compute.equal(compute.utf8_trim_whitespace(column), ""), dtype=bool)


def _irregular(
    stretch: list[str], rest: Iterator[str], layout: Layout, path: Path, done: int
) -> pd.DataFrame:
    """`stretch` grows by the lines that its last row goes on for."""

    def lines() -> Iterator[str]:
        yield from stretch
        for line in rest:
            stretch.append(line)
            yield line

    def refuse(problem: str) -> InputError:
        return InputError(f"{path}, line {done + start + 1}: {problem}.")

    rows, start, wanted, width = {}, 0, len(stretch), len(layout.names)
    unclosed = "a quote opens a cell and is not closed where the cell ends"
    try:
        for end, cells in layout.dialect.reader(lines()):
            if end > start + 1 or end == len(stretch):
                _check_quotes(stretch[start:end], cells, layout)
            if not is_empty(cells):
                has_more = any(map(str.strip, cells[width:]))
                if has_more and len(cells) == layout.header_fields == layout.fields:
                    current().report.note(f"{path.name}: skipped stray cells under no heading.")
                elif has_more or len(cells) < width:
                    raise refuse(f"{len(cells)} fields where {width} are expected")
                rows[start + 1] = cells[:width]
            start = end
            if end >= wanted:
                break
    except csv.Error as error:
        raise refuse(unclosed) from error
    index = np.fromiter(rows, dtype=np.int64)
    return pd.DataFrame(list(rows.values()), index=index, columns=layout.names, dtype=str)


def _check_quotes(lines: list[str], cells: list[str], layout: Layout) -> None:
    """A stray quote is harmless within a line, but across lines it would swallow rows."""
    if any("\n" in cell for cell in cells):
        list(layout.dialect.reader(lines, strict=True))


def _without_total(piece: pd.DataFrame, path: Path) -> pd.DataFrame:
    """A last row that says `Total` and holds only amounts is a spreadsheet's, and no data."""
    if len(piece) < 3 or piece.shape[1] < 2:
        return piece
    first, *others = (cell.strip() for cell in piece.iloc[-1])
    if not (_TOTAL.fullmatch(first) and any(others) and all(map(_AMOUNT.fullmatch, others))):
        return piece
    if (piece.iloc[:-1, 0] == first).any():  # a category of that name
        return piece
    current().report.note(f"{path.name}: skipped line {piece.index[-1]}, a row of totals.")
    return piece.iloc[:-1]
