"""Progress on standard error: bars on a terminal, plain lines anywhere else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from xp.errors import without_passwords

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_bars = Progress(
    TextColumn("{task.description}"),
    BarColumn(),
    MofNCompleteColumn(),
    TimeElapsedColumn(),
    console=console,
    transient=True,
    redirect_stdout=False,
)


def printable(text: object) -> str:
    """Text from data or errors, without passwords or characters that steer a terminal."""
    shown = without_passwords(str(text))
    return "".join(
        each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in shown
    )


def say(text: object) -> None:
    console.print(printable(text))


@contextmanager
def bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of the work done and the total. The bar appears once it is called."""
    task = _bars.add_task(escape(printable(label)), visible=False)
    if console.is_terminal:
        _bars.start()
    try:
        yield lambda done, total: _bars.update(task, completed=done, total=total, visible=True)
    finally:
        _bars.remove_task(task)
        if not _bars.tasks and console.is_terminal:
            _bars.stop()
