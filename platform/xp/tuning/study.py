"""Runs the trials of a study: on several workers, and beside other commands on the same study."""

import json
import math
import threading
import time
import traceback
from bisect import insort
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from xp.caching.cache import Step
from xp.core import progress
from xp.core.errors import DISK_FULL, XpError
from xp.executors.workers import WorkersLost
from xp.runner.workbench import Workbench
from xp.tracking.runs import ActiveRun
from xp.tracking.store import Store, StoredRun
from xp.tuning.evaluation import Evaluator
from xp.tuning.pruning import LEADERS
from xp.tuning.sampling import Sampler
from xp.tuning.space import Point, Space
from xp.tuning.trial import Trial, stored_trials
from xp.usercode.inputs import states

T = TypeVar("T")

_INPUTS = "inputs"

_SECONDS_BETWEEN_LOOKS = 0.2


@dataclass(frozen=True)
class _RunningTrial:
    trial: Trial
    run: ActiveRun
    started: float


class Study:
    def __init__(
        self, space: Space, bench: Workbench, store: Store, run: ActiveRun, for_blend: bool
    ) -> None:
        self.space, self.bench, self.store, self.run = space, bench, store, run
        self.evaluator, self.metric = Evaluator(bench, for_blend), bench.task.metric_
        self.trials: list[Trial] = []
        self.sampler = Sampler(self.trials, space, self.metric, bench.options.seed, for_blend)
        self._of_others: dict[int, Trial] = {}  # still running in other commands, by number
        self._inputs: dict[str, str] = {}
        self._catch_up()

    def ranking(self) -> list[Trial]:
        """The complete trials, best first. The earlier one wins a tie."""
        complete = [each for each in self.trials if each.state == "complete"]
        return sorted(complete, key=lambda each: -self.metric.sign * (each.score or 0))

    def search(self, count: int | None, seconds: float | None) -> None:
        """Try `count` more points. After `seconds` none is started, but one always is."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        underway: dict[Future[list[Step[Any]]], _RunningTrial] = {}
        points, done = self.sampler.points(), 0
        try:
            with progress.bar("trials"):
                while done != count and self._start(points, underway):
                    while len(underway) >= self.bench.workers.trials_at_once:
                        self._finish_one(underway)
                    progress.show_progress(done := done + 1, count or done)
                    if time.monotonic() > deadline:
                        break
                while underway:
                    self._finish_one(underway)
        finally:
            for each in underway.values():
                each.run.abandon("KILLED")
        self._catch_up()
        if any(map(self._is_awaited, self._of_others.values())):
            progress.say("Waiting for the first trial of another command.")
        while any(map(self._is_awaited, self._of_others.values())):
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            self._catch_up()

    def _is_awaited(self, trial: Trial) -> bool:
        """A winner needs a finished trial, and must not be worse than the current parameters."""
        return not trial.is_remote and (trial.point is None or not self.ranking())

    def _catch_up(self) -> None:
        """Learn of the trials that other commands have started or finished."""
        known = {trial.number for trial in self.trials} - self._of_others.keys()
        start = min(self._of_others, default=self._next_number())
        for trial in stored_trials(self.store, self.run.id, start, known):
            self._of_others.pop(trial.number, None)
            self.trials[:] = [each for each in self.trials if each.number != trial.number]
            insort(self.trials, trial, key=lambda each: each.number)
            if trial.state == "running":
                self._of_others[trial.number] = trial
            elif trial.state != "killed":
                self.sampler.tell(trial)

    def _next_number(self) -> int:
        return self.trials[-1].number + 1 if self.trials else 0

    def _start(
        self, points: Iterator[Point | None], underway: dict[Future[Any], _RunningTrial]
    ) -> bool:
        """False once the space is used up. The lock gives each number and point to one command."""
        with self.store.exclusive():
            self._catch_up()
            try:
                trial = Trial(self._next_number(), next(points))
            except StopIteration:
                return False
            settings = self.space.settings(trial.point)
            run = self.run.create_child(f"trial {trial.number}", "trial")
            trial.log_start(run, self.space.current | settings)
        recipe = self.space.recipe.with_settings(settings)
        work = partial(self.evaluator.evaluate, trial, recipe, self.ranking()[:LEADERS])
        future: Future[list[Step[Any]]] = Future()
        self.trials.append(trial)
        underway[future] = _RunningTrial(trial, run, time.perf_counter())
        if self.bench.workers.trials_at_once == 1:
            _settle(future, work)
        else:  # the thread only waits for workers; as a daemon it does not hold up Ctrl-C
            threading.Thread(target=_settle, args=(future, work), daemon=True).start()
        return True

    def _finish_one(self, underway: dict[Future[Any], _RunningTrial]) -> None:
        future = next(iter(wait(underway, return_when=FIRST_COMPLETED).done))
        trial, run, error = underway[future].trial, underway[future].run, future.exception()
        is_disk_full = isinstance(error, OSError) and error.errno in DISK_FULL
        if error and (is_disk_full or isinstance(error, WorkersLost)):
            raise error  # no fault of the trial, which the next command tries again
        if (inputs := dict(self.evaluator.inputs)) != self._inputs:
            # In a file of its own, as other commands may be adding to the study.
            self.run.log_files({f"{_INPUTS}/{run.id}.json": json.dumps(inputs).encode()})
            self._inputs = inputs
        if error is None and not math.isfinite(trial.score or 0):
            error = XpError(f"The score is {trial.score}.")
        if error is None:
            if self.evaluator.for_blend or any(best is trial for best in self.ranking()[:1]):
                for step in future.result():
                    self.bench.cache.put(step)
            trial.log_end(run, time.perf_counter() - underway[future].started)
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


def changed_inputs(store: Store, study: StoredRun) -> list[str]:
    """The files, folders and variables that are not as the study's trials read them."""
    folder = store.artifacts(study.location).download(_INPUTS, store.downloads)
    stored = (json.loads(path.read_bytes()) for path in (folder.glob("*.json") if folder else ()))
    return sorted({name for inputs in stored for name in states.changed(inputs)})


def _settle(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
