"""The one table reader. Every cell comes back as text, indexed by its line in the file."""

import csv
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from pyarrow import ArrowException, parquet

from xp.core import InputError, limits
from xp.io.cells import tidied, to_text
from xp.io.delimited import delimited_pieces, delimited_width
from xp.io.names import find_column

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
    r"""Read a table as text cells, indexed by their line in the file.

    Parameters
    ----------
    path : path
        A file of delimited text, perhaps gzipped, or Parquet.
    names : list of str, optional
        The columns of a format that has no header.
    separator : str, optional
        The format's own separator. A file that was saved with another is still read.
    quoted : bool
        False for a format in which quotes are plain text.
    encoding : str
        The text's encoding.
    exact : bool
        Keep the spaces around cells, and the types of Parquet's columns.

    Examples
    --------
    >>> _ = Path("scores.csv").write_text("id;score\n007;1,5\n")
    >>> table = xp.read_table(Path("scores.csv"))
    >>> table.loc[2, "id"], xp.to_numbers(table["score"], "scores.csv")
    ('007', array([1.5]))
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
    """Read a table as `read_table` does, in pieces of bounded size.

    Parameters
    ----------
    path : path
        A file of delimited text, perhaps gzipped, or Parquet.
    names : list of str, optional
        The columns of a format that has no header.
    separator : str, optional
        The format's own separator. A file that was saved with another is still read.
    quoted : bool
        False for a format in which quotes are plain text.
    encoding : str
        The text's encoding.
    exact : bool
        Keep the spaces around cells, and the types of Parquet's columns.
    """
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
    """Count the columns of delimited text, for a format that comes in several widths.

    Parameters
    ----------
    path : path
        The file.
    separator, quoted, encoding : str, optional
        As in `read_table`.
    """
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
