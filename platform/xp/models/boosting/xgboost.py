"""XGBoost, an extra."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from scipy import sparse

from xp.core import Array, InputError, current, import_extra
from xp.evaluation.losses import matching_loss
from xp.features.blocks import Blocks
from xp.models.boosting.base import BoostedTrees, TreeRows
from xp.models.boosting.gpu import cuda_device
from xp.models.boosting.rounds import Measure, Rounds

_ALIASES = {
    "num_boost_round": "n_estimators",
    "num_round": "n_estimators",
    "eta": "learning_rate",
    "min_split_loss": "gamma",
    "alpha": "reg_alpha",
    "lambda": "reg_lambda",
    "seed": "random_state",
    "n_jobs": "nthread",
}
_IS_GAIN = re.compile(r"(auc|aucpr|pre|map|ndcg)([@-].*)?")
_LARGEST = np.finfo(np.float32).max


class XGBoost(BoostedTrees):
    """XGBoost for classes or values, with native categories. It needs the extra `xgboost`.

    It stops early on a part of its training rows, never on the rows that are scored, and then
    trains again on all of them for as many rounds.

    Parameters
    ----------
    max_depth : int
        The greatest depth of a tree.
    min_child_weight : float
        The smallest sum of Hessians in a leaf.
    gamma : float
        The smallest gain for which a leaf is split.
    subsample : float
        The share of rows that a tree sees.
    colsample_bytree : float
        The share of columns that a tree sees.
    reg_alpha : float
        The L1 penalty on leaf values.
    reg_lambda : float
        The L2 penalty on leaf values.
    max_bin : int
        The most bins for a column's values.
    device : str
        `cpu`, `cuda`, `cuda:N`, or `auto` for CUDA where there is one. It predicts on the CPU.

    Examples
    --------
    >>> X = np.arange(200.0)[:, None]
    >>> xp.XGBoost(n_estimators=50).fit(X, X[:, 0] > 99).predict(np.array([[3.0], [170.0]]))
    array([False,  True])
    """

    _: KW_ONLY
    max_depth: int = 6
    min_child_weight: float = 1.0
    gamma: float = 0.0
    subsample: float = 1.0
    colsample_bytree: float = 1.0
    reg_alpha: float = 0.0
    reg_lambda: float = 1.0
    max_bin: int = 256
    device: str = "auto"

    objectives = {
        "binary": "binary:logistic",
        "multiclass": "multi:softprob",
        "squared": "reg:squarederror",
        "absolute": "reg:absoluteerror",
        "quantile": "reg:quantileerror",
        "relative": "reg:absoluteerror",
        "poisson": "count:poisson",
        "gamma": "reg:gamma",
    }
    metrics = {
        "binary": "logloss",
        "multiclass": "mlogloss",
        "squared": "rmse",
        "absolute": "mae",
        "quantile": "quantile",
        "relative": "mape",
        "poisson": "poisson-nloglik",
        "gamma": "gamma-deviance",
        "auc": "auc",
        "average_precision": "aucpr",
    }
    metric_key = "eval_metric"

    def settings(self) -> dict[str, Any]:
        return self._given(XGBoost, _ALIASES)

    def __getstate__(self) -> dict[str, Any]:
        """XGBoost's own format opens in its later versions, and its pickles may not."""
        if not hasattr(self, "booster_"):
            return vars(self)
        return vars(self) | {"booster_": self.booster_.save_raw("ubj")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "booster_" in state:
            self.booster_ = _xgboost().Booster(model_file=state["booster_"])

    def _completed(self, settings: dict[str, Any], y: Array) -> dict[str, Any]:
        objective, classes = settings["objective"], len(getattr(self, "classes_", ()))
        if objective and objective.startswith("rank:"):
            advice = 'For an objective of ranks, use xp.LightGBM(objective="lambdarank").'
            raise InputError(f"xp.XGBoost does not know the rows' groups. {advice}")
        is_multiclass = objective.startswith("multi:") if objective else classes > 2
        if classes > 2 and not is_multiclass:
            raise InputError(f"The objective {objective} cannot learn {classes} classes.")
        has_logits = is_multiclass or objective in (None, "binary:logitraw", "binary:hinge")
        self.link_ = "identity" if not classes else "logits" if has_logits else "shares"
        usual: dict[str, Any] = {"nthread": self._threads(len(y)), "validate_parameters": True}
        if is_multiclass:
            usual["num_class"] = max(2, classes)
        if objective == "reg:quantileerror":
            usual["quantile_alpha"] = matching_loss(current().control.metric).level
        if objective is None:
            usual |= {"base_score": 0.0, "disable_default_eval_metric": True}
            objective = "multi:softprob" if is_multiclass else "reg:squarederror"
        has_cuda = _xgboost().build_info()["USE_CUDA"]
        gpu = cuda_device(settings["device"], is_built_for_cuda=has_cuda)
        device = "cpu" if gpu is None else f"cuda:{gpu}"
        return usual | settings | {"objective": objective, "device": device}

    def _adds_trees(self, settings: dict[str, Any]) -> bool:
        return settings.get("booster") != "dart"

    def _datasets(
        self,
        X: Blocks,
        y: Array,
        weights: Array | None,
        settings: dict[str, Any],
        inner: tuple[Array, ...],
    ) -> list[Any]:
        parts = self._parts(X, y, weights, inner)
        with _xgboost_refusals():
            return [
                self._matrix(part, label=labels, weight=weight, nthread=settings["nthread"])
                for part, labels, weight in parts
            ]

    def _boost(
        self, settings: dict[str, Any], training: TreeRows, watched: TreeRows, rounds: Rounds
    ) -> Any:
        def measure() -> list[Measure]:
            printed = booster.eval(watched.dataset, "rows").split("\trows-")[1:]
            pairs = (each.rsplit(":", 1) for each in printed)
            found = [(name, float(value), bool(_IS_GAIN.fullmatch(name))) for name, value in pairs]
            if own := watched.objective:
                raw = booster.predict(watched.dataset, output_margin=True)
                found.append(("objective", own.loss_at(raw), False))
            return found

        with _xgboost_refusals():
            booster = _configured(settings, [training.dataset, watched.dataset])
            booster.update(training.dataset, 0, training.objective)
            while rounds.advance(measure):
                booster.update(training.dataset, rounds.done, training.objective)
        return _xgboost().Booster(model_file=booster.save_raw("ubj"))  # on the CPU, with no rows

    def _matrix(self, numbers: Any, **fields: Any) -> Any:
        types = ["c" if at in self.matrix_.categories else "q" for at in range(numbers.shape[1])]
        if sparse.issparse(numbers):  # the code 0 is absent, which XGBoost takes for missing
            for at, known in self.matrix_.categories.items():
                numbers.data[(numbers.indices == at) & np.isnan(numbers.data)] = len(known)
        return _xgboost().DMatrix(
            _without_infinities(numbers), feature_types=types, enable_categorical=True, **fields
        )

    def _outputs(self, numbers: Any, threads: int) -> Array:
        self.booster_.set_param("nthread", threads)
        rows = self._matrix(numbers, nthread=threads)
        return np.asarray(self.booster_.predict(rows, output_margin=self.link_ == "logits"))

    def _gains(self) -> Array:
        gains = self.booster_.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{at}", 0.0) for at in range(len(self.matrix_.names))])

    def _contributions(self, numbers: Any) -> Any:
        return self.booster_.predict(self._matrix(numbers), pred_contribs=True)


def _xgboost() -> Any:
    return import_extra("xgboost", "xgboost")


def _without_infinities(numbers: Any) -> Any:
    """XGBoost refuses them. The matrix is changed in place."""
    values = numbers.data if sparse.issparse(numbers) else numbers
    np.clip(values, -_LARGEST, _LARGEST, out=values)
    return numbers


def _configured(settings: dict[str, Any], datasets: list[Any]) -> Any:
    """XGBoost only warns of a parameter that it does not know, when it is first configured."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        booster = _xgboost().Booster(dict(settings), datasets)
        booster.save_config()
    for warning in caught or ():
        if unused := re.search(r"Parameters: \{ (.*) \} are not used", str(warning.message)):
            raise InputError(f"XGBoost has no use for the parameter {unused[1]}.")
    return booster


@contextmanager
def _xgboost_refusals() -> Iterator[None]:
    try:
        yield
    except _xgboost().core.XGBoostError as error:
        cause = re.sub(r"^\[.*?\] \S+: ", "", str(error).partition("Stack trace")[0].strip())
        raise InputError(f"XGBoost refused to train: {cause}") from error
