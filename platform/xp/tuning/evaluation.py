"""Cross-validates one trial through the runner, one fold at a time."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from xp.caching.cache import Step
from xp.config.recipe import Recipe
from xp.results.outcome import Outcome
from xp.runner.auditions import chosen_members
from xp.runner.blending import blend_members
from xp.runner.fold_job import FoldJob
from xp.runner.head_start import HeadStart
from xp.runner.validation import FinishedFold, Validation
from xp.runner.workbench import Workbench
from xp.tuning.pruning import CurvePruner, Pruned, expected_score, may_help_a_blend
from xp.tuning.trial import Trial
from xp.usercode.inputs import states


class Evaluator:
    def __init__(self, bench: Workbench, for_blend: bool) -> None:
        self.bench, self.metric, self.for_blend = bench, bench.task.metric_, for_blend
        truth = bench.data.truth.take(bench.scored)
        self.by_id = truth.ids.argsort()  # the order in which trials keep their predictions
        self.truth = truth.take(self.by_id)
        self.slot_of_row = np.zeros(len(bench.y), dtype=np.int64)
        self.slot_of_row[bench.scored[self.by_id]] = np.arange(len(truth))
        self.inputs: dict[str, str] = {}  # the files and variables that trials have read
        self._planning = threading.Lock()  # so that trials side by side fit shared features once

    def evaluate(self, trial: Trial, recipe: Recipe, leaders: list[Trial]) -> list[Step[Any]]:
        """Fill in the trial. Gives its fitted folds, which only a winner or a blend needs."""
        steps: list[Step[Any]] = []
        trial.predictions = np.full((len(self.truth), len(self.bench.task.target_.columns)), np.nan)
        try:
            outcome = self._outcome(recipe, trial, leaders, steps)
        except Pruned:
            trial.state = "pruned"
            return []
        trial.state, trial.score = "complete", outcome.score
        trial.predictions = outcome.decided[self.by_id]
        return [step for step in steps if step.report.computed]

    def _outcome(
        self, recipe: Recipe, trial: Trial, leaders: list[Trial], steps: list[Step[Any]]
    ) -> Outcome:
        if recipe.members:  # a member's folds say little about the blend, so none is pruned
            members = chosen_members(recipe, self.bench, self.bench.deadline, HeadStart())
            outcomes = [self._outcome(each, trial, [], steps) for each in members]
            return blend_members(recipe, self.bench, outcomes)
        with self._planning:
            validation = Validation(recipe, self.bench)
        # Were every trial first judged on one fold, a leader's luck there would block them all.
        folds = self.bench.splits[0].numbers
        first = folds[trial.number % len(folds)]
        *_, last = places = sorted(validation.jobs, key=lambda at: (at.repeat, at.fold < first, at))
        jobs = [_paced(validation.jobs[place], leaders) for place in places]
        for place, job, finished in zip(
            places, jobs, self._in_order(validation, jobs), strict=True
        ):
            steps.append(finished.step)
            self.inputs.update(states.without_libraries(validation.report.reads))
            curves = finished.step.report.curves
            if losses := curves.get("inner_loss") or curves.get("train_loss"):
                trial.curves[job.name] = list(losses.values())
            is_whole_fold = place.repeat == 0 and place.seed == last.seed
            if leaders and is_whole_fold and place.fold != last.fold:
                self._judge(trial, validation, place.fold, leaders)
        return validation.outcome()

    def _in_order(self, validation: Validation, jobs: list[FoldJob]) -> Iterator[FinishedFold]:
        """Idle cores fit the next folds early. A trial is judged as if they had not."""
        workers = self.bench.workers
        size = workers.count // workers.trials_at_once
        for start in range(0, len(jobs), size):
            some = jobs[start : start + size]
            finished = {each.step.key: each for each in validation.run(some, store=False)}
            yield from (finished[job.key] for job in some)

    def _judge(self, trial: Trial, validation: Validation, fold: int, leaders: list[Trial]) -> None:
        assert trial.predictions is not None
        rows = self.slot_of_row[self.bench.splits[0].held_out(fold)]
        predictions = validation.held_out(0, fold, range(self.bench.options.seeds))
        decision = self.bench.task.target_.decision(self.truth.take(rows), predictions, self.metric)
        trial.predictions[rows] = decision(predictions) if decision else predictions
        if len(self.bench.splits) == 1:  # the leaders' mean of several repeats is no fair rival
            judged = self.metric, self.truth, trial.predictions, leaders
            expected, is_promising = expected_score(*judged)
            is_promising = is_promising or (self.for_blend and may_help_a_blend(*judged))
            if not is_promising:
                trial.score = expected
                raise Pruned


def _paced(job: FoldJob, leaders: list[Trial]) -> FoldJob:
    curves = [each.curves[job.name] for each in leaders if job.name in each.curves]
    return replace(job, on_epoch=CurvePruner(curves))
