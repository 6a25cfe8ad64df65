"""Formats whose cells have types: Parquet, JSON lines and Excel."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from csv import QUOTE_ALL
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from xp.core import InputError, current, limits
from xp.io.cells import to_text
from xp.io.dialect import is_blank
from xp.io.paths import open_bytes, open_text

INDEX = "(index)"  # the column for a frame's index that has no name

_CELLS_PER_PIECE = 2_000_000
_LINES_AT_ONCE = 20_000


def parquet_pieces(path: Path) -> Iterator[pd.DataFrame]:
    """A stored index comes back as the first columns, unless it only numbers the rows."""
    is_plain, start = path.suffix.lower() == ".parquet", 0
    with (
        nullcontext(path) if is_plain else open_bytes(path) as source,
        parquet.ParquetFile(source, pre_buffer=False, buffer_size=1 << 16) as file,
    ):
        limits.check(width := len(file.schema_arrow), limits.COLUMNS, "columns", path)
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        for batch in file.iter_batches(_CELLS_PER_PIECE // max(1, width), use_threads=False):
            batch.validate(full=True)  # the reader does not check that text is UTF-8
            table = pa.Table.from_batches([batch])
            while any(map(pa.types.is_struct, table.schema.types)):
                table = table.flatten()
            piece = table.to_pandas(integer_object_nulls=True, ignore_metadata=True)
            _check_names(list(piece), path)
            for stored in reversed(index):
                name, values = _index_column(stored, piece, start, file.metadata.num_rows)
                if name is not None and name not in piece:
                    piece.insert(0, name, values)
            yield piece.set_axis(range(start + 1, start + 1 + len(piece)))
            start += len(piece)


def _index_column(stored: Any, piece: pd.DataFrame, start: int, rows: int) -> tuple[Any, Any]:
    if isinstance(stored, dict):  # a range, which a later edit of the file may have outdated
        whole = range(stored["start"], stored["stop"], stored["step"])
        is_column = stored["name"] is not None and len(whole) == rows
        return str(stored["name"]) if is_column else None, whole[start : start + len(piece)]
    if stored not in piece:
        return None, None
    values = piece.pop(stored)
    if not stored.startswith("__index_level_"):
        return stored, values
    return None if values.dtype.kind in "iu" else INDEX, values


def _check_names(names: list[str], path: Path) -> None:
    if (index := pd.Index(names)).has_duplicates:
        raise InputError(f"{path} has more than one column named {index[index.duplicated()][0]!r}.")


def json_pieces(path: Path, encoding: str) -> Iterator[pd.DataFrame]:
    """One piece, since any line may bring a new column."""
    parts = []
    with open_text(path, encoding) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if not is_blank(line))
        while rows := {n: _object(line, n, path) for n, line in islice(lines, _LINES_AT_ONCE)}:
            part = pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)
            limits.check(part.shape[1], limits.COLUMNS, "columns", path)
            parts.append(pd.DataFrame({name: to_text(part[name]) for name in part}, part.index))
    if parts:
        yield pd.concat(parts).fillna("")


def _object(line: str, number: int, path: Path) -> dict[str, Any]:
    try:
        return dict(_flat(json.loads(line)))
    except (ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{path}, line {number} is not one JSON object.") from error


def _flat(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        is_nested = isinstance(value, dict)
        yield from _flat(value, f"{prefix}{name}.") if is_nested else [(prefix + name, value)]


def sheet_as_csv(path: Path) -> str:
    """The first sheet of a workbook that has several columns, with every cell in quotes."""
    try:
        with open_bytes(path) as file:
            options = {"header": None, "dtype": object, "na_filter": False, "engine": "calamine"}
            sheets = pd.read_excel(BytesIO(file.read()), sheet_name=None, **options)
        name = max(sheets, key=lambda name: min(sheets[name].shape) > 1)
    except Exception as error:  # the library has no base class for a damaged workbook
        raise InputError(f"Cannot read {path}: {error}") from error
    if len(sheets) > 1:
        current().report.note(f"{path.name}: read only the sheet {name!r}.")
    text = sheets[name].to_csv(header=False, index=False, quoting=QUOTE_ALL, lineterminator="\n")
    return str(text)
