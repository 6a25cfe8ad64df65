"""Cross-validates one model: plans the fold jobs, skips the cached ones, gathers predictions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from xp.caching.cache import Step
from xp.caching.digests import digest
from xp.config.recipe import Recipe
from xp.core import Array, Report, progress, take, using
from xp.core.seeding import seed_globals
from xp.features import blocks
from xp.features.kinds import LabelFree
from xp.results.outcome import Outcome
from xp.results.predictor import FittedFeatures, FoldEnsemble, FoldModel, Predictor
from xp.runner.fold_job import FittedOnce, FoldFit, FoldJob, Unfitted, seeded
from xp.runner.workbench import Workbench
from xp.tasks.summaries import Member, mix


@dataclass(frozen=True, order=True)
class FoldIndex:
    """Which fit of a run this is. Seeds count from the run's own."""

    repeat: int
    fold: int
    seed: int


@dataclass(frozen=True)
class FinishedFold:
    name: str
    score: float
    step: Step[FoldFit]


class Validation:
    def __init__(self, recipe: Recipe, bench: Workbench) -> None:
        self.recipe, self.bench, self.report = recipe, bench, Report()
        self.target, self.options = bench.task.target_, bench.options
        # Every digest is taken before anything is fitted, as fitting may fill the code's globals.
        processes = bench.workers.processes_for(recipe.model)
        self.model_key = digest(
            bench.task_key, recipe.model, self.target, processes, self.options.budget
        )
        keys = {name: digest(each) for name, each in recipe.active_features.items()}
        self.fitted_once: dict[str, FittedFeatures] = {}
        self.features = {name: self._plan(name, key) for name, key in keys.items()}
        self.jobs = {
            FoldIndex(repeat, fold, seed): self.job(
                self._name(repeat, fold, seed), split.training(fold), split.held_out(fold), seed
            )
            for repeat, split in enumerate(bench.splits)
            for fold, seed in product(split.numbers, range(self.options.seeds))
        }
        self.steps: dict[str, Step[FoldFit]] = {}

    def job(self, name: str, training: Array, held_out: Array, seed: int) -> FoldJob:
        bench, data = self.bench, self.bench.data
        given = [take(each, training) for each in (bench.y, data.groups, data.times, data.weights)]
        rows_key = digest(bench.rows_key, training, held_out, given, self.options.seed)
        feature_keys = {name: each.key for name, each in self.features.items()}
        return FoldJob(
            key=digest(rows_key, feature_keys, self.model_key, seed),
            name=name,
            fetch_data=bench.shared_data,
            rows_key=rows_key,
            training=training,
            held_out=held_out,
            features=self.features,
            model=self.recipe.model,
            target=self.target,
            metric=bench.task.metric_.name,
            seed=self.options.seed,
            model_seed=self.options.seed + seed,
        )

    def run(self, jobs: Sequence[FoldJob], *, store: bool = True) -> Iterator[FinishedFold]:
        """Each job as it finishes. It is in the cache before anyone hears of it."""
        bench, by_key = self.bench, {job.key: job for job in jobs}
        for job in jobs:
            if step := bench.cache.get(job.key):
                yield self._finished(job, step)
        for step in bench.workers.run([j for j in jobs if j.key not in self.steps], bench.cache):
            if store:
                bench.cache.put(step)
            yield self._finished(by_key[step.key], step)

    def fold_model(self, job: FoldJob) -> FoldModel:
        fit = self.steps[job.key].value
        fitted = self.fitted_once | fit.features
        return FoldModel({n: fitted[n] for n in self.features if n in fitted}, fit.model)

    def outcome(self) -> Outcome:
        """Call once every job has run."""
        repeats, seeds = range(len(self.bench.splits)), range(self.options.seeds)
        outcome = self._outcome(repeats, seeds)
        folds = FoldEnsemble(self.target, [self.fold_model(job) for job in self.jobs.values()])
        outcome.load_predictor = partial(Predictor, self.bench.task, folds, folds)
        if len(repeats) > 1:
            outcome.repeats = [self._outcome([repeat], seeds) for repeat in repeats]
        if len(seeds) > 1:
            outcome.seed_scores = [self._outcome(repeats, [seed]).score for seed in seeds]
        return outcome

    def _outcome(self, repeats: Sequence[int], seeds: Sequence[int]) -> Outcome:
        bench = self.bench
        by_repeat = [self._out_of_fold(repeat, seeds) for repeat in repeats]
        out_of_fold = by_repeat[0] if len(by_repeat) == 1 else np.mean(by_repeat, axis=0)
        truth, folds = bench.data.truth.take(bench.scored), bench.splits[repeats[0]].assignment
        parts = bench.task, bench.fingerprint, truth, folds[bench.scored], out_of_fold
        return Outcome(self.recipe.name, *parts, report=self.report)

    def _out_of_fold(self, repeat: int, seeds: Sequence[int]) -> Array:
        split = self.bench.splits[repeat]
        rows = np.concatenate([split.held_out(fold) for fold in split.numbers])
        parts = [self.held_out(repeat, fold, seeds) for fold in split.numbers]
        return np.asarray(np.concatenate(parts)[np.argsort(rows)])

    def held_out(self, repeat: int, fold: int, seeds: Sequence[int]) -> Array:
        """One fold's predictions, averaged over seeds."""
        jobs = [self.jobs[FoldIndex(repeat, fold, seed)] for seed in seeds]
        members, ids = [self.member(job) for job in jobs], self.bench.data.rows.index
        if len(members) == 1:
            return members[0].kept
        return mix(self.target, members, lambda each: each.mean(axis=0), ids[jobs[0].held_out])

    def member(self, job: FoldJob) -> Member:
        predictions = self.steps[job.key].value.predictions
        assert predictions is not None
        return Member(predictions, FoldEnsemble(self.target, [self.fold_model(job)]))

    def _finished(self, job: FoldJob, step: Step[FoldFit]) -> FinishedFold:
        self.steps[job.key] = step
        self.report.absorb(replace(step.report, numbers={}, curves={}, files={}))
        predictions, truth = step.value.predictions, self.bench.data.truth.take(job.held_out)
        score = np.nan if predictions is None else self.bench.task.metric_(truth, predictions)
        return FinishedFold(job.name, score, step)

    def _plan(self, name: str, key: str) -> Unfitted | FittedOnce:
        bench, template = self.bench, self.recipe.features[name]
        if not isinstance(template, LabelFree) or bench.splits[0].forward:
            return Unfitted(seeded(template, self.options.seed), key)
        seed = self.options.seed if template.uses_seed else 0
        with (
            progress.bar(f"features.{name}"),
            using(report=self.report, seed=seed, resources=bench.data.resources),
        ):
            key = digest(bench.rows_key, bench.test_key, key, seed)
            fit: Callable[[], Any] = partial(self._fit_once, name, seeded(template, seed), seed)
            step = bench.cache.remember(key, f"features.{name}", fit)
            transformer, block = step.value
            if template.is_instant:
                block = blocks.transform(name, transformer, bench.data.rows)
        self.fitted_once[name] = FittedFeatures(transformer, step.stamp)
        return FittedOnce(bench.workers.share(step.stamp, (transformer, block)), step.stamp)

    def _fit_once(self, name: str, transformer: Any, seed: int) -> tuple[Any, Any]:
        rows, test = self.bench.data.rows, self.bench.data.test
        seed_globals(seed)
        transformer.fit(pd.concat([rows, test.rows]) if test else blocks.own(rows))
        if transformer.is_instant:
            return transformer, None
        return transformer, blocks.transform(name, transformer, rows)

    def _name(self, repeat: int, fold: int, seed: int) -> str:
        of_repeat = f"repeat {repeat} " if self.options.repeats > 1 else ""
        of_seed = f" seed {self.options.seed + seed}" if self.options.seeds > 1 else ""
        return f"{of_repeat}fold {fold}{of_seed}"
