"""Runs the trials of a study, several at a time where there are several workers."""

import math
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from xp.caching.cache import Step
from xp.core import progress
from xp.core.errors import DISK_FULL, XpError
from xp.runner.workbench import Workbench
from xp.tracking.runs import ActiveRun
from xp.tuning.evaluation import Evaluator
from xp.tuning.pruning import LEADERS
from xp.tuning.sampling import Sampler
from xp.tuning.space import Point, Space
from xp.tuning.trial import Trial

T = TypeVar("T")


@dataclass(frozen=True)
class _RunningTrial:
    trial: Trial
    run: ActiveRun
    started: float


class Study:
    def __init__(self, space: Space, bench: Workbench, run: ActiveRun, trials: list[Trial]) -> None:
        self.space, self.bench, self.run, self.trials = space, bench, run, trials
        self.evaluator, self.metric = Evaluator(bench), bench.task.metric_
        self.sampler = Sampler(trials, space, self.metric, bench.options.seed)

    def ranking(self) -> list[Trial]:
        """The complete trials, best first. The earlier one wins a tie."""
        complete = [each for each in self.trials if each.state == "complete"]
        return sorted(complete, key=lambda each: -self.metric.sign * (each.score or 0))

    def search(self, count: int | None, seconds: float | None) -> None:
        """Try `count` more points. After `seconds` none is started, but one always is."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        underway: dict[Future[list[Step[Any]]], _RunningTrial] = {}
        before = len(self.trials)
        try:
            with progress.bar("trials"):
                for point in islice(self.sampler.points(), count):
                    self._start(point, underway)
                    while len(underway) >= self.bench.workers.count:
                        self._finish_one(underway)
                    progress.show_progress(done := len(self.trials) - before, count or done)
                    if time.monotonic() > deadline:
                        break
                while underway:
                    self._finish_one(underway)
        finally:
            for each in underway.values():
                each.run.abandon("KILLED")

    def _start(self, point: Point | None, underway: dict[Future[Any], _RunningTrial]) -> None:
        trial = Trial(max((each.number + 1 for each in self.trials), default=0), point)
        settings = self.space.settings(point)
        run = self.run.create_child(f"trial {trial.number}", "trial")
        trial.log_start(run)
        run.log(parameters=self.space.current | settings)
        recipe = self.space.recipe.with_settings(settings)
        work = partial(self.evaluator.evaluate, trial, recipe, self.ranking()[:LEADERS])
        future: Future[list[Step[Any]]] = Future()
        self.trials.append(trial)
        underway[future] = _RunningTrial(trial, run, time.perf_counter())
        if self.bench.workers.count == 1:
            _settle(future, work)
        else:  # the thread only waits for workers; as a daemon it does not hold up Ctrl-C
            threading.Thread(target=_settle, args=(future, work), daemon=True).start()

    def _finish_one(self, underway: dict[Future[Any], _RunningTrial]) -> None:
        future = next(iter(wait(underway, return_when=FIRST_COMPLETED).done))
        trial, run, error = underway[future].trial, underway[future].run, future.exception()
        if isinstance(error, BrokenExecutor):
            raise XpError(f"A worker died in trial {trial.number}. Run the command again: {error}")
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            raise error
        if error is None and not math.isfinite(trial.score or 0):
            error = XpError(f"The score is {trial.score}.")
        if error is None:
            if self.ranking()[:1] and self.ranking()[0] is trial:
                for step in future.result():
                    self.bench.cache.put(step)
            trial.log_end(run, time.perf_counter() - underway[future].started)
            run.end("FINISHED")
        else:
            trial.state, trial.score, trial.predictions = "failed", None, None
            trial.error = "".join(traceback.format_exception_only(error)).strip()
            run.fail(error)
        del underway[future]
        self.sampler.tell(trial)
        progress.say(f"trial {trial.number}: {self._said(trial)}")

    def _said(self, trial: Trial) -> str:
        if trial.state != "complete":
            return f"failed: {trial.error}" if trial.error else "pruned"
        is_best = self.ranking()[0] is trial
        return f"{self.metric.name} {trial.score:.6g}{', the best so far' if is_best else ''}"


def _settle(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
