"""Search spaces: for each dotted key, a range or a list of choices."""

from dataclasses import dataclass


@dataclass(frozen=True)
class IntRange:
    low: int
    high: int
    log: bool = False


@dataclass(frozen=True)
class FloatRange:
    low: float
    high: float
    log: bool = False
