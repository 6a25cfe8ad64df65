"""Feature sets whose columns pass through a further step, such as a selector."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from xp.core import Array, InputError, as_columns, current, is_classification, learnt
from xp.features import blocks, kinds
from xp.features.blocks import Blocks
from xp.features.matrices import CodedMatrix, FilledMatrix
from xp.features.seeding import seeded


class Chain(kinds.FeatureSet):
    """Hands the columns of some feature sets to a further transformer, within each fold.

    The transformer gets finite numbers, as a third party's model does, and learns from cross-fitted
    values where a feature set turns labels into values. What a selector keeps goes on as it was,
    with its name, categories and gaps.

    Parameters
    ----------
    features : object
        A feature set, or a list or dict of them.
    then : object
        Any scikit-learn transformer or pipeline, or a feature set, which gets a frame.

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest
    >>> rows = pd.DataFrame({"x": [1, 5, 2, 4, 6, 1], "city": ["Oslo", "Rome"] * 3})
    >>> chain = xp.Chain(xp.Columns(), SelectKBest(k=1)).fit(rows, np.array([0, 1] * 3))
    >>> chain.get_feature_names_out().tolist()
    ['city']
    """

    features: Any
    then: Any
    features_: dict[str, Any] = learnt()
    then_: Any = learnt()
    matrix_: FilledMatrix | None = learnt()
    kept_: Array | None = learnt()  # by a selector: positions among the columns
    coded_: CodedMatrix | None = learnt()
    names_: list[str] | None = learnt()
    width_: int = learnt()

    cross_fits_itself = True

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> Any:
        y = None if y is None else np.asarray(y)
        seed = current().seed
        self.features_ = {name: seeded(each, seed) for name, each in self._named().items()}
        given = Blocks({n: kinds.fit_block(n, each, X, y) for n, each in self.features_.items()})
        if not given.names:
            raise InputError(f"The feature sets before {self.then} give no columns.")
        self.then_, self.kept_ = seeded(self.then, seed), None
        is_selector = hasattr(self.then_, "get_support")
        wants_frame = kinds.picks_columns(self.then_) and not is_selector
        self.matrix_ = None if wants_frame else FilledMatrix(given, keep_sparse=True)
        if is_selector:
            self.kept_ = self._selected(given, y)
            output = self._kept(given, X.index)
        else:
            output = kinds.fit_output(self.then_, self._input(given, X.index), y)
        self.names_ = list(map(str, output.columns)) if hasattr(output, "columns") else None
        self.width_ = getattr(output, "shape", (0, 0))[1]
        return output

    def transform(self, X: pd.DataFrame) -> Any:
        given = Blocks({n: blocks.transform(n, each, X) for n, each in self.features_.items()})
        if self.kept_ is None:
            return self.then_.transform(self._input(given, X.index))
        return self._kept(given, X.index)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        numbered = (f"{type(self.then).__name__.lower()}{at}" for at in range(self.width_))
        return np.array(self.names_ or list(numbered), dtype=object)

    def _named(self) -> Mapping[str, Any]:
        if isinstance(self.features, Mapping):
            return self.features
        sets = self.features if isinstance(self.features, list | tuple) else [self.features]
        return {f"{type(each).__name__.lower()}_{at + 1}": each for at, each in enumerate(sets)}

    def _input(self, given: Blocks, ids: pd.Index) -> Any:
        return given.frame().set_axis(ids) if self.matrix_ is None else self.matrix_(given)

    def _selected(self, given: Blocks, y: Array | None) -> Array:
        """The columns that any target wants. A category stays if one of its indicators does."""
        assert self.matrix_ is not None
        from sklearn.feature_selection import f_classif, f_regression  # slow to import

        has_values = y is not None and not is_classification(y)
        if has_values and getattr(self.then_, "score_func", None) is f_classif:
            self.then_.score_func = f_regression  # the default would take each value for a class
        numbers, targets = self.matrix_(given), [None] if y is None else as_columns(y).T
        with np.errstate(divide="ignore", invalid="ignore"):
            wanted = np.any([self.then_.fit(numbers, each).get_support() for each in targets], 0)
        dense = given.without(*given.sparse_names)
        self.coded_ = CodedMatrix(dense) if given.sparse_names else None
        origins = self.matrix_.origins()
        rest = len(dense.column_names()) + np.arange(numbers.shape[1] - len(origins))
        return np.unique(np.append(origins, rest)[wanted])

    def _kept(self, given: Blocks, ids: pd.Index) -> Any:
        """Beside a sparse block, whose columns come last, categories are their codes."""
        if self.coded_ is None:
            return given.frame().iloc[:, self.kept_].set_axis(ids)
        dense = given.without(*given.sparse_names)
        parts = [given[name] for name in given.sparse_names]
        if dense.names:
            parts.insert(0, sparse.csr_matrix(self.coded_(dense)))
        return sparse.hstack(parts, format="csr")[:, self.kept_]


def chained(features: Mapping[str, Any]) -> dict[str, Any]:
    """An experiment's feature sets, where a selector takes the place of those before it."""
    result: dict[str, Any] = {}
    for name, each in features.items():
        earlier = {n: s for n, s in result.items() if not isinstance(s, kinds.Augmentation)}
        if earlier and hasattr(each, "get_support"):
            result = {n: s for n, s in result.items() if n not in earlier}
            each = Chain(earlier, each)
        result[name] = each
    return result
