"""Sizes far beyond real use, at which input is refused before it can exhaust the machine."""

from xp.core.errors import InputError

COLUMNS = 50_000
LINE_LENGTH = 16_000_000  # characters, also of a cell that spans lines
CLASSES = 5_000
TARGET_COLUMNS = 1_000
PICTURE_BYTES, PIXELS = 100_000_000, 100_000_000  # of one picture
CONFIG_LENGTH = 1_000_000  # characters, also once YAML's aliases are written out
CONFIG_NESTING = 32


def check(size: int, limit: int, what: str, where: object, advice: str = "") -> None:
    if size > limit:
        raise InputError(f"{where} has more than {limit:,} {what}, the limit. {advice}".strip())
