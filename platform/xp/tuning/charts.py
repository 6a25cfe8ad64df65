"""The pictures of a study."""

import warnings

import numpy as np
import optuna

from xp.evaluation import plots
from xp.tuning.study import Study


def history(study: Study) -> bytes:
    metric = study.metric
    with plots.drawing("History", "trial", metric.name, left=0.18) as (axes, picture):
        scored = [each for each in study.trials if each.score is not None]
        for state, label, mark in [
            ("complete", "complete", "o"),
            ("pruned", "pruned, estimated", "x"),
        ]:
            shown = [each for each in scored if each.state == state]
            numbers, scores = [each.number for each in shown], [each.score or 0 for each in shown]
            axes.plot(numbers, scores, mark, label=label)
        complete = sorted(study.ranking(), key=lambda each: each.number)
        best = np.maximum.accumulate([metric.sign * (each.score or 0) for each in complete])
        numbers = [each.number for each in complete]
        axes.step(numbers, metric.sign * best, where="post", label="best")
        axes.legend()
    return picture.getvalue()


def importance(study: Study) -> bytes:
    """Empty until there are trials to tell apart."""
    known = study.sampler.study
    shares: dict[str, float] = {}
    if len({trial.value for trial in known.trials} - {None}) > 1:
        with warnings.catch_warnings(action="ignore"):
            shares = optuna.importance.get_param_importances(known)
    return plots.bars("Importance of the parameters", shares)
