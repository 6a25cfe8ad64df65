"""What a reader says about a doubtful or a wrong file."""

import json
import shlex
from collections.abc import Sequence

from xp.core import InputError, current


class Caution(str):
    """A note about a doubtful reading, which `xp check` lists as a warning."""


def caution(text: str) -> None:
    current().report.note(Caution(text))


class Mismatch(InputError):
    """Training and test rows disagree in these columns, which a table's task can `ignore`."""

    def __init__(self, message: str, columns: list[str] | None = None) -> None:
        super().__init__(message)
        self.columns = columns or []


class NoHeader(InputError):
    """The first row of a table looks like data.

    Parameters
    ----------
    message : str
        What the user is told.
    width : int
        The number of columns.
    """

    def __init__(self, message: str, width: int = 0) -> None:
        super().__init__(message)
        self.width = width


def option(key: str, value: str | Sequence[str]) -> str:
    """Write `--set KEY=VALUE` so that it can be pasted into a shell, whatever the value holds.

    Parameters
    ----------
    key : str
        The parameter.
    value : str or list of str
        Its value.

    Examples
    --------
    >>> xp.option("ignore", ["Lot Area", "id"])
    "--set 'ignore=Lot Area,id'"
    """
    names = [value] if isinstance(value, str) else list(value)
    text = ",".join(names)
    is_plain = not text.startswith(("[", "{")) and text.lower() not in ("none", "null")
    if not isinstance(value, str) and not (is_plain and text.split(",") == names):
        text = json.dumps(names, ensure_ascii=False)
    return f"--set {shlex.quote(f'{key}={text}')}"
