"""One value in one checksummed file, whose arrays are mapped from disk when it is read.

Layout: the checksum of the rest, the number and sizes of the parts, then each part on a
64-byte boundary. The first part lists the parts that lie in a stored model instead, the second is
a pickle, and the others are its out-of-band buffers.
"""

import io
import json
import mmap
import pickle
import struct
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xxhash

from xp.caching import weights
from xp.core import passwords
from xp.core.files import atomic
from xp.core.fingerprints import hashed
from xp.usercode.portable import CodePickler, ResultUnpickler

_CHECKSUM_BYTES = 16
_ALIGNMENT = 64
_SMALLEST_MAPPED = 1 << 22


class Damaged(Exception):
    pass


def write(path: Path, value: Any, *, masking: bool = False) -> None:
    buffers: list[pickle.PickleBuffer] = []
    pickler = _MaskingPickler if masking and passwords.known else _EntryPickler
    pickler(pickled := io.BytesIO(), protocol=5, buffer_callback=buffers.append).dump(value)
    _write_parts(path, [b"{}", pickled.getbuffer(), *(buffer.raw() for buffer in buffers)])


def read(path: Path) -> Any:
    parts: list[Any] = _read_parts(path)
    for number, place in json.loads(bytes(parts[0])).items():
        parts[int(number)] = weights.Place(*place).read()
    return _EntryUnpickler(io.BytesIO(parts[1]), buffers=parts[2:]).load()


def point_at(path: Path, places: Mapping[str, weights.Place]) -> None:
    """Replace each buffer that one of these places holds with a note of the place."""
    parts: list[Any] = _read_parts(path)
    before, sizes = json.loads(bytes(parts[0])), {place.size for place in places.values()}
    checksums = {n: weights.Place(*place).checksum for n, place in before.items()}
    for number, part in enumerate(parts[2:], start=2):
        if len(part) in sizes:
            checksums[str(number)] = weights.checksum_of(part)
    if moved := {number: places[each] for number, each in checksums.items() if each in places}:
        kept = [b"" if str(number) in moved else part for number, part in enumerate(parts)]
        _write_parts(path, [json.dumps(before | moved).encode(), *kept[1:]])


class _EntryPickler(CodePickler):
    def reducer_override(self, value: Any) -> Any:
        """torch would copy a tensor into the pickle itself."""
        torch: Any = sys.modules.get("torch")
        if type(value) is getattr(torch, "Tensor", None) and weights.is_large_tensor(value):
            return _tensor_from, (weights.bytes_of(value), value.dtype, tuple(value.shape))
        return super().reducer_override(value)


class _MaskingPickler(_EntryPickler):
    def persistent_id(self, value: Any) -> bytes | None:
        hidden = passwords.hide(value) if type(value) is str else None
        return hidden.encode() if hidden else None


class _EntryUnpickler(ResultUnpickler):
    def persistent_load(self, hidden: bytes) -> str:
        return passwords.reveal(hidden.decode())


def _tensor_from(content: Any, dtype: Any, shape: tuple[int, ...]) -> Any:
    import torch

    return torch.from_numpy(content).view(dtype).reshape(shape).clone()  # aligned, and resizable


def _write_parts(path: Path, parts: list[Any]) -> None:
    header = struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts))
    checksum = xxhash.xxh3_128(header)
    with atomic(path) as temporary, temporary.open("wb") as file:
        file.write(bytes(_CHECKSUM_BYTES) + header)
        for part in parts:
            for piece in (bytes(-file.tell() % _ALIGNMENT), part):
                checksum.update(piece)
                file.write(piece)
        file.seek(0)
        file.write(checksum.digest())


def _read_parts(path: Path) -> list[memoryview]:
    with path.open("rb") as file:
        expected = file.read(_CHECKSUM_BYTES)
        if hashed(file).digest() != expected:
            raise Damaged(path)
        if file.tell() >= _SMALLEST_MAPPED:
            content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        else:  # each mapping holds a file descriptor, so small entries are simply read
            file.seek(0)
            content = memoryview(bytearray(file.read()))
    (count,) = struct.unpack_from("<Q", content, _CHECKSUM_BYTES)
    offset, parts = _CHECKSUM_BYTES + 8 * (count + 1), []
    for size in struct.unpack_from(f"<{count}Q", content, _CHECKSUM_BYTES + 8):
        offset += -offset % _ALIGNMENT
        parts.append(content[offset : offset + size])
        offset += size
    return parts
