"""Progress on standard error: bars on a terminal, plain lines anywhere else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from xp.core.passwords import without_passwords

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_COLUMNS = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
_TIME_LEFT = TextColumn("left"), TimeRemainingColumn()
_bars = Progress(
    *_COLUMNS,
    *_TIME_LEFT,
    console=console,
    transient=True,
    redirect_stdout=False,
    speed_estimate_period=3600,
)
_relay: Callable[[int, int], None] | None = None
_task: ContextVar[Any] = ContextVar("xp_bar", default=None)


def printable(text: object) -> str:
    """Text from data or errors, without passwords or characters that steer a terminal."""
    shown = without_passwords(str(text))
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in shown)


def say(text: object) -> None:
    console.print(printable(text))


@contextmanager
def task(label: str) -> Iterator[Any]:
    """A line of the live display, which appears once it is moved."""
    if _relay:
        yield None
        return
    line = _bars.add_task(escape(printable(label)), visible=False)
    if console.is_terminal:
        _bars.start()
    try:
        yield line
    finally:
        _bars.remove_task(line)
        if not _bars.tasks and console.is_terminal:
            _bars.stop()


@contextmanager
def bar(label: str) -> Iterator[None]:
    """A line for the block, which `show_progress` moves."""
    with task(label) as line:
        token = _task.set(line)
        try:
            yield
        finally:
            _task.reset(token)


def move(line: Any, done: int, total: int) -> None:
    _bars.update(line, completed=done, total=total, visible=True)


def relay_to(send: Callable[[int, int], None]) -> None:
    """In a copy of the process, whose parent draws the display."""
    global _relay
    _relay = send


def show_progress(done: int, total: int) -> None:
    """Move the running step's progress bar. Outside a run it does nothing.

    Parameters
    ----------
    done, total : int
        How much work is finished, and how much there is.
    """
    if _relay:
        _relay(done, total)
    elif (line := _task.get()) is not None:
        move(line, done, total)
