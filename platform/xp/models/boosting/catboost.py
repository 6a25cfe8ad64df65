"""CatBoost, an extra."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from xp.core import Array, InputError, current, import_extra
from xp.features.blocks import Blocks
from xp.models.boosting.base import BoostedTrees, TreeRows
from xp.models.boosting.gpu import cuda_device
from xp.models.boosting.rounds import Measure, Rounds

_ALIASES = {
    "iterations": "n_estimators",
    "num_boost_round": "n_estimators",
    "num_trees": "n_estimators",
    "eta": "learning_rate",
    "loss_function": "objective",
    "od_wait": "early_stopping_rounds",
    "random_seed": "random_state",
    "max_depth": "depth",
    "reg_lambda": "l2_leaf_reg",
    "colsample_bylevel": "rsm",
    "max_bin": "border_count",
}
# Told of fewer, CatBoost combines no categories, and the second fit would not be like the first.
_FEWEST_ROUNDS_PLANNED = 200
_LOSSES = {
    "binary": "Logloss",
    "multiclass": "MultiClass",
    "squared": "RMSE",
    "absolute": "MAE",
    "quantile": "Quantile:alpha={}",
    "relative": "MAPE",
    "poisson": "Poisson",
    "gamma": "Tweedie:variance_power=1.99",  # its power must stay below gamma's 2
}


class CatBoost(BoostedTrees):
    """CatBoost, with its statistics of categories and their pairs. It needs the extra `catboost`.

    It stops early on a part of its training rows, never on the rows that are scored, and then
    trains again on all of them for as many rounds.

    Parameters
    ----------
    objective : str, optional
        CatBoost's loss function. By default it follows the target and the metric.
    depth : int
        The depth of every tree.
    l2_leaf_reg : float
        The L2 penalty on leaf values.
    random_strength : float
        How much noise is added to the scores of splits.
    rsm : float, optional
        The share of columns that a split sees. By default all, which a GPU requires.
    border_count : int, optional
        The most borders between a column's bins. By default CatBoost's choice.
    one_hot_max_size : int, optional
        Categories with up to so many values get indicators. By default CatBoost's choice.
    max_ctr_complexity : int, optional
        The most categories that one statistic combines. By default CatBoost's choice.
    device : str
        `cpu`, `cuda`, `cuda:N`, or `auto` for CUDA where there is one. It predicts on the CPU.

    Examples
    --------
    >>> X = pd.DataFrame({"city": ["Oslo", "Rome", "Lima"] * 40})
    >>> xp.CatBoost(n_estimators=50).fit(X, X["city"] == "Rome").predict(X[:3])
    array([False,  True, False])
    """

    _: KW_ONLY
    learning_rate = 0.1
    depth: int = 6
    l2_leaf_reg: float = 3.0
    random_strength: float = 1.0
    rsm: float | None = None
    border_count: int | None = None
    one_hot_max_size: int | None = None
    max_ctr_complexity: int | None = None
    device: str = "auto"

    objectives = _LOSSES
    metrics = _LOSSES | {"auc": "AUC", "average_precision": "PRAUC"}
    metric_key = "eval_metric"

    def settings(self) -> dict[str, Any]:
        return self._given(CatBoost, _ALIASES)

    def _completed(self, settings: dict[str, Any], y: Array) -> dict[str, Any]:
        if not (objective := settings["objective"]):
            raise InputError("CatBoost takes no function as its objective. Name one of its losses.")
        if hasattr(self, "classes_"):
            if len(self.classes_) > 2 and not objective.startswith("MultiClass"):
                raise InputError(f"{objective} cannot learn {len(self.classes_)} classes.")
            if len(self.classes_) == 1:  # which its losses of classes refuse
                objective = "CrossEntropy"
                settings = settings | {"objective": objective, "eval_metric": objective}
            has_logits = objective.startswith(("Logloss", "CrossEntropy", "Focal", "MultiClass"))
            self.link_ = "logits" if has_logits else "shares"
        else:
            self.link_ = "exponent" if objective.startswith(("Poisson", "Tweedie")) else "identity"
        gpu = cuda_device(settings["device"])
        usual: dict[str, Any] = {
            "thread_count": current().threads,
            "logging_level": "Silent",
            "allow_writing_files": False,
            "allow_const_label": True,
            "use_best_model": False,
        } | ({} if gpu is None else {"task_type": "GPU", "devices": str(gpu), "metric_period": 1})
        if not np.ptp(y):  # its usual sampling goes by gradients, and fails where all are 0
            usual["bootstrap_type"] = "No"
        given = {name: value for name, value in settings.items() if value is not None}
        del given["device"]
        if given.keys() & {"verbose", "verbose_eval", "silent"}:  # it takes only one of them
            del usual["logging_level"]
        return usual | given

    def _trees_per_round(self) -> int:
        return 1

    def _datasets(
        self,
        X: Blocks,
        y: Array,
        weights: Array | None,
        settings: dict[str, Any],
        inner: tuple[Array, ...],
    ) -> list[Any]:
        parts = self._parts(X, y, weights, inner)
        with _catboost_refusals():
            return [self._pool(part, label=labels, weight=weight) for part, labels, weight in parts]

    def _boost(
        self, settings: dict[str, Any], training: TreeRows, watched: TreeRows, rounds: Rounds
    ) -> Any:
        wanted, side = settings["eval_metric"], "learn" if watched is training else "validation"
        first = wanted if isinstance(wanted, str) else next(iter(wanted), settings["objective"])

        def measure(history: Mapping[str, Mapping[str, list[float]]]) -> list[Measure]:
            is_gain = _catboost().core.is_maximizable_metric
            found = [
                (name.partition(":")[0].lower(), values[rounds.done - 1], is_gain(name))
                for name, values in history[side].items()
            ]
            return sorted(found, key=lambda each: each[0] != first.partition(":")[0].lower())

        def after_iteration(state: Any) -> bool:
            return rounds.advance(partial(measure, state.metrics))

        options: dict[str, Any] = {} if watched is training else {"eval_set": watched.dataset}
        if is_on_gpu := settings.get("task_type") == "GPU":  # where CatBoost takes no callback
            options["early_stopping_rounds"] = rounds.patience or None
        else:
            options["callbacks"] = [SimpleNamespace(after_iteration=after_iteration)]
        with _catboost_refusals():
            most = max(rounds.most, _FEWEST_ROUNDS_PLANNED)
            booster = _catboost().CatBoost(settings | {"iterations": most, "eval_metric": first})
            booster.fit(training.dataset, **options)
        replay = partial(measure, booster.get_evals_result())
        while is_on_gpu and rounds.done < booster.tree_count_ and rounds.advance(replay):
            pass
        if booster.tree_count_ > rounds.done:
            booster.shrink(rounds.done)
        return booster

    def _pool(self, numbers: Any, **fields: Any) -> Any:
        """Categories must be whole numbers, so a missing or new one is -1."""
        categories = list(self.matrix_.categories)
        if categories:
            if sparse.issparse(numbers):
                numbers = sparse.csc_matrix(numbers)
                codes = numbers[:, categories].toarray()
                numbers = pd.DataFrame.sparse.from_spmatrix(numbers)
            else:
                codes, numbers = numbers[:, categories], pd.DataFrame(numbers, copy=False)
            for at, column in zip(categories, codes.T, strict=True):
                numbers[at] = np.nan_to_num(column, nan=-1).astype(np.int32)
        threads = current().threads
        return _catboost().Pool(numbers, cat_features=categories, thread_count=threads, **fields)

    def _outputs(self, numbers: Any, threads: int) -> Array:
        raw = self.booster_.predict(self._pool(numbers), "RawFormulaVal", thread_count=threads)
        return np.asarray(raw)

    def _gains(self) -> Array:
        changes: Array = self.booster_.get_feature_importance(type="PredictionValuesChange")
        return np.nan_to_num(changes)

    def _contributions(self, numbers: Any) -> Any:
        rows, threads = self._pool(numbers), current().threads
        return self.booster_.get_feature_importance(rows, type="ShapValues", thread_count=threads)


def _catboost() -> Any:
    return import_extra("catboost", "catboost")


@contextmanager
def _catboost_refusals() -> Iterator[None]:
    try:
        yield
    except _catboost().CatBoostError as error:
        cause = re.sub(r"^\S+:\d+: ", "", str(error))
        raise InputError(f"CatBoost refused to train: {cause}") from error
