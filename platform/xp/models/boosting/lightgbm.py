"""LightGBM."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from xp.caching.digests import digest
from xp.core import Array, InputError, current, unknown
from xp.evaluation.losses import matching_loss
from xp.features.blocks import Blocks
from xp.models.boosting.base import BoostedTrees, TreeRows
from xp.models.boosting.rounds import Measure, Rounds

_BINNED_CELLS_KEPT = 500_000_000
_ROWS_FOR_USUAL_CATEGORIES = 1_000
_LOSSES = {
    "binary": "binary",
    "multiclass": "multiclass",
    "squared": "l2",
    "absolute": "l1",
    "quantile": "quantile",
    "relative": "mape",
    "poisson": "poisson",
    "gamma": "gamma",
}
_ONE_TREE_FOR_EACH_CLASS = (
    "multiclass",
    "softmax",
    "multiclassova",
    "multiclass_ova",
    "ova",
    "ovr",
)

# Training rows in LightGBM's bins, which every trial on the same features shares, and their cells.
_binned: dict[str, tuple[list[Any], int]] = {}


class LightGBM(BoostedTrees):
    """LightGBM for classes or values, with the parameter names of its scikit-learn interface.

    It stops early on a part of its training rows, never on the rows that are scored, and then
    trains again on all of them for as many rounds.

    Parameters
    ----------
    num_leaves : int
        The most leaves in a tree.
    max_depth : int
        The greatest depth of a tree, or -1 for no limit.
    min_child_samples : int
        The fewest rows in a leaf.
    min_child_weight : float
        The smallest sum of Hessians in a leaf.
    min_split_gain : float
        The smallest gain for which a leaf is split.
    subsample : float
        The share of rows that a tree sees.
    subsample_freq : int
        After how many rounds those rows are drawn again.
    colsample_bytree : float
        The share of columns that a tree sees.
    reg_alpha : float
        The L1 penalty on leaf values.
    reg_lambda : float
        The L2 penalty on leaf values.
    max_bin : int
        The most bins for a column's values.
    boosting_type : str
        LightGBM's kind of boosting, such as `gbdt` or `dart`.
    extra_trees : bool
        Try one random threshold for each column, which gives smoother fits.
    max_cat_threshold : int
        The most values of a category that one split sends to one side.

    Examples
    --------
    >>> X = np.arange(200.0)[:, None]
    >>> xp.LightGBM(n_estimators=50).fit(X, X[:, 0] > 99).predict(np.array([[3.0], [170.0]]))
    array([False,  True])
    """

    _: KW_ONLY
    num_leaves: int = 31
    max_depth: int = -1
    min_child_samples: int = 20
    min_child_weight: float = 1e-3
    min_split_gain: float = 0.0
    subsample: float = 1.0
    subsample_freq: int = 1
    colsample_bytree: float = 1.0
    reg_alpha: float = 0.0
    reg_lambda: float = 0.0
    max_bin: int = 255
    boosting_type: str = "gbdt"
    extra_trees: bool = False
    max_cat_threshold: int = 32

    objectives = _LOSSES
    metrics = _LOSSES | {"auc": "auc", "average_precision": "average_precision"}
    metric_key = "metric"
    is_same_on_any_threads = True

    def settings(self) -> dict[str, Any]:
        for name in self.extra or ():
            if name not in _aliases():
                raise unknown("parameter", name, _aliases(), " of LightGBM in `extra`")
            if _aliases()[name] == "categorical_feature":
                advice = "To read numbers as categories: --set text=COLUMN,COLUMN."
                raise InputError(f"`extra` cannot set {name}: the columns' types decide. {advice}")
        return {
            "verbosity": -1,
            # Together these give the same trees on any number of threads.
            "deterministic": True,
            "force_col_wise": not (self.extra or {}).get("force_row_wise"),
            "feature_pre_filter": False,  # so that bins do not depend on min_child_samples
        } | self._given(LightGBM, _aliases())

    def dataset_fields(self, y: Array, weights: Array | None) -> dict[str, Any]:
        """Arguments of `lightgbm.Dataset` besides the matrix, such as a ranker's `group`."""
        return {"label": y, "weight": weights}

    def _completed(self, settings: dict[str, Any], y: Array) -> dict[str, Any]:
        objective, classes = settings["objective"] or "none", len(getattr(self, "classes_", ()))
        gives_logits = objective in ("none", "cross_entropy_lambda", "xentlambda")
        self.link_ = "identity" if not classes else "logits" if gives_logits else "shares"
        # LightGBM's own limits leave no category of a small table large enough to split on.
        size = min(1, len(y) / _ROWS_FOR_USUAL_CATEGORIES)
        is_multiclass = classes > 2 or objective in _ONE_TREE_FOR_EACH_CLASS
        usual = {
            "num_class": max(2, classes) if is_multiclass else 1,
            "num_threads": self._threads(len(y)),
            "min_data_per_group": max(1, round(100 * size**2)),
            "cat_smooth": max(1, 10 * size),
        }
        if objective == "quantile" and (loss := matching_loss(current().control.metric)).kind:
            usual["alpha"] = loss.level
        return usual | settings | {"objective": objective}

    def _adds_trees(self, settings: dict[str, Any]) -> bool:
        return settings["boosting_type"] not in ("dart", "rf", "random_forest")

    def _datasets(
        self,
        X: Blocks,
        y: Array,
        weights: Array | None,
        settings: dict[str, Any],
        inner: tuple[Array, ...],
    ) -> list[Any]:
        import lightgbm

        fields = self.dataset_fields(y, weights)
        numbers = self.matrix_(X) if X.sparse_names else list(self.matrix_.columns(X))
        categorical = list(self.matrix_.categories)
        binning = self.max_bin, self.random_state, self.extra
        is_trial = current().control.on_epoch is not None  # so other fits of these rows will follow
        key = digest(numbers, categorical, fields, inner, binning) if is_trial else ""
        if (binned := _binned.pop(key, None)) is None:
            if isinstance(numbers, list):  # Arrow takes columns where they lie, with no copy
                numbers = pa.table(numbers, [f"Column_{place}" for place in range(len(numbers))])
            with _lightgbm_refusals():
                rows = lightgbm.Dataset(
                    numbers, categorical_feature=categorical, params=settings, **fields
                ).construct()
                del numbers
                parts = [rows.subset(part).construct() for part in inner]  # type: ignore[arg-type]
            binned = [rows, *parts], len(y) * len(self.matrix_.names)
        if is_trial:
            _binned[key] = binned
            while sum(cells for _, cells in _binned.values()) > _BINNED_CELLS_KEPT:
                del _binned[next(iter(_binned))]
        return binned[0]

    def _boost(
        self, settings: dict[str, Any], training: TreeRows, watched: TreeRows, rounds: Rounds
    ) -> Any:
        import lightgbm

        def own_loss(raw: Array, _dataset: Any) -> list[Measure]:
            own = watched.objective
            return [("objective", own.loss_at(raw), False)] if own else []

        def measure() -> list[Measure]:
            evaluate = booster.eval_train if watched is training else booster.eval_valid
            return [each[1:4] for each in evaluate(own_loss if watched.objective else None)]

        with _lightgbm_refusals():
            booster = lightgbm.Booster(dict(settings), training.dataset)
            if watched is not training:
                booster.add_valid(watched.dataset, "inner")
            booster.update(fobj=training.objective)
            while rounds.advance(measure):
                booster.update(fobj=training.objective)
        if rounds.patience:
            return booster
        return lightgbm.Booster(model_str=booster.model_to_string())  # without the training rows

    def _outputs(self, numbers: Any, threads: int) -> Array:
        is_raw = self.link_ == "logits"
        return np.asarray(self.booster_.predict(numbers, raw_score=is_raw, num_threads=threads))

    def _gains(self) -> Array:
        return np.asarray(self.booster_.feature_importance("gain"))

    def _contributions(self, numbers: Any) -> Any:
        values = self.booster_.predict(numbers, pred_contrib=True, num_threads=current().threads)
        if not sparse.issparse(numbers):
            return values
        return sparse.hstack(values if isinstance(values, list) else [values]).toarray()


@cache
def _aliases() -> dict[str, str]:
    """Every name of a parameter, with the one that `LightGBM` has for it, or else the main one."""
    from lightgbm.basic import _ConfigAliases

    ours = [name for name in LightGBM._get_param_names() if name != "extra"]
    return dict(zip(ours, ours, strict=True)) | {
        alias: next((name for name in names if name in ours), main)
        for main, names in _ConfigAliases._get_all_param_aliases().items()
        for alias in names
    }


@contextmanager
def _lightgbm_refusals() -> Iterator[None]:
    from lightgbm.basic import LightGBMError

    try:
        yield
    except LightGBMError as error:
        raise InputError(f"LightGBM refused to train: {str(error).strip()}") from error
