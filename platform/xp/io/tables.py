"""The one table reader. Every cell comes back as text, indexed by its line in the file."""

import lzma
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from io import StringIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pyarrow import ArrowException

from xp.core import InputError, current
from xp.io import typed_files
from xp.io.cautions import caution
from xp.io.cells import tidied, to_numbers, to_text
from xp.io.delimited import DelimitedText
from xp.io.dialect import Dialect
from xp.io.names import find_column
from xp.io.paths import format_of, open_text

OTHER_FORMATS = (".arff", ".xls", ".json", ".feather", ".pkl", ".h5", ".dta", ".sav", ".rds", ".7z")

_TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|sum|summe|gesamt|итого|всего|合计):?\s*")
_DAMAGED = (OSError, EOFError, LookupError, ValueError, RuntimeError)
_DAMAGED_INSIDE = (ArrowException, BadZipFile, lzma.LZMAError, zlib.error)


@dataclass(frozen=True)
class TableFile:
    """A table that can be read many times. `read_table` describes the options."""

    path: Path
    names: Sequence[str] | None = None
    header: bool | None = None
    separator: str | None = None
    quoted: bool = True
    encoding: str = "utf-8-sig"
    skip: int = 0

    def __str__(self) -> str:
        return str(self.path)

    def pieces(self, *, keep_empty: bool = False) -> Iterator[pd.DataFrame]:
        """Cells exactly as they are stored."""
        with _explained(self.path, self.encoding):
            pieces = (piece if keep_empty else piece[~are_empty(piece)] for piece in self._stored())
            pieces = (piece for piece in pieces if len(piece))
            if (held := next(pieces, None)) is None:
                raise InputError(f"{self} has no rows.")
            is_whole = True
            for piece in pieces:
                yield held
                held, is_whole = piece, False
            if len(held := self._without_total(held, is_whole)):
                yield held

    def head(self) -> pd.DataFrame:
        return next(self.pieces())

    def read(self, *, keep_empty: bool = False) -> pd.DataFrame:
        return pd.concat(self.pieces(keep_empty=keep_empty))

    @property
    def may_have_decimal_commas(self) -> bool:
        """Programs that write decimal commas put another mark between cells."""
        return self._text is not None and self._text[1].separator != ","

    @cached_property
    def _text(self) -> tuple[DelimitedText, Dialect] | None:
        if not self.path.is_file():
            raise InputError(f"There is no file {self}.")
        if (form := format_of(self.path)) in OTHER_FORMATS:
            raise InputError(f"xp does not read {form[1:].upper()}. Save {self} as CSV or Parquet.")
        if form in (".parquet", ".jsonl", ".ndjson"):
            return None
        if form == ".xlsx":
            opened = partial(StringIO, typed_files.sheet_as_csv(self.path))
            return DelimitedText(opened, self.path, self.skip), Dialect(",")
        text = DelimitedText(partial(open_text, self.path, self.encoding), self.path, self.skip)
        return text, text.dialect(self.separator, len(self.names or ()), self.quoted)

    def _stored(self) -> Iterator[pd.DataFrame]:
        if self._text:
            return self._text[0].pieces(self._text[1], self.names, self.header)
        if format_of(self.path) == ".parquet":
            return typed_files.parquet_pieces(self.path)
        return typed_files.json_pieces(self.path, self.encoding)

    def _without_total(self, piece: pd.DataFrame, is_whole: bool) -> pd.DataFrame:
        """A last row that says `Total` is no data if it holds the sums of the rows above."""
        if not self._text or not _TOTAL.fullmatch(word := piece.iat[-1, 0]):
            return piece
        places = [0, *(at for at in range(1, piece.shape[1]) if piece.iat[-1, at].strip())]
        pieces = [piece] if is_whole else (each[~are_empty(each)] for each in self._stored())
        table = pd.concat(each.iloc[:, places] for each in pieces)
        if len(table) < 3 or (table.iloc[:-1, 0] == word).any():  # a category of that name
            return piece
        filled = [column for _, column in table.iloc[:, 1:].items()]
        if filled and all(map(_ends_in_sum, filled)):
            current().report.note(f"{self.path.name}: skipped line {piece.index[-1]}, the totals.")
            return piece.iloc[:-1]
        caution(f"{self}, line {piece.index[-1]}: {word!r} is read as a row of data.")
        return piece


@contextmanager
def _explained(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        where = ""
        if isinstance(error, UnicodeDecodeError):
            where = f" at {repr(error.object[max(0, error.start - 12) : error.end + 12])[1:]}"
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig')} text{where}. Save it as UTF-8, "
            "or name its encoding, such as --set encoding=cp1252 or --set encoding=utf-16"
        ) from error
    except (*_DAMAGED, *_DAMAGED_INSIDE) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def are_empty(piece: pd.DataFrame) -> np.typing.NDArray[np.bool_]:
    rows, empty = np.arange(len(piece)), np.zeros(len(piece), dtype=bool)
    for place in range(piece.shape[1]):
        column = piece.iloc[rows if place else slice(None), place]
        is_blank = column.isna() | (column.str.strip() == "" if column.dtype == "str" else False)
        if not len(rows := rows[is_blank.to_numpy()]):
            break
    empty[rows] = True
    return empty


def _ends_in_sum(column: pd.Series) -> bool:
    try:
        values = to_numbers(column, "")
    except InputError:
        return False
    parts, total = values[:-1], values[-1]
    return bool(np.count_nonzero(parts) > 1 and np.isclose(np.nansum(parts), total, rtol=1e-3))


def read_table(
    path: Path,
    *,
    names: Sequence[str] | None = None,
    header: bool | None = None,
    separator: str | None = None,
    quoted: bool = True,
    encoding: str = "utf-8-sig",
    skip: int = 0,
    exact: bool = False,
    keep_empty: bool = False,
) -> pd.DataFrame:
    r"""Read a table as text cells, indexed by their line in the file.

    Parameters
    ----------
    path : path
        Delimited text, Parquet, JSON lines or an Excel workbook, perhaps compressed.
    names : list of str, optional
        The columns of a format that has no header.
    header : bool, optional
        Whether the first row names the columns. Without it and `names`, they are `0`, `1` and so
        on. By default a first row that looks like data is refused, unless there are `names`.
    separator : str, optional
        The format's own separator. A file that was saved with another is still read.
    quoted : bool
        False for a format in which quotes are plain text.
    encoding : str
        The text's encoding.
    skip : int
        How many lines stand above the table.
    exact : bool
        Keep the spaces around cells, and the types of Parquet's columns.
    keep_empty : bool
        Keep rows of bare separators, as is right where rows are known by their position.

    Examples
    --------
    >>> _ = Path("scores.csv").write_text("id;score\n007;1,5\n")
    >>> table = xp.read_table(Path("scores.csv"))
    >>> table.loc[2, "id"], xp.to_numbers(table["score"], "scores.csv")
    ('007', array([1.5]))
    """
    file = TableFile(path, names, header, separator, quoted, encoding, skip)
    return pd.concat(_pieces(file, exact, keep_empty))


def stream_table(
    path: Path, *, exact: bool = False, keep_empty: bool = False, **options: Any
) -> Iterator[pd.DataFrame]:
    """Read a table as `read_table` does, in pieces of bounded size.

    Parameters
    ----------
    path : path
        The file.
    exact, keep_empty : bool
        As in `read_table`.
    **options : object
        Any other options of `read_table`.
    """
    return _pieces(TableFile(path, **options), exact, keep_empty)


def read_lines(path: Path, encoding: str = "utf-8-sig") -> Iterator[str]:
    """Read a text file that is no table line by line, with the reader's limits and messages.

    Parameters
    ----------
    path : path
        The file, perhaps compressed.
    encoding : str
        Its encoding.
    """
    with _explained(path, encoding):
        yield from DelimitedText(partial(open_text, path, encoding), path).lines()


def count_columns(path: Path, **options: Any) -> int:
    """Count the columns of a table, for a format that comes in several widths.

    Parameters
    ----------
    path : path
        The file.
    **options : object
        As in `read_table`.
    """
    return int(TableFile(path, header=False, **options).head().shape[1])


def _pieces(file: TableFile, exact: bool, keep_empty: bool) -> Iterator[pd.DataFrame]:
    for piece in file.pieces(keep_empty=keep_empty):
        if exact:
            yield piece
        else:
            found = {name: find_column(name, piece.columns, file) for name in file.names or piece}
            yield pd.DataFrame({name: tidied(to_text(piece[n])) for name, n in found.items()})
