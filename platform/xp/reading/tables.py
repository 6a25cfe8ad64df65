"""The one table reader. Every cell comes back as text, indexed by its line in the file."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO

import pandas as pd
from pyarrow import ArrowException, parquet

from xp.errors import InputError, listed, unknown

SEPARATORS = ",\t;|"
_LINES_SAMPLED = 100
_CELLS_PER_PIECE = 2_000_000


def name_key(name: str) -> str:
    """Names that differ only in letter case, spaces, `_` and `-` have the same key."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def match_name(name: str, among: Sequence[str]) -> str | None:
    if name in among:
        return name
    alike = [candidate for candidate in among if name_key(candidate) == name_key(name)]
    return alike[0] if len(alike) == 1 else None


def find_column(name: str, among: Sequence[str], source: object) -> str:
    if (found := match_name(name, among)) is None:
        raise unknown("column", name, among, f" in {source}")
    return found


def find_file(folder: Path, *names: str) -> Path | None:
    """The first of `names` in the folder, in any letter case, gzipped or not."""
    present = {path.name.casefold(): path for path in sorted(folder.iterdir())}
    spellings = (name.casefold() + ending for name in names for ending in ("", ".gz"))
    return next((present[name] for name in spellings if name in present), None)


def require_file(folder: Path, *names: str) -> Path:
    if (path := find_file(folder, *names)) is None:
        held = listed(sorted(path.name for path in folder.iterdir()), 8)
        raise InputError(f"{folder} has no {' or '.join(names)}. It holds: {held}.")
    return path


def open_text(path: Path, encoding: str = "utf-8-sig") -> IO[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding=encoding, newline="")


def read_table(
    path: Path,
    *,
    names: Sequence[str] | None = None,
    separator: str | None = None,
    quoted: bool = True,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read delimited text or Parquet. `names` are the columns of a file that has no header."""
    options = {"names": names, "separator": separator, "quoted": quoted, "encoding": encoding}
    return pd.concat(stream_table(path, **options))  # type: ignore[arg-type]


def stream_table(
    path: Path,
    *,
    names: Sequence[str] | None = None,
    separator: str | None = None,
    quoted: bool = True,
    encoding: str = "utf-8-sig",
) -> Iterator[pd.DataFrame]:
    """`read_table` in pieces of bounded size."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.suffix.lower() == ".parquet":
        pieces = _parquet_pieces(path)
    else:
        pieces = _text_pieces(path, names, separator, quoted, encoding)
    empty = True
    try:
        for piece in pieces:
            empty = False
            yield piece
    except UnicodeError as error:
        advice = "Save it as UTF-8, or name its encoding with --set encoding=NAME."
        raise InputError(f"{path} is not {encoding.removesuffix('-sig')} text. {advice}") from error
    except (csv.Error, ArrowException, OSError, EOFError, LookupError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    if empty:
        raise InputError(f"{path} has no rows.")


def _parquet_pieces(path: Path) -> Iterator[pd.DataFrame]:
    file, first = parquet.ParquetFile(path), 1
    for batch in file.iter_batches(_CELLS_PER_PIECE // len(file.schema_arrow)):
        piece = batch.to_pandas(integer_object_nulls=True)
        piece = piece.reset_index(drop=piece.index.name is None).astype(str).fillna("")
        yield piece.set_axis(range(first, first + len(piece)))
        first += len(piece)


def _text_pieces(
    path: Path, names: Sequence[str] | None, separator: str | None, quoted: bool, encoding: str
) -> Iterator[pd.DataFrame]:
    def records(lines: Iterator[str], mark: str) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(lines, delimiter=mark, quotechar='"' if quoted else None)
        return ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))

    def usual_width(mark: str) -> tuple[bool, int, int]:
        widths = Counter(len(cells) for _, cells in records(iter(sample), mark))
        width, lines = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
        return width == len(names) if names else width > 1, lines, width

    with open_text(path, encoding) as file:
        sample = list(islice(file, _LINES_SAMPLED))
        separator = separator or max(SEPARATORS, key=usual_width)
        file.seek(0)
        rows = records(file, separator)
        header = list(names or (name.strip() for name in next(rows, (0, []))[1]))
        if repeated := [name for name, count in Counter(header).items() if count > 1]:
            raise InputError(f"{path} has more than one column named {repeated[0]!r}.")
        while piece := dict(islice(rows, _CELLS_PER_PIECE // max(1, len(header)))):
            for line, cells in piece.items():
                if len(cells) != len(header):
                    found = f"{len(cells)} fields where {len(header)} are expected"
                    raise InputError(f"{path}, line {line}: {found}.")
            yield pd.DataFrame(piece.values(), index=list(piece), columns=header, dtype=str)
