"""Chooses the next point to try."""

from collections.abc import Iterator

import optuna

from xp.errors import InputError
from xp.metrics import Metric
from xp.tuning.space import Point, Space
from xp.tuning.trial import Trial

_TRIES_BY_TPE, _TRIES_AT_RANDOM = 3, 200


def as_optuna(
    trials: list[Trial], space: Space, metric: Metric, sampler: optuna.samplers.BaseSampler
) -> optuna.Study:
    """The trials so far. One that failed or fell behind at once counts as the worst."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    gains = [metric.sign * trial.score for trial in trials if trial.score is not None]
    distributions = space.distributions()
    for trial in trials:
        point = trial.point or space.current_point()
        if point and gains and trial.state in ("complete", "pruned", "failed"):
            gain = min(gains) if trial.score is None else metric.sign * trial.score
            study.add_trial(
                optuna.create_trial(params=point, distributions=distributions, value=gain)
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


def _untried(trials: list[Trial], space: Space, metric: Metric, seed: int) -> Point | None:
    # The seed moves with the study: a reopened one would otherwise repeat its first trials.
    seed = (seed * 1_000_003 + len(trials)) % 2**32
    study = as_optuna(trials, space, metric, optuna.samplers.TPESampler(seed=seed))
    tried = [trial.point or space.current_point() for trial in trials]
    for attempt in range(_TRIES_BY_TPE + _TRIES_AT_RANDOM):
        if attempt == _TRIES_BY_TPE:
            study.sampler = optuna.samplers.RandomSampler(seed)
        point = study.ask(space.distributions()).params
        if point not in tried and _can_run(space, point):
            return point
    return None


def _can_run(space: Space, point: Point) -> bool:
    try:
        space.recipe.with_settings(space.settings(point)).check()
    except InputError:  # such as every feature set switched off
        return False
    return True
