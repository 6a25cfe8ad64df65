"""One value in one checksummed file, whose arrays are mapped from disk when it is read.

Layout: the checksum of the rest, the number and sizes of the parts, then each part on a
64-byte boundary. The first part is a pickle and the others are its out-of-band buffers.
"""

import mmap
import pickle
import struct
from pathlib import Path
from typing import Any

import cloudpickle
import xxhash

from xp.core.files import atomic

_CHECKSUM_BYTES = 16
_ALIGNMENT = 64
_SMALLEST_MAPPED = 1 << 22


class Damaged(Exception):
    pass


def write(path: Path, value: Any) -> None:
    buffers: list[pickle.PickleBuffer] = []
    pickled = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    parts = [memoryview(pickled), *(buffer.raw() for buffer in buffers)]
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


def read(path: Path) -> Any:
    with path.open("rb") as file:
        expected, checksum = file.read(_CHECKSUM_BYTES), xxhash.xxh3_128()
        while chunk := file.read(1 << 20):
            checksum.update(chunk)
        if checksum.digest() != expected:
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
    return pickle.loads(parts[0], buffers=parts[1:])
