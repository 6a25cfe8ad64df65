"""Turns the text of `--set` and of config files into what a constructor declares."""

import re
import typing
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from xp.core import InputError

_SCIENTIFIC = re.compile(r"[+-]?\d+\.?\d*[eE][+-]?\d+")
_NOTHING = ("none", "null")


def parsed(value: Any) -> Any:
    """The number, flag, list or mapping that text spells, or else the text."""
    if isinstance(value, list):
        return [parsed(item) for item in value]
    if isinstance(value, dict):
        return {parsed(name): parsed(item) for name, item in value.items()}
    if not isinstance(value, str):
        return value
    if value.lower() in _NOTHING:
        return None
    if _SCIENTIFIC.fullmatch(value):  # YAML takes 1e-3 for text
        return float(value)
    with suppress(yaml.YAMLError, ValueError):  # the second for a date such as 2024-13-45
        if value.startswith(("[", "{")):
            return parsed(yaml.load(value, yaml.BaseLoader))
        if type(scalar := yaml.safe_load(value)) in (bool, int, float):
            return scalar
    return value


def declared_type(owner: type, parameter: str) -> Any:
    for cls in owner.__mro__:
        declared = getattr(vars(cls).get("__init__"), "__annotations__", {}).get(parameter)
        if declared is not None:
            return getattr(cls, "__annotations__", {}).get(parameter, declared)
    return Any


def converted(key: str, value: Any, declared: Any) -> Any:
    """Text stays text where text is declared, so that `positive=007` keeps its zeros."""
    if declared is Any or isinstance(declared, str):
        return parsed(value)
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(declared)
    except PydanticUserError:  # a type that only its owner can check
        return parsed(value)
    readings = [value, parsed(value), [value]]
    if isinstance(value, str):
        readings[2] = value.split(",") if value else []
        if value.startswith(("[", "{")):
            with suppress(yaml.YAMLError):
                readings.insert(0, yaml.load(value, yaml.BaseLoader))
        if value.lower() in _NOTHING:
            readings.insert(0, None)
    if any(typing.get_origin(option) is dict for option in typing.get_args(declared)):
        readings.insert(0, parsed(value))
    if type(value) in (int, float):
        readings.append(str(value))
    problems = []
    for reading in readings:
        try:
            return adapter.validate_python(reading)
        except ValidationError as error:
            problems.append(error.errors()[0]["msg"])
    raise InputError(f"{key} cannot be {value!r}. {problems[value in _NOTHING]}.")


def as_plain(value: Any) -> Any:
    """A value that YAML can hold and `converted` gives back. Raises TypeError otherwise."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, list | tuple):
        return [as_plain(item) for item in value]
    if isinstance(value, dict):
        return {as_plain(name): as_plain(item) for name, item in value.items()}
    if hasattr(value, "item") and getattr(value, "ndim", None) == 0:
        return value.item()
    raise TypeError(type(value))
