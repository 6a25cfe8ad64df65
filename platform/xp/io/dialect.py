"""How lines of text divide into cells."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TypeAlias

from xp.core import limits

Row: TypeAlias = tuple[int, list[str] | None]  # its first line, and None if a quote is left open

SEPARATORS = "\t;,|"

_BLANK = re.compile(r"(```\w*)? *\n?")
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')


def is_blank(line: str) -> bool:
    return bool(_BLANK.fullmatch(line))


@dataclass(frozen=True)
class Dialect:
    """RFC 4180, except that a cell with text after its closing quote stays as it is written.

    The `csv` module drops such quotes, and limits the size of cells for the whole process.
    """

    separator: str
    quoted: bool = True
    spaced: bool = False  # a space follows each separator

    def rows(self, lines: Iterable[str], first: int = 1, more: Iterable[str] = ()) -> Iterator[Row]:
        """Of the lines that are not blank. The last row may go on in `more`."""
        numbered = enumerate(lines, first)
        following = chain((line for _, line in numbered), more)
        for number, text in numbered:
            if is_blank(text):
                continue
            cells, parts, size = self._cells(text), [text], len(text)
            while cells is None and size <= limits.LINE_LENGTH:
                if (line := next(following, None)) is None:
                    break
                parts.append(line)
                size += len(line)
                if '"' in line.replace('""', ""):
                    cells = self._cells("".join(parts))
            yield number, cells

    def _cells(self, text: str) -> list[str] | None:
        text = text.removesuffix("\n")
        if not (self.quoted and '"' in text):
            cells = text.split(self.separator)
            return [cell.lstrip(" ") for cell in cells] if self.spaced else cells
        found = self._cell.findall(text + self.separator)
        if found[-1][1] or any("\n" in plain for _, _, plain in found):
            return None
        return [plain or quoted.replace('""', '"') for quoted, _, plain in found]

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        """A cell in quotes, one whose quote is still open, or a plain one."""
        mark, inside = re.escape(self.separator), '(?:[^"]++|"")*+'
        kinds = rf'"({inside})" *?{mark}|("{inside}\Z)|([^{mark}]*){mark}'
        return re.compile(f"{' *+' * self.spaced}(?:{kinds})")


def find_dialect(
    lines: Callable[[], Iterator[str]],
    head: list[str],
    separator: str | None,
    width: int | None,
    quoted: bool,
) -> Dialect:
    """The separator that divides the `head` most evenly, and what a quote means in the file."""

    def fit(dialect: Dialect) -> tuple[bool, bool, float, int]:
        rows, mark = [cells or [] for _, cells in dialect.rows(head)], dialect.separator
        usual, count = usual_width(rows)
        is_table = usual >= width and count > len(rows) / 2 if width else usual > 1
        # On a tie, tabs win, commas between digits lose, and otherwise more columns win.
        is_decimal = mark == "," and not re.search(r"\D,|,\D", "".join(head[1:] or head))
        columns = limits.LINE_LENGTH if mark == "\t" else 0 if is_decimal else usual
        return is_table, mark == separator, count / len(rows) if is_table else 0, columns

    text = "".join(head)
    marks = [mark for mark in (separator, *SEPARATORS) if mark and mark in text]
    readings = [Dialect(mark) for mark in marks]
    readings += [Dialect(mark, False) for mark in marks if mark == "\t" or not quoted]
    best = max(readings, key=fit, default=None)
    mark = best.separator if best and (fit(best)[0] or (width or 0) > 1) else separator or ","
    is_own = not quoted and mark == (separator or "\t")
    dialect = Dialect(mark)
    if mark == "\t" or is_own:
        fields = usual_width([line.split(mark) for line in head if not is_blank(line)])[0]
        dialect = Dialect(mark, _is_quoted(lines, mark, fields, needs_proof=is_own))
    later = [cell for _, cells in dialect.rows(head[:20]) for cell in (cells or [])[1:] if cell]
    spaces = [cell[0] == " " for cell in later]
    return replace(dialect, spaced=any(spaces[:1]) and sum(spaces) > len(spaces) / 2)


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The commonest number of fields, and how many rows have it."""
    return max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1], default=(0, 0))


def _is_quoted(
    lines: Callable[[], Iterator[str]], mark: str, fields: int, *, needs_proof: bool
) -> bool:
    """Between tabs, a quote is plain text unless the whole file uses quotes as CSV does."""
    are_full, are_closed, has_proof = True, True, False
    for line in lines():
        if '"' in line:
            cells = line.rstrip("\n").split(mark)
            marked = [c for c in cells if c.startswith('"') or (needs_proof and '"' in c)]
            closed = [cell for cell in marked if _QUOTED.fullmatch(cell)]
            are_full &= len(cells) == fields
            are_closed &= len(closed) == len(marked)
            has_proof |= len(closed) == sum(map(bool, cells)) or any(
                '""' in c[1:-1] for c in closed
            )
    if are_closed:
        return has_proof or not needs_proof
    if are_full and all(line.count(mark) == fields - 1 or is_blank(line) for line in lines()):
        return False
    widths = Counter(cells and len(cells) for _, cells in Dialect(mark).rows(lines()))
    return None not in widths and (not needs_proof or len(widths) == 1)
