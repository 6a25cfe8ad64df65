"""Delimited text in pieces.

pyarrow parses a stretch in which every line is one full row. Any other stretch goes through
`Dialect.rows`, which is slower but knows the line that each row or fault is on.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

from xp.core import InputError, limits
from xp.io.cautions import caution
from xp.io.dialect import Dialect, find_dialect
from xp.io.layout import Layout, find_layout

CHARACTERS_PER_PIECE = 16_000_000

_LINES_SAMPLED = 100
_CHARACTERS_SAMPLED = 500_000


class DelimitedText:
    """`opened` gives the text from its start, each time it is called."""

    def __init__(self, opened: Callable[[], IO[str]], path: Path, skip: int = 0) -> None:
        self.opened, self.path, self.skip = opened, path, skip

    def dialect(self, separator: str | None, width: int | None, quoted: bool) -> Dialect:
        head = self._head()
        if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):  # Excel's own hint
            separator, self.skip, head = declared[1], 1, head[1:]
        return find_dialect(self.lines, head, separator, width, quoted)

    def pieces(
        self, dialect: Dialect, names: Sequence[str] | None, header: bool | None
    ) -> Iterator[pd.DataFrame]:
        last, head = max(len(self._head()), 1), list[tuple[int, list[str]]]()
        for line, cells in dialect.rows(self.lines()):
            if line > last and len(head) > 1:
                break
            head += [(line, cells)] if cells else []
        layout = find_layout(head, self.path, names, header)
        limits.check(len(layout.names), limits.COLUMNS, "columns", self.path)
        first = layout.first_line
        lines = islice(self.lines(), first - 1, None)
        while stretch := _stretch(lines, CHARACTERS_PER_PIECE):
            piece = _regular(stretch, first, dialect, layout)
            if piece is None:
                piece = self._irregular(stretch, lines, first, dialect, layout)
            first += len(stretch)
            yield piece

    def _head(self) -> list[str]:
        return _stretch(islice(self.lines(), _LINES_SAMPLED), _CHARACTERS_SAMPLED, fewest=5)

    def lines(self) -> Iterator[str]:
        """A skipped line is given as a blank one, so that the others keep their numbers."""
        with self.opened() as file:
            lines = iter(partial(file.readline, limits.LINE_LENGTH + 1), "")
            yield from repeat("\n", len(list(islice(lines, self.skip))))
            for number, line in enumerate(lines, 1 + self.skip):
                if len(line) > limits.LINE_LENGTH:
                    place = f"{self.path}, line {number}"
                    limits.check(len(line), limits.LINE_LENGTH, "characters", place)
                yield line if number > 1 else line.removeprefix("\ufeff")

    def _irregular(
        self, stretch: list[str], rest: Iterator[str], first: int, dialect: Dialect, layout: Layout
    ) -> pd.DataFrame:
        """`stretch` grows by the lines that its last row goes on for."""

        def more() -> Iterator[str]:
            for line in rest:
                stretch.append(line)
                yield line

        rows, width = {}, len(layout.names)
        for line, cells in dialect.rows(stretch.copy(), first, more()):
            if cells is None:
                problem = "a quote opens a cell and is not closed where the cell ends"
                raise InputError(f"{self.path}, line {line}: {problem}.")
            if not any(map(str.strip, cells)):
                cells = (cells + [""] * width)[:width]
            if len(cells) < width or any(map(str.strip, cells[width:])):
                if not len(cells) == layout.fields == layout.header_fields:
                    problem = f"{len(cells)} fields where {width} are expected"
                    raise InputError(f"{self.path}, line {line}: {problem}.")
                caution(f"{self.path.name}: skipped stray cells under no heading.")
            rows[line] = cells[:width]
        index = np.fromiter(rows, dtype=np.int64)
        return pd.DataFrame(list(rows.values()), index=index, columns=layout.names, dtype=str)


def _stretch(lines: Iterator[str], characters: int, fewest: int = 1) -> list[str]:
    taken = []
    for line in lines:
        taken.append(line)
        characters -= len(line)
        if characters <= 0 and len(taken) >= fewest:
            break
    return taken


def _regular(
    stretch: list[str], first: int, dialect: Dialect, layout: Layout
) -> pd.DataFrame | None:
    mark, width, text = dialect.separator, len(layout.names), "".join(stretch)
    if width == 1 or not mark.isascii() or text.startswith("\ufeff"):
        return None
    if dialect.quoted and '"' in text:
        cell = rf'(?:"(?:[^"]|"")*"|[^"\x{ord(mark):02x}][^\x{ord(mark):02x}]*|)'
        whole = rf"\A{cell}(?:\x{ord(mark):02x}{cell})*\n?\z"
        are_whole = compute.all(compute.match_substring_regex(pa.array(stretch), whole)).as_py()
        if dialect.spaced or not are_whole:
            return None
    places, content = [str(place) for place in range(layout.fields)], text.encode()
    try:
        table = csv.read_csv(
            pa.py_buffer(content),
            csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=places),
            csv.ParseOptions(delimiter=mark, quote_char=dialect.quoted and '"'),
            csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(places, pa.large_string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = np.arange(first, first + len(stretch))
    if len(table) != len(lines):
        lines = lines[[line != "\n" for line in stretch]]
    extra = (compute.utf8_trim_whitespace(column) for column in table.columns[width:])
    if len(table) != len(lines) or any(
        compute.any(compute.not_equal(c, "")).as_py() for c in extra
    ):
        return None
    columns = [compute.utf8_ltrim(c, " ") if dialect.spaced else c for c in table.columns[:width]]
    return pa.table(columns, layout.names).to_pandas().set_axis(lines)
