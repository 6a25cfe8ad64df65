"""Chooses the next point to try."""

from collections.abc import Iterator

import numpy as np
import optuna
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from xp.arrays import Array
from xp.errors import InputError
from xp.metrics import Metric
from xp.tuning.space import Point, Space
from xp.tuning.trial import Trial

_TRIALS_AT_RANDOM = 5
_FEWEST_GP_TRIALS, _GP_TRIALS_PER_KEY = 20, 4
_TRIES_BY_TPE, _TRIES_AT_RANDOM = 3, 200


def as_optuna(trials: list[Trial], space: Space, metric: Metric) -> optuna.Study:
    """The trials so far. One that failed or fell behind at once counts as the worst."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=RandomSampler())
    scored = [trial for trial in trials if trial.score is not None]
    merits = _merits(metric.sign * np.array([trial.score for trial in scored], dtype=float))
    merit_of = {trial.number: merit for trial, merit in zip(scored, merits, strict=True)}
    distributions = space.distributions()
    for trial in trials if scored else ():
        if (point := trial.point or space.current_point()) and trial.state != "killed":
            is_running = trial.state == "running"
            study.add_trial(
                optuna.create_trial(
                    state=TrialState.RUNNING if is_running else TrialState.COMPLETE,
                    value=None if is_running else merit_of.get(trial.number, merits.min()),
                    params=point,
                    distributions=distributions,
                )
            )
    return study


def new_points(
    trials: list[Trial], space: Space, metric: Metric, seed: int
) -> Iterator[Point | None]:
    """The current parameters, then trials that were killed, then points that were never tried.

    It follows `trials` as that grows, and ends when the space has nothing new.
    """
    for point in [None, *(trial.point for trial in trials if trial.state == "killed")]:
        if not any(trial.point == point and trial.state != "killed" for trial in trials):
            yield point
    while point := _untried(trials, space, metric, seed):
        yield point


def _merits(gains: Array) -> Array:
    """On a logarithmic scale, so that a few disasters do not hide what parts the best trials."""
    if not len(gains):
        return gains
    gaps = gains.max() - gains
    return np.asarray(-np.log(gaps + (2 * np.median(gaps) or gaps.max() or 1)))


def _untried(trials: list[Trial], space: Space, metric: Metric, seed: int) -> Point | None:
    study = as_optuna(trials, space, metric)
    tried = [trial.point or space.current_point() for trial in trials]
    for sampler in _samplers(len(trials), len(space.dimensions), seed):
        study.sampler = sampler
        point = study.ask(space.distributions()).params
        if point not in tried and _can_run(space, point):
            return point
    return None


def _samplers(trials: int, keys: int, seed: int) -> list[BaseSampler]:
    """Who is asked in turn, until one names a point that is new.

    A Gaussian process finds the good region in few trials. After that it spends half of its time
    in the space's corners, where TPE stays near the leaders.
    """
    seed = (seed * 1_000_003 + trials) % 2**32  # or a reopened study would repeat its first trials
    at_random = [RandomSampler(seed)] * _TRIES_AT_RANDOM
    if trials < _TRIALS_AT_RANDOM:
        return [*at_random]
    tpe = [TPESampler(seed=seed, n_startup_trials=2)] * _TRIES_BY_TPE
    is_early = trials < max(_FEWEST_GP_TRIALS, _GP_TRIALS_PER_KEY * keys)
    gp = [GPSampler(seed=seed, n_startup_trials=2)] if is_early else []
    return [*gp, *tpe, *at_random]


def _can_run(space: Space, point: Point) -> bool:
    try:
        space.recipe.with_settings(space.settings(point)).check()
    except InputError:  # such as every feature set switched off
        return False
    return True
