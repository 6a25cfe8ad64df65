"""Fits a blend on some rows, together with the blends among its members.

An inner blend's stored prediction for one fold was fitted to the labels of the others. An outer
blender that learnt from those predictions would learn the labels that it is scored on.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from xp.core import Array, InputError, XpError
from xp.core.component import clone
from xp.ensemble.blender import Blender, Objective
from xp.ensemble.blenders import Mean
from xp.features.blocks import Blocks
from xp.results.alignment import like
from xp.results.outcome import Outcome
from xp.tasks.summaries import Summarises, for_any_width
from xp.tasks.target import Target


class Features(Protocol):
    """The feature sets beside a stack's members."""

    rows: pd.DataFrame
    test_rows: pd.DataFrame | None
    imports: frozenset[str]

    def fit(self, ids: pd.Index) -> tuple[Blocks, Callable[[pd.DataFrame], Any]]:
        """Learn from these rows alone. Gives their blocks, and what describes other rows."""


@dataclass(frozen=True)
class Blend:
    members: list[Outcome]
    blender: Blender
    features: Features | None = None


@dataclass(frozen=True)
class Node:
    """A blend whose members are other blends, or positions in a list of plain runs."""

    blend: Blend
    inner: list["Node | int"]
    metric: Any


@dataclass(frozen=True)
class FittedNode:
    blender: Any
    inner: list["FittedNode | int"]
    target: Target
    features: Features | None = None
    describe: Any = None

    def __call__(self, runs: Array, ids: pd.Index) -> Array:
        """`runs` holds the plain runs' predictions for the training rows `ids`."""
        if self.inner != list(range(len(runs))):
            runs = np.stack([runs[e] if isinstance(e, int) else e(runs, ids) for e in self.inner])
        return self.combine(runs, self.features.rows.loc[ids] if self.features else None)

    def combine(self, members: Array, rows: pd.DataFrame | None = None) -> Array:
        if self.describe:
            combined: Array = self.blender.combine(members, self.describe(rows))
        else:
            combined = for_any_width(self.target, self.blender.combine)(members)
        if combined.shape != members.shape[1:] or not np.isfinite(combined).all():
            raise XpError(f"{self.blender} must give finite numbers of shape {members.shape[1:]}.")
        return combined


def unfolded(blend: Blend) -> tuple[Node, list[Outcome]]:
    """The tree of blends, and the plain runs at its ends in the first member's order of rows."""
    first, runs = blend.members[0], list[Outcome]()

    def node_of(member: Outcome) -> Node | int:
        if member.blend and blend.blender.uses_labels:
            try:
                inner: Blend = member.blend()
                return Node(inner, list(map(node_of, inner.members)), member.task.metric_)
            except InputError as error:
                raise InputError(
                    f"{member.name} is a blend that cannot be fitted again in each fold: {error} "
                    "Learning from it would leak labels. Name its members in its place, or blend "
                    "with --method mean or --weights."
                ) from error
        runs.append(like(first, member))
        return len(runs) - 1

    return Node(blend, list(map(node_of, blend.members)), first.task.metric_), runs


@dataclass(frozen=True)
class Fitter:
    first: Outcome  # gives the folds
    runs: Array  # what blenders learn from: (plain runs, rows, columns)
    objective: Objective

    def fit(self, node: Node, rows: Array) -> FittedNode:
        """With the labels of `rows` and no others."""
        blend, objective, target = node.blend, self.objective.on(rows), self.objective.target
        if not isinstance(target, Summarises):
            objective = replace(objective, metric=node.metric)
        inner = [e if isinstance(e, int) else self.fit(e, rows) for e in node.inner]
        if not len(rows):
            equal = Mean().fit(np.empty((len(inner), 0, 0)), objective)
            return FittedNode(equal, inner, target)
        members = np.empty((len(inner), len(rows), *self.runs.shape[2:]), self.runs.dtype)
        for place, each in enumerate(node.inner):
            if isinstance(each, int):
                members[place] = self.runs[each, rows]
            else:
                members[place] = self._cross_fitted(each, rows)
        blender: Any = clone(blend.blender)
        if blend.features is None:
            return FittedNode(blender.fit(members, objective), inner, target)
        blocks, describe = blend.features.fit(self.first.truth.ids[rows])
        fitted = blender.fit(members, objective, blocks)
        return FittedNode(fitted, inner, target, blend.features, describe)

    def folds(self, node: Node, among: Array) -> list[tuple[Array, Array]]:
        """Under folds by time, a stack learns from earlier folds only. The first gets the mean."""
        pairs, folds = list(self.first.cross_fitting(among)), self.first.folds
        if not (self.first.forward and node.blend.blender.needs_same_folds):
            return pairs
        return [(others[folds[others] < folds[rows[0]]], rows) for others, rows in pairs]

    def _cross_fitted(self, node: Node, among: Array) -> Array:
        predictions = np.empty((len(among), *self.runs.shape[2:]))
        for others, rows in self.folds(node, among):
            blended = self.fit(node, others)(self.runs[:, rows], self.first.truth.ids[rows])
            predictions[np.searchsorted(among, rows)] = blended
        return predictions
