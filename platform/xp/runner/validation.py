"""Cross-validates one model: plans the fold jobs, skips the cached ones, gathers predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from xp.caching.cache import Step
from xp.caching.digests import digest
from xp.config.keys import as_estimator
from xp.config.recipe import Recipe
from xp.core import Array, Report, take
from xp.core.component import clone
from xp.core.folds import NEVER_SCORED
from xp.ensemble.pseudo_labels import PseudoLabels
from xp.features.kinds import Augmentation
from xp.features.raw import Without, takes_every_column
from xp.features.seeding import seeded
from xp.results.outcome import Outcome
from xp.results.predictor import RAW_ROWS, FoldEnsemble, FoldModel, Predictor
from xp.runner.fold_job import FittedOnce, FoldFit, FoldJob, Unfitted
from xp.runner.label_free import LabelFreeSets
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
        self.templates = _feature_sets(recipe, bench)
        keys = {name: digest(each) for name, each in self.templates.items()}
        self.fetch_test = None
        for name, each in self.templates.items():
            if isinstance(each, PseudoLabels) and (test := bench.data.test):
                # Its labels rest on the test rows, the model and the other feature sets.
                keys[name] = digest(keys, bench.test_key, self.model_key)
                self.fetch_test = bench.workers.share(keys[name], bench.unlabelled(test.rows))
        self.label_free = LabelFreeSets(self.templates, keys, bench, self.report)
        self.features: dict[str, Unfitted | FittedOnce] = {
            name: self.label_free.shared.get(name)
            or Unfitted(seeded(each, self.options.seed), keys[name])
            for name, each in self.templates.items()
        }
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
        fitted = self.label_free.fitted | fit.features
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
        self.report.absorb(step.report.without_results())
        predictions, truth = step.value.predictions, self.bench.data.truth.take(job.held_out)
        score = np.nan if predictions is None else self.bench.task.metric_(truth, predictions)
        return FinishedFold(job.name, score, step)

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
