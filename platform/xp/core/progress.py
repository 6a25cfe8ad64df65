"""Progress on standard error: bars on a terminal, plain lines anywhere else."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from xp.core.passwords import without_passwords

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_COLUMNS = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
_bars = Progress(*_COLUMNS, console=console, transient=True, redirect_stdout=False)
_task: ContextVar[Any] = ContextVar("xp_bar", default=None)


def printable(text: object) -> str:
    """Text from data or errors, without passwords or characters that steer a terminal."""
    shown = without_passwords(str(text))
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in shown)


def say(text: object) -> None:
    console.print(printable(text))


@contextmanager
def bar(label: str) -> Iterator[None]:
    """A progress bar for the block, which appears once `show_progress` is called inside it."""
    token = _task.set(task := _bars.add_task(escape(printable(label)), visible=False))
    if console.is_terminal:
        _bars.start()
    try:
        yield
    finally:
        _task.reset(token)
        _bars.remove_task(task)
        if not _bars.tasks and console.is_terminal:
            _bars.stop()


def show_progress(done: int, total: int) -> None:
    """Move the running step's progress bar. Outside a run it does nothing.

    Parameters
    ----------
    done, total : int
        How much work is finished, and how much there is.
    """
    if (task := _task.get()) is not None:
        _bars.update(task, completed=done, total=total, visible=True)
