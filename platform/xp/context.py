"""What the runner tells a task, feature set or model, and what they report back.

scikit-learn's `fit(X, y)` has no room for seeds, groups or learning curves, so they travel
beside the call: `xp.current()` is the context of the step being run.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from joblib import cpu_count

from xp import folds
from xp.arrays import Array, take

_CELLS_PER_THREAD = 1_000_000  # with less, threads mostly wait, and stall any other command


@dataclass
class Report:
    """What a step has to say. It is cached with the step and logged with the run."""

    notes: list[str] = field(default_factory=list)
    numbers: dict[str, float] = field(default_factory=dict)
    curves: dict[str, dict[int, float]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    reads: dict[str, str] = field(default_factory=dict)  # files opened: path -> digest
    computed: list[str] = field(default_factory=list)  # steps that did not come from the cache

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def curve(self, name: str, step: int, value: float) -> None:
        self.curves.setdefault(name, {})[step] = float(value)

    def absorb(self, other: "Report") -> None:
        for text in other.notes:
            self.note(text)
        self.numbers |= other.numbers
        self.curves |= other.curves
        self.files |= other.files
        self.reads |= other.reads
        self.computed += other.computed


class Checkpoint(Protocol):
    """Where a long fit keeps its state, so that a killed run can go on from there."""

    def load(self) -> Any: ...

    def save(self, state: Any) -> None: ...


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Context:
    seed: int = 0
    threads: int = field(default_factory=cpu_count)
    report: Report = field(default_factory=Report)
    resources: Mapping[str, Any] = field(default_factory=dict)  # see `Data.resources`
    # One entry for each row being fitted:
    groups: Array | None = None
    times: Array | None = None
    augmented: Array | None = None  # True where an augmentation made the row
    # For models only:
    metric: str | None = None
    is_trial: bool = False  # other fits of the same rows will follow, so work is worth keeping
    deadline: float = math.inf  # by `time.monotonic`, under a time budget
    checkpoint: Callable[[], Checkpoint | None] = _ignore
    on_epoch: Callable[[int, float], None] = _ignore  # given the loss; may end a poor trial
    progress: Callable[[int, int], None] = _ignore  # given the work done and the total

    def threads_for(self, cells: int) -> int:
        """How many threads a matrix of this size can keep busy."""
        return min(self.threads, max(1, cells // _CELLS_PER_THREAD))

    def is_out_of_time(self) -> bool:
        """Whether a fit should end with what it has. If so, the run says that one did."""
        if is_late := time.monotonic() > self.deadline:
            self.report.note("The time budget cut training short, so a rerun may differ.")
        return is_late

    def on_rows(self, rows: Array) -> AbstractContextManager["Context"]:
        """The context for fitting on only some of the rows."""
        names = ("groups", "times", "augmented")
        return using(**{each: take(getattr(self, each), rows) for each in names})

    def inner_split(self, y: Array, share: float) -> tuple[Array, Array]:
        """Rows to train on and rows to stop on, both from the rows being fitted.

        Groups stay whole, and under time order the latest rows are held out. The second array
        is empty where nothing can be spared.
        """
        everything = np.arange(len(y))
        real = everything if self.augmented is None else everything[~self.augmented]
        is_class = y.ndim == 1 and y.dtype.kind in "biu"
        held_out = real[
            folds.hold_out(
                len(real),
                share,
                seed=self.seed,
                strata=y[real] if is_class else None,
                groups=take(self.groups, real),
                times=take(self.times, real),
            )
        ]
        return np.setdiff1d(everything, held_out, assume_unique=True), held_out


_current: ContextVar[Context | None] = ContextVar("xp_context", default=None)


def current() -> Context:
    """The context of the running step, or a default one outside any run."""
    return _current.get() or Context()


@contextmanager
def using(**changes: Any) -> Iterator[Context]:
    """Run a block in the current context with some of its fields changed."""
    context = replace(current(), **changes)
    token = _current.set(context)
    try:
        yield context
    finally:
        _current.reset(token)
