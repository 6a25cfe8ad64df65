"""Ids that a sample submission builds from a test row's cells, such as `7_2024-01-31`."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeAlias

import pandas as pd

from xp.io import cells

Form: TypeAlias = list[tuple[str, str | None]]  # fixed texts, each followed by a column's cell

_IDS_SAMPLED = 10
_MOST_PARTS = 4
_LONGEST_JOINT = 12
_MOST_FORMS_TRIED = 10_000


def built_ids(wanted: pd.Series, pieces: Callable[[], Iterator[pd.DataFrame]]) -> pd.Series | None:
    """Each test row's id, if one way of joining its cells gives exactly the `wanted` ones."""
    if not wanted.is_unique:
        return None
    sampled = wanted.iloc[:: -(-len(wanted) // _IDS_SAMPLED)].str.slice(0, 200).tolist()
    parts = [{id_[a:b] for b in range(len(id_) + 1) for a in range(b)} for id_ in sampled]
    found: dict[str, set[str]] = {}
    for piece in pieces():
        for name, column in piece.items():
            text = cells.to_text(column)
            found.setdefault(name, set()).update(text[text.isin(set().union(*parts))].unique())
    values = {
        name: sorted(own & parts[0]) for name, own in found.items() if all(own & p for p in parts)
    }
    if not values:
        return None
    table = pd.concat(piece[list(values)].apply(cells.to_text) for piece in pieces())
    first, known = table.iloc[0].to_dict(), set(wanted)
    for form in islice(_forms(sampled[0], values, _MOST_PARTS), _MOST_FORMS_TRIED):
        if "".join(fixed + first.get(name, "") for fixed, name in form) in known:
            ids = pd.Series("", table.index, dtype="str")
            for fixed, name in form:
                ids = ids + fixed + (table[name] if name else "")
            if len(ids) == len(wanted) and ids.is_unique and ids.isin(wanted).all():
                return ids
    return None


def _forms(id_: str, values: dict[str, list[str]], most: int) -> Iterator[Form]:
    """The ways to cut one id into cells of distinct columns, with no digit between them."""
    joint = len(re.split(r"\d", id_)[0])
    if joint == len(id_):
        yield [(id_, None)]
    for start in range(min(joint, _LONGEST_JOINT) + 1 if most else 0):
        for name, own in values.items():
            others = {other: each for other, each in values.items() if other != name}
            for value in (value for value in own if id_.startswith(value, start)):
                for rest in _forms(id_[start + len(value) :], others, most - 1):
                    yield [(id_[:start], name), *rest]
