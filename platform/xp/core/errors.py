"""Errors whose message is meant for the user, each with its exit status."""

import difflib
import errno
import importlib
from collections.abc import Iterable
from typing import Any

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class XpError(Exception):
    """The work failed or was refused. The command's exit status is 1.

    Parameters
    ----------
    message : str
        What the user is told.
    details : object
        A result that joins the message under `--json`.
    """

    exit_status = 1

    def __init__(self, message: str, details: Any = None) -> None:
        super().__init__(message)
        self.details = details


class InputError(XpError):
    """The command, a parameter or a file is wrong. The command's exit status is 2.

    Parameters
    ----------
    message : str
        What the user is told. It names the cause.
    details : object
        A result that joins the message under `--json`.
    """

    exit_status = 2


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> InputError:
    """The error for a name that does not exist, offering the nearest ones that do."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=3, cutoff=0.6) or [
        candidate
        for candidate in names
        if difflib.get_close_matches(name.rpartition(".")[2], [candidate.rpartition(".")[2]])
    ]
    hint = f"Did you mean {', '.join(nearest[:3])}?" if nearest else f"Known: {listed(names, 40)}."
    return InputError(f"Unknown {kind} {name!r}{where}. {hint}")


def listed(names: Iterable[object], most: int = 5) -> str:
    """Join the first few names for a message, and say how many more there are.

    Parameters
    ----------
    names : list of object
        What to list.
    most : int
        How many to name.

    Examples
    --------
    >>> xp.listed("abcd", 2)
    'a, b and 2 more'
    """
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return (", ".join(texts[:most]) or "none") + rest


def import_extra(module: str, extra: str) -> Any:
    """Import an optional dependency, or say how to install it.

    Parameters
    ----------
    module : str
        The module's name.
    extra : str
        The extra of xp that installs it.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        command = f'pip install ".[{extra}]"'
        raise XpError(f"{error.name} is not installed. In xp's folder, run: {command}") from error
