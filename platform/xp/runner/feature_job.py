"""Fits some label-free feature sets into the cache, beside other such jobs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from xp.caching.cache import Cache, Step
from xp.core import Report


@dataclass(frozen=True)
class FeatureJob:
    title: str
    parts: list[Any]  # the feature sets
    fits: list[Callable[[Report], object]]
    model = None

    def run(self, cache: Cache) -> Step[None]:
        report = Report()
        for fit in self.fits:
            fit(report)
        return Step(self.title, None, report)

    def for_rank(self, rank: int) -> Self:
        return self
