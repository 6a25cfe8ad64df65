"""The hash of data, by which stored runs know that they are comparable.

It is frozen: stores hold its values, so a change here would part old runs from new ones. The
cache's digest subclasses `Hasher`, and may change freely.
"""

import hashlib
import os
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path
from types import FunctionType, MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
import xxhash

_TEXTS_AT_ONCE = 100_000


def fingerprint(*values: Any) -> str:
    return Hasher().add(values).hexdigest()[:16]


def rows_fingerprint(rows: pd.DataFrame, labels: Any = None) -> str:
    """Of rows and their labels, whatever the order of the rows and of the columns."""
    by_id = rows.index.argsort()
    columns = sorted(Hasher().add((column.iloc[by_id],)).hexdigest() for _, column in rows.items())
    return fingerprint(rows.index[by_id], columns, None if labels is None else labels[by_id])


def hashed(stream: BufferedReader, checksum: xxhash.xxh3_128 | None = None) -> xxhash.xxh3_128:
    """The checksum, after the rest of the stream is added to it."""
    checksum = checksum or xxhash.xxh3_128()
    hashlib.file_digest(stream, lambda: checksum)
    return checksum


def file_digest(path: Path) -> str:
    """Of a file's bytes, or of everything in a folder."""
    checksum = xxhash.xxh3_128()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            checksum.update(os.fsencode(file.relative_to(path)))
            with file.open("rb") as stream:
                hashed(stream, checksum)
    return checksum.hexdigest()


class Hasher:
    def __init__(self) -> None:
        self.hash = xxhash.xxh3_128()
        self.open: set[int] = set()  # values being added, to end cycles

    def add(self, value: Any) -> xxhash.xxh3_128:
        if value is None or type(value) in (bool, int, float, complex, str):
            self.hash.update(ascii(value).encode() + b";")
        elif isinstance(value, bytes):
            self.hash.update(b"%d:" % len(value) + value)
        elif id(value) not in self.open:
            self.open.add(id(value))
            self.hash.update(b"(")
            for part in self.parts(value):
                self.add(part)
            self.hash.update(b")")
            self.open.remove(id(value))
        return self.hash

    def parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, type | FunctionType):
            yield from (value.__module__, value.__qualname__)
        elif type(value) in (list, tuple):
            yield from value
        elif type(value) in (dict, MappingProxyType):
            yield from value.items()
        elif isinstance(value, set | frozenset):
            yield from sorted(type(self)().add((each,)).hexdigest() for each in value)
        elif isinstance(value, Path):
            yield self.path(value)
        elif isinstance(value, np.ndarray):
            yield from (str(value.dtype), value.shape)
            if value.dtype.hasobject:
                yield value.tolist()
            else:
                self.hash.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif isinstance(value, pd.DataFrame):
            yield from (value.index, *(column for _, column in value.items()))
        elif isinstance(value, pd.Series | pd.Index):
            yield from _column_parts(value)
        else:
            yield from (type(value), *_pickled_state(value))

    def path(self, path: Path) -> str:
        """A file counts by its content. The project's own folder, or a missing file, by name."""
        if path.exists() and not Path.cwd().is_relative_to(path.resolve()):
            return file_digest(path)
        return in_project(path)


def in_project(path: Path) -> str:
    """A path as text, relative where it lies in the project, so that the project can move."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _column_parts(column: Any) -> Iterator[Any]:
    yield from (column.name, str(column.dtype))
    if not isinstance(column.dtype, pd.StringDtype):
        yield column.to_numpy()
        return
    for start in range(0, len(column), _TEXTS_AT_ONCE):
        codes, distinct = pd.factorize(pd.Index(column.array[start : start + _TEXTS_AT_ONCE]))
        yield from (codes, np.asarray(distinct.str.len(), dtype=np.int64))
        yield "".join(distinct.tolist()).encode(errors="surrogatepass")


def _pickled_state(value: Any) -> list[Any]:
    """What pickle would store. Something that cannot be pickled, such as a lock, has none."""
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:
        reduced = (getattr(value, "__name__", None), getattr(value, "__dict__", None))
    parts = [reduced] if isinstance(reduced, str) else reduced
    return [list(part) if isinstance(part, Iterator) else part for part in parts]
