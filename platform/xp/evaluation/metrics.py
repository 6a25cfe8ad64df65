"""Metrics by name."""

import re
from collections.abc import Callable
from difflib import get_close_matches

from xp.core import InputError, unknown
from xp.evaluation import class_metrics, scorers, value_metrics
from xp.evaluation.base import (
    ColumnMean,
    Formula,
    FormulaMetric,
    GroupMetric as GroupMetric,
    MeanMetric as MeanMetric,
    Metric as Metric,
    Needs,
    predicted_class as predicted_class,
)
from xp.evaluation.losses import COLUMN_MEAN
from xp.evaluation.value_metrics import ndcg as ndcg

# These names are taken for good. A user's metric joins them, and hides any other of its name.
METRICS: dict[str, Metric] = {
    known.name: known
    for known in [
        class_metrics.ROC_AUC,
        class_metrics.LOG_LOSS,
        class_metrics.ACCURACY,
        class_metrics.F1("f1", True, "labels"),
        value_metrics.RMSE,
        value_metrics.RMSLE,
        value_metrics.MAE,
        ndcg(),
    ]
}
_BUILT_IN = frozenset(METRICS)


def _column_mean(name: str, single: Metric) -> Metric:
    traits = single.greater_is_better, single.needs
    return ColumnMean(name, *traits, single, is_ordinal=single.is_ordinal, top=single.top)


_OTHERS = {
    known.name: known
    for known in [
        *class_metrics.QUICK_SCORERS,
        value_metrics.QuadraticKappa("qwk", True, "values", is_ordinal=True),
        value_metrics.Spearman("spearman", True, "values"),
        value_metrics.Gini("gini", True, "probabilities"),
        value_metrics.SMAPE,
        value_metrics.pinball(),
        _column_mean("mcrmse", value_metrics.RMSE),
        _column_mean("mcrmsle", value_metrics.RMSLE),
        _column_mean("mcauc", class_metrics.ROC_AUC),
    ]
}


def metric(
    name: str, *, greater_is_better: bool, needs: Needs, is_ordinal: bool = False
) -> Callable[[Formula], Formula]:
    """Register a function of `(true, predicted)` under a name that `metric=` accepts.

    Where scores are weighted, the function is also given `sample_weight`.

    Parameters
    ----------
    name : str
        The metric's name.
    greater_is_better : bool
        False for an error or a loss.
    needs : str
        What the function is given: `probabilities`, `labels` or `values`.
    is_ordinal : bool
        The values are grades from a short scale, so xp fits cut points as it does for `qwk`.

    Examples
    --------
    >>> @xp.metric("worst_error", greater_is_better=False, needs="values")
    ... def worst_error(true, predicted):
    ...     return np.abs(true - predicted).max()
    >>> xp.find_metric("worst_error").greater_is_better
    False
    """
    if name in _BUILT_IN:
        raise InputError(f"There is already a metric named {name!r}.")

    def add(formula: Formula) -> Formula:
        METRICS[name] = FormulaMetric(
            name, greater_is_better, needs, formula, is_ordinal=is_ordinal
        )
        return formula

    return add


def find_metric(name: str | Metric) -> Metric:
    """Get a metric by name.

    Parameters
    ----------
    name : str or Metric
        One of xp's, of scikit-learn's scorers or of your own. A `Metric` is returned as it is.
    """
    if isinstance(name, Metric):
        return name
    if found := METRICS.get(name) or _OTHERS.get(name):
        return found
    if name.startswith(COLUMN_MEAN):
        single = find_metric(name.removeprefix(COLUMN_MEAN))
        return _column_mean(COLUMN_MEAN + single.name, single)
    # MLflow refuses `@` in a key, so these metrics call themselves `map_at_3`.
    if top := re.fullmatch(r"map(?:@|_at_)([1-9]\d*)", name):
        return class_metrics.mean_average_precision(int(top[1]))
    if level := re.fullmatch(r"pinball(?:@|_at_)(\d*\.?\d+)", name):
        return value_metrics.pinball(float(level[1]))
    if name in scorers.scorer_names():
        return scorers.SklearnScorer.named(name)
    theirs = get_close_matches(name, scorers.scorer_names())  # too many to list
    raise unknown("metric", name, {*METRICS, *_OTHERS, "map@3", "pinball@0.9", *theirs})
