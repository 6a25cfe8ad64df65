"""Where the table lies in a text file: its separator, its header and what stands above it."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import TypeAlias

from xp.core import InputError, current
from xp.io.names import name_key

Record: TypeAlias = tuple[int, list[str]]  # the number of its last line, and its cells

SEPARATORS = "\t;,|"  # on a tie the first wins, since commas also occur in numbers and text
FENCE = re.compile(r"```\w*\s*")

_MOST_ROWS_ABOVE = 20
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")
_WORDS = re.compile(r"[^\W\d_][^\W\d]*([ ./-][^\W\d]+){0,3}[ _]?\d?")
_UNIT = re.compile(r"[(\[]?([^\W\d]{1,7}([/²³]\w*)?|[$€£¥₽%-]|°[CF]?)[)\]]?")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_USUAL_HEADINGS = re.compile(
    r"(hash|clip|file|row)?(id|name)|hash|clip|file|label|target|answer|class|word|text"
    r"|subject|predicate|object|head|relation|tail|source|time|date|timestamp"
)


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool
    spaced: bool = False  # a space follows each separator

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[Record]:
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quotechar='"' if self.quoted else None,
            skipinitialspace=self.spaced,
            strict=strict,
        )
        return ((reader.line_num, cells) for cells in reader)

    def filled(self, lines: Iterable[str]) -> list[Record]:
        return [(line, cells) for line, cells in self.reader(lines) if not is_empty(cells)]


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: list[str]
    fields: int  # in a line, with any empty ones that end it
    lines_above: int  # the data
    header_fields: int = 0  # with any nameless ones that end it


def is_empty(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells)) or (len(cells) == 1 and bool(FENCE.fullmatch(cells[0])))


def find_layout(
    head: list[str], path: Path, names: Sequence[str] | None, separator: str | None, quoted: bool
) -> Layout:
    """From the first lines of a file. With `names`, a header is tolerated but not expected."""
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0])):  # Excel's own hint
        separator, head = declared[1], ["\n", *head[1:]]
    dialect = _dialect(head, names, separator, quoted)
    rows = dialect.filled(head)
    above = _count_titles(rows, len(names) if names else None)
    if not rows[above:]:
        raise InputError(f"{path} has no rows.")
    (line, first), below = rows[above], [cells for _, cells in rows[above + 1 :]]
    fields = len(below[0] if below else first)
    skipped = rows[above - 1][0] if above else 0
    if above:
        current().report.note(f"{path.name}: skipped the title, up to line {skipped}.")
    if names is None:
        header = _header(first, below, path)
        if _are_units(below):
            line = rows[above + 1][0]
            current().report.note(f"{path.name}: skipped line {line}, a row of units.")
        return Layout(dialect, header, max(fields, len(header)), line, len(first))
    if order := _as_header(_trimmed(first), below, names):
        current().report.note(f"{path.name}: skipped line {line}, a header.")
        names, skipped = order, line
    return Layout(dialect, list(names), max(fields, len(names)), skipped)


def count_fields(head: list[str], separator: str | None, quoted: bool) -> int:
    rows = _dialect(head, None, separator, quoted).filled(head)
    return max(_used_columns([cells for _, cells in rows]), default=-1) + 1


def _dialect(
    head: list[str], names: Sequence[str] | None, separator: str | None, quoted: bool
) -> Dialect:
    def fit(dialect: Dialect) -> tuple[bool, bool, float]:
        rows = [cells for _, cells in dialect.filled(head)]
        if names:
            lines = sum(len(_trimmed(cells)) <= len(names) <= len(cells) for cells in rows)
            is_table = lines > len(rows) / 2
        else:
            width, lines = _usual_width(rows)
            is_table = width > 1
        return is_table, dialect.separator == separator, lines / len(rows) if is_table else 0

    def with_mark(mark: str) -> Dialect:
        is_quoted = quoted or mark != (separator or "\t") or _is_quoted_anyway(head, mark)
        rows = Dialect(mark, is_quoted).filled(head[:_MOST_ROWS_ABOVE])
        later = [cell for _, cells in rows for cell in cells[1:] if cell]
        starts_spaced = bool(later) and later[0][0] == " "
        is_spaced = starts_spaced and sum(cell[0] == " " for cell in later) > len(later) / 2
        return Dialect(mark, is_quoted, is_spaced)

    marks = [mark for mark in (separator, *SEPARATORS) if mark and mark in "".join(head)]
    best = max(map(with_mark, marks), key=fit, default=None)
    is_one_column = best and not (fit(best)[0] or len(names or ()) > 1)
    return with_mark(separator or ",") if best is None or is_one_column else best


def _is_quoted_anyway(head: list[str], mark: str) -> bool:
    """Whether a format without quoting was saved by a spreadsheet, which adds its own."""
    cells = [cell for line in head for cell in line.rstrip("\n").split(mark) if cell]
    marked = [cell for cell in cells if '"' in cell]
    has_proof = len(marked) == len(cells) or any('""' in cell[1:-1] for cell in marked)
    return has_proof and all(map(_QUOTED.fullmatch, marked))


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of fields, and how many rows have it."""
    return max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(0, 0))


def _count_titles(rows: list[Record], expected: int | None) -> int:
    """The leading rows that fill too few cells to be a header or data."""
    table = [cells for _, cells in rows]
    width = expected or len(_used_columns(table))
    count = 0
    for position, (line, cells) in enumerate(rows[:-1][:_MOST_ROWS_ABOVE]):
        filled, following = sum(bool(cell.strip()) for cell in cells), table[position + 1]
        is_comment = cells[0].startswith("#") and filled < width
        is_set_apart = rows[position + 1][0] > line + 1 and not any("\n" in c for c in following)
        is_under_header = not any(_NUMBER.fullmatch(cell.strip()) for cell in following)
        if expected:  # without a header, a short first row may as well be a damaged one
            is_short = filled < width and filled <= 2
            if is_short and (is_comment or is_set_apart or _is_heading(following)):
                count = position + 1
        else:
            is_short = filled <= width / 2 and (bool(cells[0].strip()) or filled < width - 1)
            if is_comment or (is_short and is_under_header):
                count = position + 1
        if not (is_short or is_comment):
            break
    return count


def _used_columns(rows: list[list[str]]) -> set[int]:
    width = _usual_width(rows)[0]
    return {place for cells in rows for place, cell in enumerate(cells[:width]) if cell.strip()}


def _header(cells: list[str], below: list[list[str]], path: Path) -> list[str]:
    width = max(len(_trimmed(cells)), max(_used_columns(below), default=0) + 1)
    names = [cell.strip() or f"Unnamed: {place}" for place, cell in enumerate(cells[:width])]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has more than one column named {repeated[0]!r}.")
    return names


def _as_header(cells: list[str], below: list[list[str]], names: Sequence[str]) -> list[str] | None:
    """The order of the columns, if the first row of a file without a header is one after all."""
    by_key = {name_key(name): name for name in names}
    keys = [name_key(cell) for cell in cells]
    if len(cells) != len(names):
        return None
    if sorted(keys) == sorted(by_key):
        return [by_key[key] for key in keys]
    is_known = all(key in by_key or _USUAL_HEADINGS.fullmatch(key) for key in keys)
    are_words = all(_WORDS.fullmatch(cell.strip()) for cell in cells)
    with_digits = _columns_where(re.compile(r".*\d.*"), below) if len(below) > 2 else []
    stands_out = any(not re.search(r"\d", cells[at]) for at in with_digits if at < len(cells))
    recurs = any(ours == theirs for row in below for ours, theirs in zip(cells, row, strict=False))
    return list(names) if is_known or (are_words and stands_out and not recurs) else None


def _is_heading(cells: list[str]) -> bool:
    return all(_USUAL_HEADINGS.fullmatch(name_key(cell)) for cell in _trimmed(cells))


def _are_units(rows: list[list[str]]) -> bool:
    """Whether the first row holds only short words and signs, and only above numbers."""
    filled = {at: cell.strip() for at, cell in enumerate(rows[0]) if cell.strip()} if rows else {}
    return (
        len(rows) > 2
        and len(rows[0]) > 1
        and any(cell.lower() not in ("-", "na", "n/a", "nan", "null") for cell in filled.values())
        and all(map(_UNIT.fullmatch, filled.values()))
        and filled.keys() <= set(_columns_where(_NUMBER, rows[1:]))
    )


def _columns_where(pattern: re.Pattern[str], rows: list[list[str]]) -> list[int]:
    """The columns whose filled cells all match."""
    columns = ([cell.strip() for cell in column if cell] for column in zip(*rows, strict=False))
    return [at for at, cells in enumerate(columns) if cells and all(map(pattern.fullmatch, cells))]


def _trimmed(cells: list[str]) -> list[str]:
    return list(dropwhile(lambda cell: not cell.strip(), reversed(cells)))[::-1]
