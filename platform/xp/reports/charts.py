"""The geometry of a report's charts. Templates draw them, so the browser sets all their text."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

_TICKS = 5


@dataclass(frozen=True)
class Scale:
    """Takes a value to a percentage of an axis that starts and ends on round numbers."""

    ticks: list[float]

    @classmethod
    def of(cls, *groups: Iterable[float]) -> "Scale":
        values = np.array([value for group in groups for value in group], dtype=np.float64)
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
        rough = (high - low or abs(high) or 1.0) / _TICKS
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough * 0.999)
        first = math.floor(low / step + 1e-9)
        last = max(first + 1, math.ceil(high / step - 1e-9))
        return cls([float(f"{number * step:.12g}") for number in range(first, last + 1)])

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(100 * float(np.clip(np.nan_to_num(share), 0, 1)), 2)
