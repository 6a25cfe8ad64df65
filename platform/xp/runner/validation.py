"""Cross-validates one model: plans the fold jobs, skips the cached ones, gathers predictions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from xp.caching.cache import Step
from xp.caching.digests import digest
from xp.config.keys import as_estimator
from xp.config.recipe import Recipe
from xp.core import Array, Report, progress, take
from xp.core.component import clone
from xp.core.data import without_labels
from xp.core.folds import NEVER_SCORED
from xp.core.seeding import seed_globals
from xp.ensemble.pseudo_labels import PseudoLabels
from xp.features import blocks
from xp.features.kinds import Augmentation, LabelFree
from xp.features.raw import Without, takes_every_column
from xp.features.seeding import seeded
from xp.results.outcome import Outcome
from xp.results.predictor import RAW_ROWS, FittedFeatures, FoldEnsemble, FoldModel, Predictor
from xp.runner.feature_job import FeatureJob
from xp.runner.fold_job import FittedOnce, FoldFit, FoldJob, Unfitted
from xp.runner.questions import question_block
from xp.runner.workbench import Workbench
from xp.tasks.summaries import Member, mix
from xp.usercode import sources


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
        self.templates = _feature_sets(recipe, bench)
        keys = {name: digest(each) for name, each in self.templates.items()}
        self.fetch_test = None
        for name, each in self.templates.items():
            if isinstance(each, PseudoLabels) and (test := bench.data.test):
                # Its labels rest on the test rows, the model and the other feature sets.
                keys[name] = digest(keys, bench.test_key, self.model_key)
                self.fetch_test = bench.workers.share(keys[name], bench.unlabelled(test.rows))
        self.fitted_once: dict[str, FittedFeatures] = {}
        self.blocks: dict[str, Any] = {}  # theirs, of all the training rows
        self._fit_lanes(keys)
        self.features = {name: self._plan(name, key) for name, key in keys.items()}
        split = bench.splits[0]
        self._most_trained_on = len(split.training(split.numbers[-1])) if split.forward else 0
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
            scheme=bench.scheme,
            label_columns=bench.label_columns,
            fetch_test=self.fetch_test,
            is_early=len(training) < self._most_trained_on,
        )

    @cached_property
    def refits(self) -> list[FoldJob]:
        """The fits on all rows, where the test rows are predicted by those."""
        wanted, everything = self.options.refit, np.arange(len(self.bench.y))
        if not (self.bench.splits[0].withholds_rows if wanted is None else wanted):
            return []
        return [self.job("refit", everything, everything[:0], n) for n in range(self.options.seeds)]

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
        """Averages a row over the repeats that score it. The first of them names its fold."""
        bench, total, numbered = self.bench, None, 0
        counts, folds = np.zeros(len(bench.y), np.int32), np.full(len(bench.y), NEVER_SCORED)
        for repeat in repeats:
            assignment = bench.splits[repeat].assignment
            is_first = (assignment != NEVER_SCORED) & (counts == 0)
            folds[is_first] = numbered + assignment[is_first]
            counts += assignment != NEVER_SCORED
            numbered = folds.max() + 1
        scored = np.flatnonzero(counts)
        for repeat in repeats:
            for fold in (split := bench.splits[repeat]).numbers:
                part = self.held_out(repeat, fold, seeds)
                total = (
                    np.zeros((len(scored), *part.shape[1:]), part.dtype) if total is None else total
                )
                total[np.searchsorted(scored, split.held_out(fold))] += part
        assert total is not None
        out_of_fold = total / counts[scored, None] if len(repeats) > 1 else total
        parts = bench.task, bench.fingerprint, bench.data.truth.take(scored), folds[scored]
        outcome = Outcome(self.recipe.name, *parts, out_of_fold, report=self.report)
        outcome.scheme, outcome.forward = bench.plan.account, bench.splits[0].forward
        return outcome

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
        bench, template = self.bench, self.templates[name]
        if not self._is_fitted_once(name):
            return Unfitted(seeded(template, self.options.seed), key)
        with progress.bar(f"features.{name}"):
            step = self._fitted(name, key, self.report)
        transformer, block = step.value
        with bench.context(report=self.report, seed=self._seed_of(name)):
            if _is_made_again(template):
                block = blocks.transform(name, transformer, self._label_free_rows())
            question_block(name, transformer, block, "training")
        self.fitted_once[name], self.blocks[name] = FittedFeatures(transformer, step.stamp), block
        return FittedOnce(bench.workers.share(step.stamp, (transformer, block)), step.stamp)

    def _fit_lanes(self, keys: dict[str, str]) -> None:
        """Side by side, so that `_plan` finds them in the cache."""
        lanes, bench = defaultdict[str, list[str]](list), self.bench
        for name, template in self.templates.items() if bench.workers.shares_memory else ():
            has_lane = self._is_fitted_once(name) and template.lane
            if has_lane and not bench.cache.get(self._key_of_once(name, keys[name])):
                lanes[template.lane].append(name)
        jobs = [
            FeatureJob(
                f"features, {lane}",
                [self.templates[name] for name in names],
                [partial(self._fitted, name, keys[name]) for name in names],
            )
            for lane, names in lanes.items()
        ]
        for step in bench.workers.run(jobs, bench.cache) if jobs else ():
            self.report.computed += step.report.computed

    def _is_fitted_once(self, name: str) -> bool:
        return isinstance(self.templates[name], LabelFree) and not self.bench.splits[0].forward

    def _seed_of(self, name: str) -> int:
        return self.options.seed if self.templates[name].uses_seed else 0

    def _key_of_once(self, name: str, key: str) -> str:
        bench = self.bench
        scored = bench.label_columns and bench.scored
        return digest(bench.rows_key, bench.test_key, key, self._seed_of(name), scored)

    def _fitted(self, name: str, key: str, report: Report) -> Step[Any]:
        seed = self._seed_of(name)
        fit = partial(self._fit_once, name, seeded(self.templates[name], seed), seed)
        with self.bench.context(report=report, seed=seed):
            return self.bench.cache.remember(self._key_of_once(name, key), f"features.{name}", fit)

    def _fit_once(self, name: str, transformer: Any, seed: int) -> tuple[Any, Any]:
        rows, test = self._label_free_rows(), self.bench.data.test
        seed_globals(seed)
        others = [self.bench.unlabelled(test.rows)] if test else []
        transformer.fit(pd.concat([rows, *others]) if others else blocks.own(rows))
        if _is_made_again(transformer):
            return transformer, None
        return transformer, blocks.transform(name, transformer, rows)

    def _label_free_rows(self) -> pd.DataFrame:
        """The training rows, with no label in any that a fold scores."""
        is_scored = np.bincount(self.bench.scored, minlength=len(self.bench.y)) > 0
        return without_labels(self.bench.data.rows, self.bench.label_columns, is_scored)

    def _name(self, repeat: int, fold: int, seed: int) -> str:
        of_repeat = f"repeat {repeat} " if len(self.bench.splits) > 1 else ""
        of_seed = f" seed {self.options.seed + seed}" if self.options.seeds > 1 else ""
        return f"{of_repeat}fold {fold}{of_seed}"


def _feature_sets(recipe: Recipe, bench: Workbench) -> dict[str, Any]:
    """Those that are on. A model of the rows themselves gets them without the unlearnt columns."""
    features = {
        name: clone(each).set_params(model=as_estimator(each.model))
        if isinstance(each, PseudoLabels)
        else each
        for name, each in recipe.active_features.items()
    }
    gets_rows = all(isinstance(each, Augmentation) for each in features.values())
    if gets_rows and bench.scheme.unlearnt and takes_every_column(recipe.model):
        features[RAW_ROWS] = Without(bench.scheme.unlearnt)
    return features


def _is_made_again(transformer: Any) -> bool:
    """A user's block is always made within its step, where the files that it reads are seen."""
    return bool(transformer.is_instant) and sources.is_built_in(type(transformer).__module__)
