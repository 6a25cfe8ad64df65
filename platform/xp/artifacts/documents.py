"""A fitted task as JSON, with its tables as Parquet, so that reading results runs no stored code.

Only what xp does not define is pickled: a user's own task, target or metric.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from xp.artifacts import pickles, type_tags
from xp.core import passwords

_DOCUMENT = "task.json"
_CONSTANTS = {each.__name__: each for each in (float, np.sqrt, np.float32, np.float64)}


def save(task: Any, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    foreign: list[Any] = []

    def encode(value: Any) -> Any:
        if type(value) is str and (hidden := passwords.hide(value)):
            return {"password": [hidden]}
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is list:
            return list(map(encode, value))
        if kind_and_parts := _parts(value, folder):
            return {kind_and_parts[0]: list(map(encode, kind_and_parts[1]))}
        foreign.append(value)
        return {"pickled": [len(foreign) - 1]}

    (folder / _DOCUMENT).write_text(json.dumps(encode(task)), encoding="utf-8")
    if foreign:
        pickles.save(foreign, folder)


def load(folder: Path) -> Any:
    foreign = pickles.load(folder) if (folder / pickles.OBJECTS).exists() else []
    builders: dict[str, Callable[..., Any]] = {
        "tuple": lambda *items: items,
        "dict": lambda *pairs: dict(pairs),
        "password": passwords.reveal,
        "slice": slice,
        "path": Path,
        "partial": lambda function, arguments, options: partial(function, *arguments, **options),
        "index": lambda frame: frame.index,
        "frame": lambda name: pd.read_parquet(folder / name),
        "constant": _CONSTANTS.__getitem__,
        "tag": type_tags.find,
        "object": _instance,
        "pickled": foreign.__getitem__,
    }

    def decode(node: dict[str, list[Any]]) -> Any:
        ((kind, parts),) = node.items()
        return builders[kind](*parts)

    return json.loads((folder / _DOCUMENT).read_bytes(), object_hook=decode)


def _parts(value: Any, folder: Path) -> tuple[str, Any] | None:
    """The kind of a value, and the arguments from which `load` builds it."""
    if type(value) is tuple:
        return "tuple", value
    if type(value) is dict:
        return "dict", map(list, value.items())
    if isinstance(value, slice):
        return "slice", [value.start, value.stop, value.step]
    if isinstance(value, PurePath):
        return "path", [str(value)]
    if isinstance(value, partial):
        return "partial", [value.func, value.args, value.keywords]
    if isinstance(value, pd.Index):
        return "index", [pd.DataFrame(index=value)]
    if isinstance(value, pd.DataFrame):
        value.to_parquet(folder / (name := f"{len(list(folder.iterdir()))}.parquet"), index=True)
        return "frame", [name]
    if any(value is each for each in _CONSTANTS.values()):
        return "constant", [value.__name__]
    if tag := type_tags.tag_of(value):
        return "tag", [tag]
    return ("object", [tag, vars(value)]) if (tag := type_tags.tag_of(type(value))) else None


def _instance(tag: str, state: dict[str, Any]) -> Any:
    instance = object.__new__(type_tags.find(tag))
    vars(instance).update(state)
    return instance
