"""Keeps the passwords among a run's parameters out of every stored file.

Each is stored as the name of an environment variable, which supplies it where it is needed.
"""

import json
import os
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from xp.core.errors import InputError

MASK = "***"

# In a URI, or after `password=` in a query, a connection string or an estimator's text.
_PASSWORD = re.compile(
    r"://[^\s:/]*:(?!\d+/)((?:(?!://)\S)+)@"
    r"""|(?<![a-z])(?:password|passwd|pwd|secret|api_?key|(?:access|auth|api|hf)_token)"""
    r"""=(?:'([^']+)'|"([^"]+)"|\{([^}]+)\}|(?!None\b)([^\s&;'"]+))""",
    re.IGNORECASE,
)
_SECRET_KEY = re.compile(
    r"(?i)(^|[._])(password|passwd|pwd|secret|(api|secret)_?key|(access|auth|api|hf)_token)$"
)

known: dict[str, str] = {}  # the variable of each password that this process was given
_given: dict[str, str] = {}  # by variable: those in the latest parameters, which come first
_missing: ContextVar[set[str] | None] = ContextVar("xp_missing_passwords", default=None)


def completed(parameters: Mapping[str, Any], declared: Mapping[str, Any]) -> dict[str, Any]:
    """The masked parameters with their passwords, from the environment or the experiment's code.

    From here on, all the passwords among `parameters` are hidden in what is stored.
    """
    restored = {}
    for key, value in parameters.items():
        is_declared = key in declared and masked({key: declared[key]})[key] == value
        whole = _replaced(key, declared[key] if is_declared else value, _learnt)
        if whole != value:
            restored[key] = whole
    return restored


def masked(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _replaced(key, value, lambda *_: MASK) for key, value in parameters.items()}


def hide(text: str) -> str | None:
    """What to store in place of a text that holds a known password, or else None."""
    if not known or not any(password in text for password in known):
        return None
    parts, end = [], 0  # text and variables in turn
    for start in [0] if text in known else [start for start, _ in _spans(text)]:
        fitting = (each for each in known if text.startswith(each, start))
        if start >= end and (password := max(fitting, key=len, default="")):
            parts += [text[end:start], known[password]]
            end = start + len(password)
    return json.dumps([*parts, text[end:]]) if parts else None


def reveal(hidden: str) -> str:
    """Undo `hide`. A password that nobody supplies stays masked, as it may not be needed."""
    parts = json.loads(hidden)
    supplies = ChainMap(_given, os.environ, {name: each for each, name in known.items()})
    for place in range(1, len(parts), 2):
        variable = parts[place]
        if password := supplies.get(variable):
            known.setdefault(password, variable)
        elif (missing := _missing.get()) is not None:
            missing.add(variable)
        parts[place] = password or MASK
    return "".join(parts)


@contextmanager
def asking(*, always: bool = False) -> Iterator[None]:
    """Ask for the passwords that `reveal` lacked within the block, if it fails or `always`."""
    token = _missing.set(missing := set[str]())
    try:
        yield
    except Exception as error:
        if not missing:
            raise
        raise InputError(
            f"{_request(*missing)} Without it: {without_passwords(str(error))}"
        ) from error
    finally:
        _missing.reset(token)
    if always and missing:
        raise InputError(_request(*missing))


def without_passwords(text: str) -> str:
    """Text for a person, in which a driver's message may also repeat a password on its own."""
    for start, stop in reversed(_spans(text)):
        text = text[:start] + MASK + text[stop:]
    for password in [each for each in known if len(each) >= 6 and each in text]:
        text = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", MASK, text)
    return text


def _spans(text: str) -> list[tuple[int, int]]:
    return [found.span(found.lastindex or 0) for found in _PASSWORD.finditer(text)]


def _request(*variables: str) -> str:
    names = " and ".join(sorted(variables))
    return f"xp stores no passwords. Put this one in the environment variable {names}."


def _learnt(variable: str, password: str) -> str:
    _given.pop(variable, None)
    if password != MASK:
        _given[variable] = password
    elif not (password := os.environ.get(variable, "")):
        raise InputError(_request(variable))
    known[password] = variable
    return password


def _replaced(key: str, value: Any, replace: Callable[[str, str], str]) -> Any:
    """The value with `replace(variable, password)` in place of each password."""
    if isinstance(value, dict):
        return {name: _replaced(f"{key}.{name}", each, replace) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_replaced(f"{key}.{i}", each, replace) for i, each in enumerate(value))
    if not (isinstance(value, str) and value):
        return value
    own_key = re.sub(r"^(members\.[^.]+\.)+", "", key)
    new = partial(replace, "XP_PASSWORD_" + re.sub(r"\W", "_", own_key).upper())
    if _SECRET_KEY.search(key):
        return new(value)
    for start, stop in reversed(_spans(value)):
        value = value[:start] + new(value[start:stop]) + value[stop:]
    return value
