"""What a row's nearest training rows have as their target."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.base import clone

import xp
from xp_experiments.tabular.scaling import Scaler, target_columns

_FEWEST_ROWS = 50
_MOST_POINTS = 50_000
_COMMONEST_LEVELS = 12
_STEPS, _RATE, _QUERIES, _CANDIDATES = 40, 0.25, 128, 6_000
_WEAKEST_SCALE = 0.04  # of the strongest column's reach
_MOST_DIMENSIONS, _OFFSETS = 8, 4  # in more, a k-d tree is slow and neighbours are far
_MOST_CLASSES = 10


class Neighbours(xp.CrossFitted):
    """The mean target of a row's nearest training rows, and how far away those are.

    The distance is learnt: each column gets the scale at which neighbours predict the target best.
    For houses that finds the coordinates. It gives no columns under folds by time, or for over ten
    classes.

    Parameters
    ----------
    counts : list of int
        How many neighbours each mean is taken over.
    """

    counts: tuple[int, ...] = (3, 10, 30)
    columns_: xp.Columns = xp.learnt()
    scaler_: Scaler = xp.learnt()
    classes_: xp.Array | None = xp.learnt()
    used_: xp.Array = xp.learnt()
    scales_: xp.Array = xp.learnt()
    points_: xp.Array = xp.learnt()
    targets_: xp.Array = xp.learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        labels, self.used_ = np.asarray(y), np.arange(0)
        self.columns_ = xp.Columns().fit(X)
        if len(X) < _FEWEST_ROWS or xp.current().scheme.clock or not self.columns_.categories_:
            return self
        self.scaler_, self.classes_ = Scaler(xp.Blocks.of(self.columns_.transform(X))), None
        if labels.ndim == 1 and xp.is_classification(labels):
            classes, counts = np.unique(labels, return_counts=True)
            commonest = classes[np.argsort(-counts, kind="stable")]
            if len(classes) > _MOST_CLASSES:
                return self
            self.classes_ = commonest[: 1 if len(classes) == 2 else None]
        points = self._coordinates(X)
        scales = _learn_scales(points, target_columns(labels, self.classes_), xp.current().groups)
        reach = scales * points.std(axis=0)
        strongest = np.argsort(-reach, kind="stable")[:_MOST_DIMENSIONS]
        self.used_ = strongest[reach[strongest] > _WEAKEST_SCALE * reach.max()]
        self.scales_ = scales[self.used_]
        return self._remember(points, labels)

    @property
    def is_idle(self) -> bool:
        return not len(self.used_)

    def relearn(self, X: pd.DataFrame, y: xp.Array) -> Self:
        fresh: Self = clone(self)
        vars(fresh).update(vars(self))
        return fresh if self.is_idle else fresh._remember(self._coordinates(X), y)

    def transform(self, X: pd.DataFrame) -> pd.DataFrame | None:
        if self.is_idle:
            return None
        points = self._coordinates(X)[:, self.used_] * self.scales_
        places = np.arange(min(max(self.counts), len(self.points_))) + 1
        distances, nearest = self._tree.query(points, places)
        columns = {}
        for count in self.counts:
            rows = nearest[:, :count]
            columns[f"distance to {count} neighbours"] = distances[:, :count].mean(axis=1)
            for number, means in enumerate(self.targets_.T):
                columns[f"target {number} of {count} neighbours"] = means[rows].mean(axis=1)
        # Where a row lies among its neighbours tells trees which way to correct their mean.
        around = nearest[:, : self.counts[len(self.counts) // 2]]
        for number, (own, theirs) in enumerate(zip(points.T[:_OFFSETS], self.points_.T)):  # noqa: B905
            columns[f"offset {number} from the neighbours"] = own - theirs[around].mean(axis=1)
        return pd.DataFrame(columns, X.index, dtype=np.float32)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points_, leafsize=32, balanced_tree=False)  # halves a query's time

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name != "_tree"}

    def _coordinates(self, X: pd.DataFrame) -> xp.Array:
        scaled = self.scaler_(xp.Blocks.of(self.columns_.transform(X)))
        return self.scaler_.points(scaled, _COMMONEST_LEVELS)

    def _remember(self, points: xp.Array, y: xp.Array) -> Self:
        vars(self).pop("_tree", None)
        some = slice(None, None, -(-len(y) // _MOST_POINTS))
        self.points_ = points[some][:, self.used_] * self.scales_
        self.targets_ = target_columns(y, self.classes_)[some].astype(np.float32)
        return self


def _learn_scales(points: xp.Array, targets: xp.Array, groups: xp.Array | None) -> xp.Array:
    """Adam on the leave-one-out error of a mean that is weighted by exp(-distance).

    This is MLKR (Weinberger and Tesauro, 2007) with one scale for each column.
    """
    rng, (rows, width) = np.random.default_rng(xp.current().seed), points.shape
    points, targets = points.astype(np.float32), (targets - targets.mean(0)).astype(np.float32)
    groups = np.arange(rows) if groups is None or len(groups) != rows else pd.factorize(groups)[0]
    logs = np.full(width, np.log(8 / np.sqrt(width)))
    mean, square = np.zeros(width), np.zeros(width)
    for step in range(1, _STEPS + 1):
        others = rng.permutation(rows)[:_CANDIDATES]
        asked, scaled = others[:_QUERIES], points[others] * np.exp(logs, dtype=np.float32)
        own, norms = scaled[:_QUERIES], np.square(scaled).sum(axis=1)
        distances = np.sqrt(np.maximum(norms[:_QUERIES, None] + norms - 2 * own @ scaled.T, 1e-3))
        distances[groups[asked, None] == groups[others]] = 1e9
        weights = np.exp(np.maximum(distances.min(axis=1, keepdims=True) - distances, -30))
        weights /= weights.sum(axis=1, keepdims=True)
        fits = weights @ targets[others]
        misses = fits - targets[asked]
        pulls = (misses * fits).sum(axis=1, keepdims=True) - misses @ targets[others].T
        pulls *= weights / distances
        gradient = pulls.sum(axis=1) @ own**2 + pulls.sum(axis=0) @ scaled**2
        gradient -= 2 * (own * (pulls @ scaled)).sum(axis=0)
        mean, square = 0.8 * mean + 0.2 * gradient, 0.95 * square + 0.05 * gradient**2
        direction = mean / (1 - 0.8**step) / (np.sqrt(square / (1 - 0.95**step)) + 1e-12)
        logs -= _RATE * (1 - step / (_STEPS + 1)) * 2 * direction
    return np.asarray(np.exp(logs))
