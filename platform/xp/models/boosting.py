"""Gradient-boosted trees."""

import math
import time
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from sklearn.utils.metaestimators import available_if

from xp.caching.digests import digest
from xp.core import Array, InputError, current, is_classification, learnt
from xp.features.blocks import Blocks
from xp.features.matrices import CodedMatrix
from xp.models.model import Model

if TYPE_CHECKING:
    import lightgbm

_NOT_FOR_LIGHTGBM = ("n_estimators", "early_stopping_rounds", "holdout", "refit_trees", "extra")
_CURVE_POINTS = 100
_MOST_SLOWING = 5
_TIME_TO_FIND_ROUNDS = 0.45  # of a time budget, as the fit on all rows follows
_SMALLEST_LOG_LOSS_GAIN = 1e-4  # on labels without noise, the loss creeps towards 0 for ever
_BINNED_CELLS_KEPT = 500_000_000


@dataclass
class _Binned:
    """Training rows in LightGBM's bins, which every trial on the same features can share."""

    everything: "lightgbm.Dataset"
    inner: tuple[Array, Array] | None
    cells: int

    @cached_property
    def parts(self) -> list["lightgbm.Dataset"]:
        return [self.everything.subset(rows).construct() for rows in self.inner or ()]  # type: ignore[arg-type]


_binned: dict[str, _Binned] = {}


def _stop_at(deadline: float, state: Any) -> None:
    import lightgbm

    if current().is_out_of_time(deadline):
        raise lightgbm.callback.EarlyStopException(state.iteration, state.evaluation_result_list)


class LightGBM(Model):
    """LightGBM for classes or values, with the parameter names of its scikit-learn interface.

    It stops early on a part of its training rows, never on the rows that are scored, and then
    trains again on all of them for as many rounds.

    Parameters
    ----------
    n_estimators : int
        The most boosting rounds.
    learning_rate : float
        How much each tree contributes.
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
    objective : str, optional
        LightGBM's objective. By default it follows the target and the metric.
    early_stopping_rounds : int, optional
        Rounds without a gain before stopping. With 0, exactly `n_estimators` are trained.
    holdout : float
        The share of training rows that early stopping watches.
    refit_trees : int
        Where stopping finds fewer trees than this, the second fit takes more and smaller steps, so
        `learning_rate` can be high and the search short.
    random_state : int, optional
        The seed. By default the run's.
    extra : dict, optional
        Any other LightGBM parameters.

    Examples
    --------
    >>> X = np.arange(200.0)[:, None]
    >>> xp.LightGBM(n_estimators=50).fit(X, X[:, 0] > 99).predict(np.array([[3.0], [170.0]]))
    array([False,  True])
    """

    _: KW_ONLY
    n_estimators: int = 2000
    learning_rate: float = 0.05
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
    objective: str | None = None
    early_stopping_rounds: int | None = 50
    holdout: float = 0.15
    refit_trees: int = 0
    random_state: int | None = None
    extra: dict[str, Any] | None = None
    booster_: "lightgbm.Booster" = learnt()
    matrix_: CodedMatrix = learnt()

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        import lightgbm

        y = np.asarray(y)
        if is_classification(y):
            self.classes_, y = np.unique(y, return_inverse=True)
        blocks, settings = Blocks.of(X), self.settings()
        self.matrix_ = CodedMatrix(blocks)
        useful_threads = current().threads_for(len(y) * len(self.matrix_.names))
        settings["num_threads"] = min(settings["num_threads"], useful_threads)
        try:
            binned = self._binned(blocks, y, sample_weight, settings)
            rounds = self._best_rounds(settings, binned) if binned.inner else self.n_estimators
            if binned.inner:
                rounds, settings = self._slowed(rounds, settings)
            curve = [] if binned.inner else [binned.everything]
            self.booster_ = self._boost(settings, binned.everything, rounds, curve, "train")
        except lightgbm.basic.LightGBMError as error:
            raise InputError(f"LightGBM refused to train: {str(error).strip()}") from error
        current().report.numbers["rounds"] = rounds
        return self

    @available_if(lambda self: hasattr(self, "classes_"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        raw = self._raw(X)
        return np.c_[1 - raw, raw][:, : len(self.classes_)] if raw.ndim == 1 else raw

    def predict(self, X: Any) -> Array:
        if hasattr(self, "classes_"):
            return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
        return self._raw(X)

    def importances(self) -> dict[str, float]:
        gains = self.booster_.feature_importance("gain")
        return {self.matrix_.names[i]: gains[i] / gains.sum() for i in np.flatnonzero(gains)}

    def settings(self) -> dict[str, Any]:
        """The parameters that LightGBM is given."""
        classes = len(getattr(self, "classes_", ()))
        values = "l1" if current().control.metric == "mae" else "l2"
        usual = "multiclass" if classes > 2 else "binary" if classes else values
        own = {name: getattr(self, name) for name in LightGBM._get_param_names()}
        return {name: value for name, value in own.items() if name not in _NOT_FOR_LIGHTGBM} | {
            "objective": self.objective or usual,
            "num_class": classes if classes > 2 else 1,
            "random_state": self.random_state or 0,
            "num_threads": current().threads,
            "verbosity": -1,
            # Together these give the same trees on any number of threads.
            "deterministic": True,
            "force_col_wise": True,
            "feature_pre_filter": False,  # so that bins do not depend on min_child_samples
            **(self.extra or {}),
        }

    def dataset_fields(self, y: Array, weights: Array | None) -> dict[str, Any]:
        """Arguments of `lightgbm.Dataset` besides the matrix, such as a ranker's `group`."""
        return {"label": y, "weight": weights}

    def _binned(
        self, X: Blocks, y: Array, weights: Array | None, settings: dict[str, Any]
    ) -> _Binned:
        import lightgbm

        context, fields = current(), self.dataset_fields(y, weights)
        numbers = self.matrix_(X) if X.sparse_names else list(self.matrix_.columns(X))
        categorical = list(self.matrix_.categories)
        wants_stopping = self.early_stopping_rounds and self.holdout
        inner = context.inner_split(y, self.holdout) if wants_stopping else None
        binning = self.max_bin, self.random_state, self.extra
        is_trial = context.control.on_epoch is not None  # so other fits of these rows will follow
        key = digest(numbers, categorical, fields, inner, binning) if is_trial else ""
        if (binned := _binned.pop(key, None)) is None:
            if isinstance(numbers, list):  # Arrow takes columns where they lie, with no copy
                numbers = pa.table(numbers, [f"Column_{place}" for place in range(len(numbers))])
            rows = lightgbm.Dataset(
                numbers, categorical_feature=categorical, params=settings, **fields
            )
            can_stop = inner is not None and len(inner[1]) > 0
            cells = len(y) * len(self.matrix_.names)
            binned = _Binned(rows.construct(), inner if can_stop else None, cells)
        if is_trial:
            _binned[key] = binned
            while sum(each.cells for each in _binned.values()) > _BINNED_CELLS_KEPT:
                del _binned[next(iter(_binned))]
        return binned

    def _best_rounds(self, settings: dict[str, Any], binned: _Binned) -> int:
        training, stopping = binned.parts
        now = time.monotonic()
        end = now + (current().control.deadline - now) * _TIME_TO_FIND_ROUNDS
        booster = self._boost(settings, training, self.n_estimators, [stopping], "inner", end)
        return booster.best_iteration or booster.current_iteration()

    def _slowed(self, rounds: int, settings: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        wanted = min(self.refit_trees // settings["num_class"], self.n_estimators)
        if wanted <= rounds or current().control.deadline < math.inf:
            return rounds, settings
        more = min(wanted, rounds * _MOST_SLOWING)
        return more, settings | {"learning_rate": settings["learning_rate"] * rounds / more}

    def _boost(
        self,
        settings: dict[str, Any],
        training: "lightgbm.Dataset",
        rounds: int,
        watched: list["lightgbm.Dataset"],
        name: str,
        deadline: float = math.inf,
    ) -> "lightgbm.Booster":
        import lightgbm

        history: dict[str, dict[str, list[float]]] = {}
        callbacks: list[Any] = [lightgbm.record_evaluation(history), partial(_stop_at, deadline)]
        if name == "inner":
            gain = _SMALLEST_LOG_LOSS_GAIN if hasattr(self, "classes_") else 0.0
            patience = self.early_stopping_rounds or 0
            callbacks.append(lightgbm.early_stopping(patience, True, False, min_delta=gain))
        booster = lightgbm.train(settings, training, rounds, watched, callbacks=callbacks)
        for by_metric in history.values():
            for metric, values in by_metric.items():
                for step in range(0, len(values), -(-len(values) // _CURVE_POINTS)):
                    current().report.curve(f"{name}_{metric}", step + 1, values[step])
        return booster

    def _raw(self, X: Any) -> Array:
        numbers = self.matrix_(Blocks.of(X))
        return np.asarray(self.booster_.predict(numbers, num_threads=current().threads))
