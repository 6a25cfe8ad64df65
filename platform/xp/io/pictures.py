"""A picture as a table's cell: its bytes, checked and no larger than any model needs."""

import base64
import io
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import xxhash
from PIL import Image, ImageOps

from xp.core import Array, InputError, limits

SUFFIXES = frozenset({".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})

_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP")
_LONGEST_SIDE_KEPT = 640
_BLANK = (128, 128, 128)


@dataclass(frozen=True)
class Picture:
    """Without content, it stands for an empty cell and is grey."""

    content: bytes = field(default=b"", repr=False)
    width: int = 0  # as it came
    height: int = 0

    @classmethod
    def of(cls, content: bytes, source: object) -> Self:
        limits.check(len(content), limits.PICTURE_BYTES, "bytes", source)
        try:
            with warnings.catch_warnings(action="ignore"):
                image = Image.open(io.BytesIO(content), formats=_FORMATS)
                limits.check(image.width * image.height, limits.PIXELS, "pixels", source)
                if max(size := image.size) <= _LONGEST_SIDE_KEPT:
                    image.load()
                    return cls(content, *size)
                image.draft("RGB", (_LONGEST_SIDE_KEPT,) * 2)
                (small := _upright_rgb(image)).thumbnail((_LONGEST_SIDE_KEPT,) * 2)
        except Image.DecompressionBombError:
            limits.check(limits.PIXELS + 1, limits.PIXELS, "pixels", source)
        except (OSError, SyntaxError, ValueError, EOFError) as error:
            cause = "it is no known kind" if "cannot identify" in str(error) else error
            raise InputError(f"{source} cannot be read as a picture: {cause}.") from error
        small.save(smaller := io.BytesIO(), "JPEG", quality=95)
        # The size is the smaller one's, so that a picture which is sent again reads the same.
        return cls(smaller.getvalue(), *small.size)

    @classmethod
    def of_request(cls, cell: Any, source: object) -> Self:
        """From bytes or their base64. A path is never opened: a server would show its files."""
        if isinstance(cell, bytes | bytearray):
            return cls.of(bytes(cell), source)
        if not isinstance(cell, str) or not cell:
            if cell is None or cell == "" or cell != cell:
                return cls()
            raise InputError(f"{source} must be a picture's bytes, or those in base64.")
        try:
            text = cell.partition("base64,")[2] if cell.startswith("data:") else cell
            return cls.of(base64.b64decode("".join(text.split()), validate=True), source)
        except ValueError as error:
            problem = f"{source} must be a picture's bytes, or those in base64, never a path."
            raise InputError(problem) from error

    @cached_property
    def key(self) -> int:
        return xxhash.xxh3_64_intdigest(self.content)

    def __str__(self) -> str:
        return f"picture-{self.key:016x}"

    def as_base64(self) -> str:
        return base64.b64encode(self.content).decode()

    def image(self) -> Image.Image:
        if not self.content:
            return Image.new("RGB", (8, 8), _BLANK)
        return _upright_rgb(Image.open(io.BytesIO(self.content), formats=_FORMATS))

    def square(self, size: int) -> Array:
        """(size, size, 3) bytes. It keeps its proportions, with its border's colour around it."""
        pixels = np.asarray(image := self.image())
        border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
        scale = size / max(image.size)
        image = image.resize(
            [max(1, round(n * scale)) for n in image.size], Image.Resampling.BICUBIC
        )
        canvas = Image.new("RGB", (size, size), tuple(np.median(border, axis=0).astype(int)))
        canvas.paste(image, ((size - image.width) // 2, (size - image.height) // 2))
        return np.asarray(canvas)


def _upright_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # more than 8 bits, which Pillow would clip to white
        values = np.nan_to_num(np.asarray(image, np.float32))
        values = (values - values.min()) * (255 / (np.ptp(values) or 1))
        image = Image.fromarray(values.astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(
            Image.new("RGBA", image.size, "white"), image.convert("RGBA")
        ).convert("RGB")
    return image.convert("RGB")
