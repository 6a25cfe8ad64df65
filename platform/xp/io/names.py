"""Names as people type them."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from xp.core import unknown


def name_key(name: str) -> str:
    """Names that differ only in letter case, spaces, `_` and `-` have the same key."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def match_names(names: Iterable[str], among: Collection[str]) -> dict[str, str]:
    """How `among` spells each name that it has: exactly, or else as the only one alike."""
    exact, alike = set(among), dict[str, list[str]]()
    for candidate in among:
        alike.setdefault(name_key(candidate), []).append(candidate)
    found = {name: [name] if name in exact else alike.get(name_key(name), []) for name in names}
    return {name: spellings[0] for name, spellings in found.items() if len(spellings) == 1}


def match_name(name: str, among: Collection[str]) -> str | None:
    """Find a name whatever its letter case, spaces, `_` and `-`. Gives None if none or several fit.

    Parameters
    ----------
    name : str
        The name that is wanted.
    among : list of str
        The names that there are.
    """
    return name if name in among else match_names([name], among).get(name)


def find_column(name: str, among: Collection[str], source: object) -> str:
    """Like `match_name`, but an absent column is an error that offers the nearest names.

    Parameters
    ----------
    name : str
        The column that is wanted.
    among : list of str
        The columns that there are.
    source : object
        How a message names the file.
    """
    if (found := match_name(name, among)) is None:
        raise unknown("column", name, map(str, among), f" in {source}")
    return found
