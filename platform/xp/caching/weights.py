"""Where a stored model's large arrays lie, so that the cache need not hold them again."""

import json
import struct
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from xp.core.fingerprints import in_project

SMALLEST = 1 << 16  # bytes


class Place(NamedTuple):
    file: str
    offset: int
    size: int
    checksum: str

    def read(self) -> bytearray:
        content = bytearray(self.size)
        with Path(self.file).open("rb") as file:
            file.seek(self.offset)
            file.readinto(content)
        if checksum_of(content) != self.checksum:
            raise OSError(f"{self.file} has changed.")
        return content


def checksum_of(content: Any) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def is_large_tensor(tensor: Any) -> bool:
    """Whether it is large, and its bytes, type and shape are all there is to it."""
    is_dense = tensor.device.type == "cpu" and str(tensor.layout) == "torch.strided"
    is_plain = not (
        tensor.requires_grad or tensor.is_quantized or tensor.is_complex() or vars(tensor)
    )
    return bool(is_dense and is_plain and tensor.is_contiguous() and tensor.nbytes >= SMALLEST)


def bytes_of(tensor: Any) -> Any:
    """A contiguous CPU tensor's memory, as an array."""
    import torch

    return tensor.reshape(-1).view(torch.uint8).numpy()


def places_in(model: Path) -> dict[str, Place]:
    """By checksum, which is in the name of each large array of a model's safetensors files."""
    places = {}
    for path in model.glob("*.safetensors"):
        with path.open("rb") as file:
            (length,) = struct.unpack("<Q", file.read(8))
            header = json.loads(file.read(length))
        name = in_project(path)
        for label, about in header.items():
            start, stop = about.get("data_offsets", (0, 0))
            if stop - start >= SMALLEST:
                checksum = label.partition(" ")[0]
                places[checksum] = Place(name, 8 + length + start, stop - start, checksum)
    return places
