"""Which column of a file is which. It is inferred from the training file, once."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd

import xp
from xp_experiments.knowledge_graph.data import times

Role: TypeAlias = Literal["head", "relation", "tail", "date", "end", "truth", "skip"]
Roles: TypeAlias = tuple[Role, ...]

TRIPLE: Roles = ("head", "relation", "tail")
_TIMES: Roles = ("date", "end")

# Of two headings the earlier wins, and a role leaves its later ones to the roles below it.
_HEADINGS: dict[Role, str] = {
    "head": "head subject source src from subj sub entity1 node1 e1 h s",
    "relation": "relation predicate relationship property rel pred edge metaedge r p type label",
    "tail": "tail object target destination dst to obj entity2 node2 e2 o t",
    "date": "date start begin since validfrom from timestamp time datetime ts year day t",
    "end": "end until validto to",
    "truth": "truth label",
}
_SUFFIXES = ("", "id", "entity", "node", "name", "date", "time", "year", "type")
_FEWEST_FACTS = 20  # with fewer, counts say nothing
_FEWEST_STEPS = 11  # fewer whole numbers may as well be a rating


@dataclass(frozen=True)
class FactLayout:
    """The role of each column, and the header if the file has one."""

    roles: Roles
    header: tuple[str, ...] = ()

    @classmethod
    def infer(
        cls,
        cells: pd.DataFrame,
        path: Path,
        given: Sequence[Role] | None,
        others: Iterable[pd.DataFrame] = (),
    ) -> Self:
        """`others` are the first cells of the folder's other splits."""
        if (width := cells.shape[1]) < len(TRIPLE):
            raise xp.InputError(
                f"{path} has {width} columns. A fact is a head, a relation, a tail and perhaps a "
                "date, separated by tabs."
            )
        header = _own_header(cells) or (_first_row(cells) if _is_apart(cells, others) else ())
        body = cls((), header).body(cells, path)
        if given:
            return cls(_checked(given, width, path), header)
        named = roles_by_name(header)
        roles = _named_roles(named, body) if named else _unnamed_roles(body, path)
        for place, role in enumerate(roles):
            if role == "skip":
                name = repr(header[place]) if header and header[place] else place + 1
                xp.current().report.note(f"{path.name}: column {name} is not part of the facts.")
        return cls(roles, header)

    def of_other(self, cells: pd.DataFrame, path: Path) -> Self:
        """The layout of a validation or test file, which its own header may change."""
        header, width = _own_header(cells), cells.shape[1]
        if self.header and self.header in (header, _first_row(cells)):
            return self
        used = tuple(role for role in self.roles if role not in ("skip", "truth"))
        if named := roles_by_name(header):
            roles = _named_roles(named, type(self)((), header).body(cells, path))
            kept = (role if role in (*used, "truth") else "skip" for role in roles)
            return type(self)(tuple(kept), header)
        if width == len(self.roles):
            return type(self)(self.roles, header)
        if width > len(used) and _is_index(cells):
            return type(self)(("skip", *self.of_other(cells.iloc[:, 1:], path).roles), header)
        extras = [_extra_role(cells.iloc[:, n], cells, used) for n in range(len(used), width)]
        may_be_false = any(set(cells.iloc[:, n]) == {"0", "1"} for n in range(len(used), width))
        if width < len(TRIPLE) or may_be_false:
            raise xp.InputError(
                f"{path} has {width} columns, but a training fact is {', '.join(used)}. "
                "Give the file those columns, or a header that names them."
            )
        return type(self)((*used[:width], *(role or "skip" for role in extras)), header)

    def body(self, cells: pd.DataFrame, path: Path) -> pd.DataFrame:
        """The first piece of a file without its header."""
        if self.header and _first_row(cells) == self.header:
            cells = cells.iloc[1:]
        if cells.empty:
            raise xp.InputError(f"{path} has no facts.")
        return cells

    def named(self, cells: pd.DataFrame) -> pd.DataFrame:
        places = {role: self.roles.index(role) for role in _HEADINGS if role in self.roles}
        return cells.iloc[:, list(places.values())].set_axis(list(places), axis=1)


def roles_by_name(header: Sequence[str]) -> Roles | None:
    """None unless the headings name a head, a relation and a tail."""
    keys = [re.sub(r"[\W_]+", "", name).casefold() for name in header]
    roles: list[Role] = ["skip"] * len(keys)
    for role, headings in _HEADINGS.items():
        wanted = (word + suffix for word in headings.split() for suffix in _SUFFIXES)
        places = (keys.index(key) for key in wanted if key in keys)
        if (place := next((at for at in places if roles[at] == "skip"), None)) is not None:
            roles[place] = role
    return tuple(roles) if {*TRIPLE} <= {*roles} else None


def _first_row(cells: pd.DataFrame) -> tuple[str, ...]:
    return tuple(cells.iloc[0])


def _own_header(cells: pd.DataFrame) -> tuple[str, ...]:
    """The names that the format gives, or a first row of the usual headings."""
    numbers = tuple(map(str, range(cells.shape[1])))
    if not all(name.isdecimal() for name in cells):
        return tuple(cells)
    first = _first_row(cells)
    return first if roles_by_name(first) or first == ("", *numbers[:-1]) else ()


def _is_apart(cells: pd.DataFrame, others: Iterable[pd.DataFrame]) -> bool:
    """Whether the first row is a header in words of its own, which never come again.

    It must also stand above a column of numbers or dates, or start another split too.
    """
    first, rest = _first_row(cells), [column.iloc[1:] for _, column in cells.items()]
    return (
        len(cells) > _FEWEST_FACTS
        and all(re.fullmatch(r"\D*\d?", cell) for cell in first)
        and not any(column.isin([cell for cell in first if cell]).any() for column in rest)
        and (
            any(column.str.fullmatch(r"[-\d#/.,: ]+").all() for column in rest)
            or first in map(_first_row, others)
        )
    )


def _checked(given: Sequence[Role], width: int, path: Path) -> Roles:
    used = [role for role in given if role != "skip"]
    is_whole = {*TRIPLE} <= {*used} and ("end" not in used or "date" in used)
    if len(given) != width or len(set(used)) < len(used) or not is_whole:
        example = _option([*TRIPLE, *["skip"] * (width - len(TRIPLE))])
        raise xp.InputError(
            f"columns needs a role for each of the {width} columns of {path}, with head, relation "
            f"and tail once each, and no end without a date: {example}"
        )
    return tuple(given)


def _named_roles(named: Roles, body: pd.DataFrame) -> Roles:
    """Under another heading only dates count, and `label` only where it says true or false."""
    roles = list(named)
    if "truth" in roles and not _is_truth(body.iloc[:, roles.index("truth")], zero=True):
        roles[roles.index("truth")] = "skip"
    if "end" in roles and "date" not in roles:
        roles[roles.index("end")] = "date"
    for place, role in enumerate(roles):
        if role == "skip" and "date" not in roles and times.look_like_dates(body.iloc[:, place]):
            roles[place] = "date"
    return tuple(roles)


def _unnamed_roles(cells: pd.DataFrame, path: Path) -> Roles:
    width, roles = cells.shape[1], list[Role]()
    if width > len(TRIPLE) and _is_index(cells):
        roles.append("skip")
    for time in _TIMES:
        if width - len(roles) > len(TRIPLE) and times.look_like_dates(cells.iloc[:, len(roles)]):
            roles.append(time)
    start = len(roles)
    for place in range(start, start + 3):
        if (cells.iloc[:, place] == "").all():
            raise xp.InputError(f"Column {place + 1} of {path} is empty.")
    order, doubt = _order(cells.iloc[:, start : start + 3], path)
    found: list[Role | None] = [*roles, *order]
    while len(found) < width:
        found.append(_extra_role(cells.iloc[:, len(found)], cells, found))
    roles = [role or "skip" for role in found]
    if doubt:
        usual = [*roles[:start], *TRIPLE, *roles[start + 3 :]]
        raise xp.InputError(
            f"{path} may not be in the order head, relation, tail: {doubt}.\n"
            f"If it is: {_option(usual)}\nIf it is {', '.join(order)}: {_option(roles)}"
        )
    if None in found:
        column = cells.iloc[:, place := found.index(None)]
        advice = f"To leave it out: {_option(roles)}"
        if _numbers(column).notna().mean() > 0.5 and "end" not in roles:
            roles[place] = "end" if "date" in roles else "date"
            advice += f"\nIf it is a time: {_option(roles)}"
        held = xp.listed(column.unique(), 3)
        raise xp.InputError(f"Nothing says what column {place + 1} of {path} is: {held}.\n{advice}")
    return tuple(roles)


def _is_index(cells: pd.DataFrame) -> bool:
    """Row numbers that were saved with the rows, which may have been shuffled since."""
    first = cells.iloc[:, 0]
    if not (first.str.fullmatch(r"0|[1-9]\d{0,9}").all() and first.is_unique):
        return False
    if len(cells) < _FEWEST_FACTS:
        return first.tolist() in ([str(n + start) for n in range(len(cells))] for start in (0, 1))
    return bool(2 * cells.iloc[:, 1].nunique() > cells.iloc[:, 2:4].nunique().min())


def _order(cells: pd.DataFrame, path: Path) -> tuple[Roles, str | None]:
    """The likeliest order, and the cause of any doubt.

    Heads and tails share names, and there are far fewer relations. Another order than the usual
    one is certain only where both signs point to it.
    """
    values = [pd.Index(column.unique()) for _, column in cells.items()]
    counts = np.array([len(each) for each in values])
    others = [(values[1], values[2]), (values[0], values[2]), (values[0], values[1])]
    shared = np.array([one.isin(other).sum() for one, other in others])
    likeness = shared / (counts.sum() - counts - shared)
    by_names = (
        int(likeness.argmax()) if likeness.max() > max(0.1, 2 * np.median(likeness)) else None
    )
    by_count = int(counts.argmin()) if 2 * counts.min() <= np.median(counts) else None
    if len(cells) < _FEWEST_FACTS or by_names == 1 or {by_names, by_count} <= {1, None}:
        return TRIPLE, None
    place = next(each for each in (by_names, by_count) if each is not None)
    order: Roles = ("relation", "head", "tail") if place == 0 else ("head", "tail", "relation")
    evidence = f"its columns have {counts[0]:,}, {counts[1]:,} and {counts[2]:,} distinct values"
    if by_names != by_count:
        return order, evidence
    xp.current().report.note(f"{path.name} is read as {', '.join(order)}: {evidence}.")
    return order, None


def _extra_role(
    column: pd.Series, cells: pd.DataFrame, before: Sequence[Role | None]
) -> Role | None:
    """What a column after the triple is, or None if its cells allow several readings."""
    time: Role = "skip" if "end" in before else "end" if "date" in before else "date"
    if times.look_like_dates(column):
        return time
    if _is_truth(column, zero=False):
        return "truth"
    numbers = _numbers(column[~times.is_unknown(column)])
    if numbers.empty or (column.nunique() == 1 and len(column) >= _FEWEST_FACTS):
        return "skip"  # such as the zeros that end RE-Net's lines
    if numbers.isna().mean() > 0.5:
        return None
    if numbers.between(0, 1).all() and (numbers % 1 != 0).any():
        return "skip"  # a confidence
    if "date" in before:
        starts = _numbers(cells.iloc[:, before.index("date")])
        is_alike = _is_calendar(numbers) or numbers.isin(starts).mean() > 0.5
        is_end = is_alike and (numbers < starts[numbers.index]).mean() < 0.1
        return time if is_end else None
    triples = cells.iloc[:, [before.index(role) for role in TRIPLE]]
    return time if _are_times(numbers.dropna(), triples) else None


def _are_times(numbers: pd.Series, triples: pd.DataFrame) -> bool:
    """A calendar, numbers that the file is sorted by or that facts recur at, or steps."""
    steps = np.unique(numbers)
    recurring = triples.assign(at=numbers).drop_duplicates().iloc[:, :3].duplicated().mean()
    are_steps = (
        (steps % 1 == 0).all()
        and len(steps) >= _FEWEST_STEPS
        and steps[0] in (0, 1)
        and steps[-1] != 100  # per cent
        and steps[-1] < 2 * len(steps) * np.diff(steps).min()
        and (numbers <= steps[len(steps) // 4]).mean() < 0.6  # counts are mostly small
    )
    is_sorted = numbers.is_monotonic_increasing and len(steps) > 2
    is_short = len(numbers) < _FEWEST_FACTS
    return bool(is_short or _is_calendar(numbers) or is_sorted or recurring > 0.01 or are_steps)


def _is_calendar(numbers: pd.Series) -> bool:
    """Years, or whole numbers as large as Unix times and `20240131`."""
    are_large = numbers.between(1000, 2200).mean() > 0.95 or numbers.min() > 1e7
    return bool(are_large and (numbers % 1 == 0).all())


def _is_truth(column: pd.Series, *, zero: bool) -> bool:
    """Without a heading, 1 and 0 may as well be two times."""
    values = set(column.str.casefold().unique())
    pairs = [{"1", "-1"}, {"true", "false"}, *([{"1", "0"}] if zero else [])]
    return any(values <= pair if zero else values == pair for pair in pairs)


def _numbers(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column.str.replace(",", "."), errors="coerce")


def _option(roles: Sequence[str]) -> str:
    return xp.option("columns", roles)
