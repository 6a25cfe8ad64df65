"""Chooses the next point to try."""

from collections.abc import Iterator
from typing import Any

import optuna
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from xp.core import InputError
from xp.evaluation.metrics import Metric
from xp.tuning.space import Point, Space
from xp.tuning.trial import Trial

_TRIALS_AT_RANDOM = 5
_FEWEST_GP_TRIALS, _GP_TRIALS_PER_KEY = 20, 4
_TRIES_BY_TPE, _TRIES_AT_RANDOM = 3, 200


class Sampler:
    """One Optuna study, which is asked for points and told their scores.

    `trials` is the study's own list, which grows as this command and others add to it.
    """

    def __init__(
        self, trials: list[Trial], space: Space, metric: Metric, seed: int, for_blend: bool
    ) -> None:
        self.for_blend = for_blend
        self.trials, self.space, self.metric, self.seed = trials, space, metric, seed
        self.distributions, self.asked = space.distributions(), dict[str, optuna.Trial]()
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.study = optuna.create_study(direction="maximize")
        optuna.logging.set_verbosity(verbosity)

    def points(self) -> Iterator[Point | None]:
        """The current parameters, killed trials' points, the starts, and then any new points."""
        starts = [each for each in self.space.starting_points() if _can_run(self.space, each)]
        while True:
            taken = [trial.point for trial in self.trials if trial.state != "killed"]
            killed = [trial.point for trial in self.trials if trial.state == "killed"]
            if waiting := [point for point in [None, *killed, *starts] if point not in taken]:
                yield waiting[0]
            elif point := self._ask():
                yield point
            else:
                return

    def tell(self, trial: Trial) -> None:
        """A trial that failed, or was pruned before it had a score, counts as the worst so far."""
        known = (each.value for each in self.study.get_trials(False) if each.value is not None)
        value = min(known, default=None) if trial.score is None else self.metric.sign * trial.score
        point = trial.point or self.space.current_point()
        if asked := self.asked.pop(str(point), None):
            self.study.tell(asked, value, TrialState.FAIL if value is None else None)
        elif point and value is not None:
            fields: Any = {"params": point, "distributions": self.distributions}
            self.study.add_trial(optuna.create_trial(value=value, **fields))

    def _ask(self) -> Point | None:
        tried = [trial.point or self.space.current_point() for trial in self.trials]
        for sampler in _samplers(
            len(self.trials), len(self.distributions), self.seed, self.for_blend
        ):
            self.study.sampler = sampler
            asked = self.study.ask(self.distributions)
            if asked.params not in tried and _can_run(self.space, asked.params):
                self.asked[str(asked.params)] = asked
                return asked.params
            self.study.tell(asked, state=TrialState.FAIL)
        return None


def _samplers(trials: int, keys: int, seed: int, for_blend: bool) -> list[BaseSampler]:
    """The samplers to try in order, until one suggests a point that no trial has had.

    A Gaussian process finds the good region in few trials. After that it spends half of its time
    in the space's corners, where TPE stays near the leaders. A blend gains more from the
    further trials that fit in the time which the process would take to think.
    """
    seed = (seed * 1_000_003 + trials) % 2**32  # or a reopened study would repeat its first trials
    at_random = [RandomSampler(seed)] * _TRIES_AT_RANDOM
    if trials < _TRIALS_AT_RANDOM:
        return [*at_random]
    tpe = [TPESampler(seed=seed, n_startup_trials=2)] * _TRIES_BY_TPE
    is_early = trials < max(_FEWEST_GP_TRIALS, _GP_TRIALS_PER_KEY * keys)
    gp = [GPSampler(seed=seed, n_startup_trials=2)] if is_early and not for_blend else []
    return [*gp, *tpe, *at_random]


def _can_run(space: Space, point: Point) -> bool:
    try:
        space.recipe.with_settings(space.settings(point)).check()
    except InputError:  # such as every feature set switched off
        return False
    return True
