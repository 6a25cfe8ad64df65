"""The one table reader. Every cell comes back as text, indexed by its line in the file."""

import csv
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from pyarrow import ArrowException, parquet

from xp import limits
from xp.errors import InputError
from xp.reading.cells import tidied, to_text
from xp.reading.delimited import delimited_pieces, delimited_width
from xp.reading.names import find_column

_CELLS_PER_PIECE = 2_000_000


def read_table(
    path: Path,
    *,
    names: Sequence[str] | None = None,
    separator: str | None = None,
    quoted: bool = True,
    encoding: str = "utf-8-sig",
    exact: bool = False,
) -> pd.DataFrame:
    """Read delimited text or Parquet. `names` are the columns of a file that has no header.

    `separator` and `quoted` describe the format as it should be; a file that a spreadsheet has
    saved otherwise is still read. Cells lose the spaces around them, and accents are composed.
    With `exact`, text stays as it is and Parquet's columns keep their types.
    """
    pieces = stream_table(
        path, names=names, separator=separator, quoted=quoted, encoding=encoding, exact=exact
    )
    return pd.concat(pieces)


def stream_table(
    path: Path,
    *,
    names: Sequence[str] | None = None,
    separator: str | None = None,
    quoted: bool = True,
    encoding: str = "utf-8-sig",
    exact: bool = False,
) -> Iterator[pd.DataFrame]:
    """`read_table` in pieces of bounded size."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.suffix.lower() == ".parquet":
        pieces = _parquet_pieces(path)
    else:
        pieces = delimited_pieces(path, names, separator, quoted, encoding)
    empty = True
    with _explained(path, encoding):
        for piece in pieces:
            empty = False
            yield piece if exact else _as_text(piece, names, path)
    if empty:
        raise InputError(f"{path} has no rows.")


def count_columns(
    path: Path, *, separator: str | None = None, quoted: bool = True, encoding: str = "utf-8-sig"
) -> int:
    """Of delimited text, to choose the `names` of a format that comes in several widths."""
    with _explained(path, encoding):
        return delimited_width(path, separator, quoted, encoding)


@contextmanager
def _explained(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise _undecodable(path, encoding, error) from error
    except (csv.Error, ArrowException, OSError, EOFError, LookupError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _as_text(piece: pd.DataFrame, names: Sequence[str] | None, path: Path) -> pd.DataFrame:
    found = {name: find_column(name, piece.columns, path) for name in names or piece}
    return pd.DataFrame({name: tidied(to_text(piece[each])) for name, each in found.items()})


def _parquet_pieces(path: Path) -> Iterator[pd.DataFrame]:
    first = 1
    with parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
        limits.check(width := len(file.schema_arrow), limits.COLUMNS, "columns", path)
        for batch in file.iter_batches(_CELLS_PER_PIECE // max(1, width), use_threads=False):
            piece = batch.to_pandas(integer_object_nulls=True)
            piece = piece.reset_index(drop=piece.index.name is None).rename(columns=str)
            yield piece.set_axis(range(first, first + len(piece)))
            first += len(piece)


def _undecodable(path: Path, encoding: str, error: UnicodeError) -> InputError:
    where = ""
    if isinstance(error, UnicodeDecodeError):
        where = f" at {repr(error.object[max(0, error.start - 12) : error.end + 12])[1:]}"
    return InputError(
        f"{path} is not {encoding.removesuffix('-sig')} text{where}. Save it as UTF-8, or name "
        "its encoding with --set encoding=NAME, such as cp1252 or utf-16."
    )
