"""Gives estimators the run's seed."""

from typing import Any

from xp.core.component import clone
from xp.features.kinds import nested


def seeded(template: Any, seed: int) -> Any:
    """A fresh copy in which every `random_state` that was left as None is `seed`."""
    estimator = clone(template, safe=False)
    for part in nested(estimator):
        if getattr(part, "random_state", 0) is None:
            part.random_state = seed
    return estimator
