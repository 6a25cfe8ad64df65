"""The loss that matches a metric, which models may train on or stop by."""

from dataclasses import dataclass

COLUMN_MEAN = "mean_columnwise_"

_METRICS_BY_KIND = {
    "squared": "rmse mcrmse r2 explained_variance neg_mean_squared_error "
    "neg_root_mean_squared_error",
    "logarithmic": "rmsle mcrmsle neg_mean_squared_log_error neg_root_mean_squared_log_error",
    "absolute": "mae smape d2_absolute_error_score neg_mean_absolute_error "
    "neg_median_absolute_error",
    "relative": "neg_mean_absolute_percentage_error",
    "quantile": "pinball",
    "poisson": "neg_mean_poisson_deviance",
    "gamma": "neg_mean_gamma_deviance",
    "auc": "roc_auc mcauc gini roc_auc_ovo roc_auc_ovo_weighted roc_auc_ovr roc_auc_ovr_weighted",
    "average_precision": "average_precision",
}
_KINDS = {name: kind for kind, names in _METRICS_BY_KIND.items() for name in names.split()}


@dataclass(frozen=True)
class MatchingLoss:
    kind: str | None
    level: float = 0.5  # of a quantile


def matching_loss(metric: str | None) -> MatchingLoss:
    name, _, level = (metric or "").removeprefix(COLUMN_MEAN).partition("_at_")
    kind = _KINDS.get(name)
    return MatchingLoss(kind, float(level)) if kind == "quantile" and level else MatchingLoss(kind)
