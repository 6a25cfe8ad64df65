"""Where the table lies among a file's first rows: its header, and what stands above it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from pathlib import Path

from xp.core import InputError, current
from xp.io.cautions import NoHeader
from xp.io.dialect import usual_width
from xp.io.names import name_key

_MOST_ROWS_ABOVE = 20
_FEWEST_ROWS_TO_JUDGE = 3
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")
_WORDS = re.compile(r"[^\W\d_][^\W\d]*([ ./-][^\W\d]+){0,3}[ _]?\d?")
_USUAL_HEADINGS = re.compile(
    r"(hash|clip|file|row)?(id|name)|hash|clip|file|label|target|answer|class|word|text"
    r"|subject|predicate|object|head|relation|tail|source|time|date|timestamp"
)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    fields: int  # in a line, with any empty ones that end it
    first_line: int  # of the data
    header_fields: int = 0  # with any nameless ones that end it


def find_layout(
    head: list[tuple[int, list[str]]], path: Path, names: Sequence[str] | None, header: bool | None
) -> Layout:
    """With `names`, a header is tolerated but not expected."""
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in head]
    filled = [(line, cells) for line, cells in rows if any(cells)]
    has_header = names is None if header is None else header
    above = _count_titles(filled, len(names or ()), has_header)
    if not filled[above:]:
        raise InputError(f"{path} has no rows.")
    (line, first), below = filled[above], [cells for _, cells in filled[above + 1 :]]
    if above:
        current().report.note(f"{path.name}: skipped the title, above line {line}.")
    fields = len(below[0] if below else first)
    if names is None:
        width = max(len(_trimmed(first)), _used_width(below))
        if not has_header:
            return Layout([str(place) for place in range(width)], fields, line if above else 1)
        if header is None and _is_data(first[:width], below):
            problem = f"{path} seems to have no header: line {line} looks like a row of data."
            raise NoHeader(f"{problem} Put a line of column names above it.", width)
        names = [cell or f"Unnamed: {place}" for place, cell in enumerate(first[:width])]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"{path} has more than one column named {repeated[0]!r}.")
    elif header or (header is None and _is_header(_trimmed(first), below, names)):
        current().report.note(f"{path.name}: skipped line {line}, a header.")
        by_key, keys = {name_key(name): name for name in names}, map(name_key, _trimmed(first))
        order = [by_key.get(key, "") for key in keys]
        names = order if sorted(order) == sorted(names) else names
    else:
        return Layout(list(names), max(fields, len(names)), line if above else 1)
    last = line + sum(cell.count("\n") for cell in dict(head)[line])
    return Layout(list(names), max(fields, len(names)), last + 1, len(first))


def _count_titles(rows: list[tuple[int, list[str]]], expected: int, has_header: bool) -> int:
    """The leading rows that fill too few cells to be a header or data."""
    width, count = expected or _used_width([cells for _, cells in rows]), 0
    for position, ((line, cells), (next_line, following)) in enumerate(pairwise(rows)):
        filled = sum(map(bool, cells))
        is_comment = cells[0].startswith("#") and filled < width
        if has_header:
            is_short = filled <= width / 2 and (bool(cells[0]) or filled < width - 1)
            is_title = not any(map(_NUMBER.fullmatch, following))
        else:  # a short first row may as well be a damaged one
            is_short = filled < width and filled <= 2
            is_set_apart = next_line > line + 1 + "".join(cells).count("\n")
            is_title = is_set_apart or all(map(_is_heading, _trimmed(following)))
        if not (is_short or is_comment) or position == _MOST_ROWS_ABOVE:
            break
        if is_comment or is_title:
            count = position + 1
    return count


def _used_width(rows: list[list[str]]) -> int:
    width = usual_width(rows)[0]
    return max((len(_trimmed(cells[:width])) for cells in rows), default=0)


def _is_data(first: list[str], below: list[list[str]]) -> bool:
    """Whether a first row is like those below in some column, and stands out in none."""
    numbers = [cell for cell in first if _NUMBER.fullmatch(cell)]
    are_counted = (
        all(map(str.isdecimal, numbers))
        and all(  # as in `0,1,2` or `2023,2024`
            int(later[-9:]) == int(earlier[-9:]) + 1 for earlier, later in pairwise(numbers)
        )
    )
    is_alike = False
    for cell, *column in zip(first, *below, strict=False):
        cells = [each for each in column if each]
        if not cell or len(cells) < _FEWEST_ROWS_TO_JUDGE:
            continue
        are_numbers = all(map(_NUMBER.fullmatch, cells))
        if _NUMBER.fullmatch(cell):
            is_alike |= are_numbers and not (are_counted and len(numbers) > 1)
        elif cell in cells:
            is_alike |= bool(numbers) or not _is_heading(cell)
        elif are_numbers or _is_heading(cell) or len(set(cells)) <= len(cells) / 10:
            return False
    return is_alike


def _is_header(cells: list[str], below: list[list[str]], names: Sequence[str]) -> bool:
    """In a format that has none: it has the columns' names, usual ones, or words above digits."""
    keys = set(map(name_key, names))
    if len(cells) != len(names) or all(name_key(c) in keys or _is_heading(c) for c in cells):
        return len(cells) == len(names)
    columns = [(cell, column) for cell, *column in zip(cells, *below, strict=False)]
    return (
        len(below) >= _FEWEST_ROWS_TO_JUDGE
        and all(_WORDS.fullmatch(cell) and cell not in column for cell, column in columns)
        and any(not _has_digit(c) and all(map(_has_digit, column)) for c, column in columns)
    )


def _is_heading(cell: str) -> bool:
    return bool(_USUAL_HEADINGS.fullmatch(name_key(cell)))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _trimmed(cells: list[str]) -> list[str]:
    return list(dropwhile(lambda cell: not cell, reversed(cells)))[::-1]
