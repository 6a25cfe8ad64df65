"""Fits the label-free feature sets of a run once, on all its rows, for every fold to share."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from xp.caching.cache import Cache, Step
from xp.caching.digests import digest
from xp.core import Report, progress
from xp.core.data import without_labels
from xp.core.seeding import seed_globals
from xp.features import blocks
from xp.features.kinds import LabelFree
from xp.features.seeding import seeded
from xp.results.predictor import FittedFeatures
from xp.runner.fold_job import FittedOnce
from xp.runner.questions import question_block
from xp.runner.workbench import Workbench
from xp.usercode import sources


class LabelFreeSets:
    """Under folds by time it takes none, as later rows would then describe earlier ones."""

    def __init__(
        self, templates: dict[str, Any], keys: dict[str, str], bench: Workbench, report: Report
    ) -> None:
        self._bench, self._keys, self._report = bench, keys, report
        self._templates = {
            name: each
            for name, each in templates.items()
            if isinstance(each, LabelFree) and not bench.splits[0].forward
        }
        self.fitted: dict[str, FittedFeatures] = {}
        self.blocks: dict[str, Any] = {}  # of all the training rows
        if bench.workers.shares_memory:
            self._fit_lanes()
        self.shared = {name: self._share(name) for name in self._templates}

    def _fit_lanes(self) -> None:
        """Side by side, so that `_share` finds them in the cache."""
        lanes, bench = defaultdict[str, list[str]](list), self._bench
        for name, template in self._templates.items():
            if template.lane and not bench.cache.get(self._key(name)):
                lanes[template.lane].append(name)
        jobs = [
            _Lane(
                f"features, {lane}",
                [self._templates[name] for name in names],
                [partial(self._step, name) for name in names],
            )
            for lane, names in lanes.items()
        ]
        for step in bench.workers.run(jobs, bench.cache) if jobs else ():
            self._report.computed += step.report.computed

    def _share(self, name: str) -> FittedOnce:
        with progress.bar(f"features.{name}"):
            step = self._step(name, self._report)
        transformer, block = step.value
        with self._bench.context(report=self._report, seed=self._seed(name)):
            if _is_made_again(transformer):
                block = blocks.transform(name, transformer, self._rows())
            question_block(name, transformer, block, "training")
        self.fitted[name], self.blocks[name] = FittedFeatures(transformer, step.stamp), block
        return FittedOnce(self._bench.workers.share(step.stamp, (transformer, block)), step.stamp)

    def _step(self, name: str, report: Report) -> Step[Any]:
        seed = self._seed(name)
        fit = partial(self._fit, name, seeded(self._templates[name], seed), seed)
        with self._bench.context(report=report, seed=seed):
            return self._bench.cache.remember(self._key(name), f"features.{name}", fit)

    def _fit(self, name: str, transformer: Any, seed: int) -> tuple[Any, Any]:
        rows, test = self._rows(), self._bench.data.test
        seed_globals(seed)
        others = [self._bench.unlabelled(test.rows)] if test else []
        transformer.fit(pd.concat([rows, *others]) if others else blocks.own(rows))
        if _is_made_again(transformer):
            return transformer, None
        return transformer, blocks.transform(name, transformer, rows)

    def _rows(self) -> pd.DataFrame:
        """The training rows, with no label in any that a fold scores."""
        is_scored = np.bincount(self._bench.scored, minlength=len(self._bench.y)) > 0
        return without_labels(self._bench.data.rows, self._bench.label_columns, is_scored)

    def _seed(self, name: str) -> int:
        return self._bench.options.seed if self._templates[name].uses_seed else 0

    def _key(self, name: str) -> str:
        bench = self._bench
        scored = bench.label_columns and bench.scored
        return digest(bench.rows_key, bench.test_key, self._keys[name], self._seed(name), scored)


@dataclass(frozen=True)
class _Lane:
    """A job that fits some feature sets into the cache, one after another."""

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


def _is_made_again(transformer: Any) -> bool:
    """A user's block is always made within its step, where the files that it reads are seen."""
    return bool(transformer.is_instant) and sources.is_built_in(type(transformer).__module__)
