"""Finds what training rows share with each other more often than test rows share it with them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from xp.core import Array
from xp.core.folds import Folds
from xp.features import traits
from xp.features.roles import column_roles
from xp.features.traits import NEARLY_ALL
from xp.io.cells import to_groups

_FEWEST_ENTITIES = 4
_FEWEST_IF_SOME_ARE_KNOWN = 20  # with fewer values, a few new ones are a category's drift
_SMALLEST_GAP, _TELLING_GAP = 0.02, 0.4
_SIGMAS = 4.0
_LARGEST_GROUP = 0.2  # as a share of the rows
_FEWEST_EXPECTED = 30  # known subjects among the test rows; fewer may be missing by chance


@dataclass(frozen=True)
class Kinship:
    """Something that rows have in common: an entity, all their cells, or an entity's attribute."""

    kind: Literal["entity", "twins", "attribute"]
    column: str | None
    codes: Array  # from 0, one for each training row; -1 where the cell is missing
    in_training: float  # the share of training rows that have it in common with another
    in_test: float  # the share of test rows that have it in common with a training row
    test_rows: int

    @property
    def is_new(self) -> bool:
        return self.in_test <= (1 - NEARLY_ALL) * self.in_training

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1


def kinships(training: pd.DataFrame, test: pd.DataFrame) -> Iterator[Kinship]:
    """The columns whose values repeat in training far more than the test rows repeat them."""
    for name in training.columns.intersection(test.columns):
        ours, theirs = training[name], test[name]
        if traits.is_number(ours) != traits.is_number(theirs) or not _may_be_new(ours, theirs):
            continue
        codes, values = pd.factorize(ours)
        known = theirs.dropna()
        usual = _repeated(codes)[codes >= 0].mean()
        found = Kinship("entity", name, codes, usual, known.isin(values).mean(), len(known))
        fewest = _FEWEST_ENTITIES if found.is_new else _FEWEST_IF_SOME_ARE_KNOWN
        if len(values) < fewest or not _is_telling(usual, len(ours), found):
            continue
        if _names_entities(ours, theirs, found.is_new):
            yield found
        elif usual - found.in_test >= _TELLING_GAP and not _is_shifted(ours, theirs):
            yield Kinship("attribute", name, codes, usual, found.in_test, len(known))


def twins(training: pd.DataFrame, test: pd.DataFrame | None, names: list[str]) -> Kinship | None:
    """Without test rows, the twins that new rows would have by chance stand in for theirs."""
    frames = [training] if test is None else [training, test]
    ours, *theirs = traits.twin_codes(frames, names)
    codes = pd.factorize(ours)[0]
    if (usual := _repeated(codes).mean()) < _SMALLEST_GAP:
        return None
    if test is None:
        in_test, rows = _by_chance(training[names]), len(codes)
        in_test = usual if in_test > usual / 10 else 0.0  # related columns make chance likelier
    else:
        in_test, rows = np.isin(theirs[0], ours).mean(), len(test)
    found = Kinship("twins", None, codes, usual, in_test, rows)
    return found if _is_telling(usual, len(codes), found) else None


def row_numbers(training: pd.DataFrame, test: pd.DataFrame) -> list[str]:
    """Columns of whole numbers that never repeat, and that the test rows take from elsewhere."""
    return [
        name
        for name in training.columns.intersection(test.columns)
        if len(training) >= 30
        and traits.is_number(test[name])
        and traits.is_whole(training[name])
        and not traits.is_named_like_time(name)
        and traits.share_outside(training[name], test[name]) >= NEARLY_ALL
        and traits.never_repeats(training[name])
    ]


def to_keep_apart(found: Collection[Kinship], by_time: Folds | None) -> dict[int, float]:
    """Which of `found`, by position, folds must respect, and for what share of its values.

    The one that parts test rows most comes first. Another joins it only if the test rows share
    none of it and folds would still share much.
    """
    listing = list(found)
    usable = {
        place: met
        for place, each in enumerate(listing)
        if not (by_time and _follows_time(each, by_time))
        and _is_telling(met := _met(each, by_time, []), len(each.codes), each, by_time is not None)
    }
    if not usable:
        return {}
    gaps = {place: met - listing[place].in_test for place, met in usable.items()}
    kinds = ["entity", "twins", "attribute"]
    order = sorted(usable, key=lambda at: (kinds.index(listing[at].kind), listing[at].count))
    first = next(place for place in order if gaps[place] >= 0.85 * max(gaps.values()))
    is_whole = listing[first].is_new or listing[first].kind == "attribute"
    chosen = {first: 1.0 if is_whole else gaps[first] / usable[first]}
    for place in order:
        each, apart = listing[place], [listing[at].codes for at in chosen]
        if place not in chosen and is_whole and each.is_new and each.kind != "attribute":
            met = _met(each, by_time, apart)
            if _is_telling(met, len(each.codes), each, each.kind == "entity"):
                chosen[place] = 1.0
    return chosen


def spans(kinship: Kinship, groups: Array, by_time: Folds | None) -> bool:
    """Whether folds that keep these groups whole still share much of it."""
    return _met(kinship, by_time, [groups]) - kinship.in_test >= _TELLING_GAP


def units_of(kinship: Kinship, share: float, training: pd.DataFrame, ids: pd.Index) -> Array:
    """A group for each row. Only `share` of the values stay whole, and the rest part into rows.

    The numbers depend on values and ids alone, so the order of the file changes nothing.
    """
    rank = np.argsort(ids.argsort())
    if kinship.column is None:
        codes = pd.Series(rank).groupby(kinship.codes).transform("min").to_numpy()
    else:
        codes = to_groups(training[kinship.column])
    is_whole = (kinship.codes >= 0) & (pd.util.hash_array(codes + 1) / 2.0**64 <= share)
    return np.asarray(np.where(is_whole, codes, codes.max() + 1 + rank))


def are_new(subjects: Array, of_test: Array) -> bool:
    """Whether test subjects occur in training under a quarter as often as held-out ones would."""
    known, asked = pd.Series(subjects.ravel()), pd.Series(of_test.ravel())
    usual = known.duplicated(keep=False).mean()
    expected, found = usual * len(asked), asked.isin(known).sum()
    return bool(usual > 0.1 and expected >= _FEWEST_EXPECTED and found < expected / 4)


def connected(subjects: Array) -> Array | None:
    """Groups of the rows that a chain of subjects joins, or None if one would be too large."""
    nodes = pd.factorize(subjects.ravel())[0].reshape(subjects.shape)
    first, size = np.repeat(nodes[:, 0], nodes.shape[1]), nodes.max() + 1
    edges = sparse.coo_array((np.ones(nodes.size), (first, nodes.ravel())), shape=(size, size))
    groups = connected_components(edges, directed=False)[1][nodes[:, 0]]
    largest = np.bincount(groups).max()
    if largest > max(_LARGEST_GROUP * len(groups), np.bincount(nodes.ravel()).max()):
        return None
    if largest > len(groups) / 2:
        return None
    # Numbered by their subjects, so that the order of the rows changes nothing.
    return to_groups(pd.Series(subjects[:, 0]).groupby(groups).transform("min"))


def _repeated(codes: Array) -> Array:
    return np.asarray((codes >= 0) & (np.bincount(codes + 1)[codes + 1] > 1))


def _by_chance(rows: pd.DataFrame) -> float:
    """The share of rows with a twin once each column is shuffled by itself."""
    rng = np.random.default_rng(0)
    shuffled = {n: rng.permutation(np.sort(to_groups(column))) for n, column in rows.items()}
    (codes,) = traits.twin_codes([pd.DataFrame(shuffled)], list(shuffled))
    return float(_repeated(codes).mean())


def _may_be_new(ours: pd.Series, theirs: pd.Series) -> bool:
    """Whether a sample leaves room for values that repeat in training and are missing in test."""
    rng, size = np.random.default_rng(0), max(3_000, int(30 * np.sqrt(len(ours))))
    some, others = (
        column.iloc[rng.choice(len(column), min(size, len(column)), replace=False)].dropna()
        for column in (ours, theirs)
    )
    if len(others) == 0 or len(some) - len(values := some.unique()) < (
        10 if size < len(ours) else 3
    ):
        return False
    return bool(others.isin(values).mean() < NEARLY_ALL)


def _is_telling(usual: float, rows: int, kinship: Kinship, is_noisy: bool = False) -> bool:
    """Whether test rows meet their kin less often than `usual`, by more than chance."""
    gap, tests = usual - kinship.in_test, kinship.test_rows
    pooled = (usual * rows + kinship.in_test * tests) / (rows + tests)
    error = np.sqrt(pooled * (1 - pooled) * (2 / rows + 1 / tests))  # kin come in pairs
    return bool(gap >= max(_TELLING_GAP if is_noisy else _SMALLEST_GAP, usual / 4, _SIGMAS * error))


def _names_entities(ours: pd.Series, theirs: pd.Series, is_new: bool) -> bool:
    if is_datetime64_any_dtype(ours):
        return False
    if not traits.is_number(ours):
        return column_roles(ours.to_frame())[ours.name] != "text"
    if not traits.is_whole(ours):
        return False
    if traits.is_named_like_key(ours.name):
        return True
    if traits.is_named_like_time(ours.name):
        return False
    both = pd.concat([ours, theirs]).dropna()
    distinct = both.nunique()
    is_dense = distinct >= NEARLY_ALL * (float(both.max()) - float(both.min()))
    goes_on = distinct >= 30 and traits.share_outside(ours, theirs) >= NEARLY_ALL
    is_counted = ours.is_monotonic_increasing or goes_on
    return bool((is_new and is_counted) or (is_dense and distinct >= 100))


def _is_shifted(ours: pd.Series, theirs: pd.Series) -> bool:
    """Whether a quantity has new values because it drifted, not because it is of new entities."""
    return traits.is_number(ours) and traits.share_outside(ours, theirs) > 0.3


def _follows_time(kinship: Kinship, by_time: Folds) -> bool:
    """Whether its values take turns, as months do, so that folds by time part them already."""
    assert by_time.times is not None
    codes = kinship.codes[np.argsort(by_time.times, kind="stable")]
    takes_turns = np.count_nonzero(np.diff(codes)) <= 2 * kinship.count
    is_calendar = kinship.kind == "attribute" and traits.is_named_like_time(kinship.column)
    return bool(takes_turns or is_calendar)


def _met(kinship: Kinship, by_time: Folds | None, apart: list[Array]) -> float:
    """The share of scored rows whose kin a fold would train on, if it kept `apart` whole."""
    codes = kinship.codes
    meets = _repeated(codes)
    for groups in apart:
        meets &= pd.Series(groups).groupby(codes).transform("nunique").to_numpy() > 1
    if by_time is None:
        return float(meets[codes >= 0].mean())
    shares = [
        (meets & np.isin(codes, codes[by_time.training(number)]))[by_time.held_out(number)].mean()
        for number in by_time.numbers
    ]
    return float(np.mean(shares)) if shares else 0.0
