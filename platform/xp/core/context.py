"""What the runner tells a task, feature set or model, and what they report back.

scikit-learn's `fit(X, y)` has no room for seeds, groups or learning curves, so they travel
beside the call: `xp.current()` is the context of the step being run.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np
from joblib import cpu_count

from xp.core import folds
from xp.core.arrays import Array, is_classification, take
from xp.core.scheme import Scheme

T = TypeVar("T")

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

    def without_results(self) -> "Report":
        """Its notes, inputs and steps, for a whole that has numbers and files of its own."""
        return replace(self, numbers={}, curves={}, files={})


class Checkpoint(Protocol):
    """Where a long fit keeps its state, so that a killed run can go on from there."""

    def load(self) -> Any: ...

    def save(self, state: Any) -> None: ...


@dataclass(frozen=True)
class FitControl:
    """How the runner steers the fit of one model."""

    metric: str | None = None
    deadline: float = math.inf  # by `time.monotonic`, under a time budget
    checkpoints: Callable[[], Checkpoint] | None = None  # gives a new one for each network
    on_epoch: Callable[[int, float], None] | None = None  # set in a tuning trial, and may prune it


@dataclass(frozen=True)
class Context:
    """What a step is told besides `X` and `y`.

    Parameters
    ----------
    seed : int
        The seed for anything random.
    threads : int
        How many threads the step may use.
    report : Report
        Takes the notes, numbers, curves and files that are logged with the run.
    resources : object, optional
        What the task gave as `Data.resources`.
    groups, times : array, optional
        The group and the time of each row that is being fitted.
    augmented : array, optional
        True for each row that an augmentation made.
    control : FitControl
        For models: the metric, the deadline, and the hooks for checkpoints and pruning.
    scheme : Scheme
        How rows are held out: the `clock` of folds by time, the columns of `groups`, and the
        `unlearnt` ones, which hold other values in test.
    """

    seed: int = 0
    threads: int = field(default_factory=cpu_count)
    report: Report = field(default_factory=Report)
    resources: Any = None
    groups: Array | None = None
    times: Array | None = None
    augmented: Array | None = None
    control: FitControl = FitControl()
    scheme: Scheme = field(default_factory=Scheme)

    def resources_of(self, kind: type[T]) -> T | None:
        """The task's resources, or None outside a run and under a task that gives another kind."""
        return self.resources if isinstance(self.resources, kind) else None

    def threads_for(self, cells: int) -> int:
        """How many threads a matrix of this size can keep busy."""
        return min(self.threads, max(1, cells // _CELLS_PER_THREAD))

    def is_out_of_time(self, deadline: float = math.inf) -> bool:
        """Whether a fit is past the run's deadline or this earlier one. If so, the run says so."""
        if is_late := time.monotonic() > min(deadline, self.control.deadline):
            self.report.note("The time budget cut training short, so a rerun may differ.")
        return is_late

    def on_rows(self, rows: Array) -> AbstractContextManager["Context"]:
        """The context for fitting on only some of the rows."""
        names = ("groups", "times", "augmented")
        return using(**{each: take(getattr(self, each), rows) for each in names})

    def inner_split(self, y: Array, share: float) -> tuple[Array, Array]:
        """Rows to train on and rows to stop on, both from the rows being fitted.

        Groups stay whole, and under time order so do stretches of time. The second array is
        empty where nothing can be spared.
        """
        everything = np.arange(len(y))
        real = everything if self.augmented is None else everything[~self.augmented]
        strata = y[real] if y.ndim == 1 and is_classification(y) else None
        groups, times = take(self.groups, real), take(self.times, real)
        held_out = real[folds.hold_out(len(real), share, self.seed, strata, groups, times)]
        return np.setdiff1d(everything, held_out, assume_unique=True), held_out


_current: ContextVar[Context | None] = ContextVar("xp_context", default=None)


def current() -> Context:
    """Get the context of the running step, or a default one outside any run.

    It has the `seed`, the `threads`, the rows' `groups`, `inner_split` and the `report`.

    Examples
    --------
    >>> xp.current().report.note("Fitted on lower-case text.")
    >>> xp.current().seed
    0
    """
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
