"""Follows one fit round by round: its curves, its best round, and when it should end."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from xp.core import current

Measure: TypeAlias = tuple[str, float, bool]  # a name, a value, and whether more is better

_CURVE_POINTS = 50


@dataclass
class Rounds:
    """With `patience`, the fit is measured on held-out rows and ends when they stop gaining.

    The first measure decides, and later ones break its ties: an AUC of 1 leaves room for better
    probabilities. The last one is the loss, which must fall by `smallest_gain`. The fit goes on
    while it does, since a metric of ranks has long flat stretches.
    """

    most: int
    patience: int = 0
    smallest_gain: float = 0.0
    deadline: float = math.inf
    done: int = 0
    best: int = 0
    last_gain: int = 0
    to_beat: tuple[float, ...] = ()
    least_loss: float = math.inf
    curves: dict[str, dict[int, float]] = field(default_factory=dict)

    def advance(self, measure: Callable[[], list[Measure]]) -> bool:
        """Call after each round. Gives whether to go on."""
        self.done += 1
        goes_on = self.done < self.most and not current().is_out_of_time(self.deadline)
        if self.patience or not goes_on or _is_plotted(self.done, self.most):
            measures = measure()
            for name, value, _ in measures:
                self.curves.setdefault(name, {})[self.done] = value
            losses = tuple(-value if is_gain else value for _, value, is_gain in measures)
            if not (losses and self.best) or losses < self.to_beat:
                self.best = self.last_gain = self.done
                self.to_beat = (*losses[:-1], *(last - self.smallest_gain for last in losses[-1:]))
            if losses and losses[-1] < self.least_loss - self.smallest_gain:
                self.least_loss, self.last_gain = losses[-1], self.done
        return goes_on and not (self.patience and self.done - self.last_gain >= self.patience)

    def report(self, prefix: str) -> None:
        for name, values in self.curves.items():
            for step, value in values.items():
                if step in (self.best, self.done) or _is_plotted(step, self.last_planned):
                    current().report.curve(f"{prefix}_{name}", step, value)

    @property
    def last_planned(self) -> int:
        return self.done if self.patience else self.most


def _is_plotted(step: int, last: int) -> bool:
    return (step - 1) % -(-last // _CURVE_POINTS) == 0
