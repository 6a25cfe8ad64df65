"""What other libraries' estimators need to be fitted: weights, rows to stop on, categories."""

import inspect
import sys
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn import config_context

from xp.core import Array, current, take
from xp.features.kinds import nested
from xp.features.matrices import in_days
from xp.io.names import find_column

_SHARE_TO_STOP_ON = 0.15
_ASKS_FOR_STOPPING = {
    "xgboost": ("early_stopping_rounds", "callbacks"),
    "lightgbm": (
        "early_stopping_rounds",
        "early_stopping_round",
        "early_stopping",
        "n_iter_no_change",
    ),
    "catboost": ("early_stopping_rounds", "od_wait", "od_pval", "od_type", "use_best_model"),
}


def library_of(estimator: Any) -> str:
    """The booster library that an estimator derives from, or else its own package."""
    packages = [cls.__module__.partition(".")[0] for cls in type(estimator).__mro__]
    return next((name for name in packages if name in _ASKS_FOR_STOPPING), packages[0])


def last_step(estimator: Any) -> Any:
    return last_step(estimator.steps[-1][1]) if _is_pipeline(estimator) else estimator


def fit_estimator(estimator: Any, X: Any, y: Array, weights: Array | None) -> None:
    for part in nested(estimator):
        if library_of(part) == "catboost":
            _settle_catboost(part)
    last = last_step(estimator)
    asking = _ASKS_FOR_STOPPING.get(library_of(last), ())
    if any(last.get_params().get(name) for name in asking):
        training, stopping = current().inner_split(y, _SHARE_TO_STOP_ON)
        parts = training, stopping if len(stopping) else training
        with current().on_rows(training):
            _fit_and_stop(estimator, *((take(X, at), y[at], take(weights, at)) for at in parts))
    elif weights is None:
        estimator.fit(X, y)
    elif (key := _weight_key(estimator)) is None:
        current().report.note(f"{type(last).__name__} takes no weights: every row counts alike.")
        estimator.fit(X, y)
    else:
        _fit_weighted(estimator, X, y, key, weights)


def declare_categories(estimator: Any, rows: pd.DataFrame) -> list[str]:
    """Add to CatBoost's `cat_features` the columns that are no numbers. Gives all that are text."""

    def named(parameter: str) -> list[str]:
        given = estimator.get_params().get(parameter)
        return [
            find_column(each, rows.columns, "the features")
            if isinstance(each, str)
            else rows.columns[each]
            for each in (() if given is None else given)
        ]

    texts, others = named("text_features"), named("embedding_features")
    found = [name for name in rows if not is_numeric_dtype(in_days(rows[name]))]
    categories = [
        n for n in dict.fromkeys(named("cat_features") + found) if n not in texts + others
    ]
    estimator.set_params(cat_features=categories)
    return categories + texts


def with_text(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """CatBoost takes no category that is missing or a float. 7 and 7.0 must give one text."""

    def converted(name: str, column: pd.Series) -> pd.Series:
        if name not in names:
            return in_days(column)
        if is_numeric_dtype(column):
            return column.astype(str).str.removesuffix(".0").fillna("").astype(object)
        return column.astype(str).fillna("").astype(object)

    return pd.DataFrame({name: converted(name, column) for name, column in rows.items()})


def _settle_catboost(estimator: Any) -> None:
    """Unless told otherwise, it prints every round, writes a folder and ignores the run's seed."""
    given, context = estimator.get_params(), current()
    for others, name, value in [
        ({"verbose", "silent"}, "logging_level", "Silent"),
        ({"train_dir", "save_snapshot"}, "allow_writing_files", False),
        ({"random_state"}, "random_seed", context.seed),
        (set(), "thread_count", context.threads),
    ]:
        if not given.keys() & {name, *others}:
            estimator.set_params(**{name: value})


def _fit_and_stop(estimator: Any, training: tuple[Any, ...], stopping: tuple[Any, ...]) -> None:
    (X, y, weights), (held_X, held_y, held_weights) = training, stopping
    while _is_pipeline(estimator):
        if len(estimator.steps) > 1:
            earlier = estimator[:-1]
            X, held_X = earlier.fit_transform(X, y), earlier.transform(held_X)
            estimator.steps[:-1] = earlier.steps
        estimator = estimator.steps[-1][1]
    options: dict[str, Any] = {"eval_set": [(held_X, held_y)]}
    if (library := library_of(estimator)) == "catboost":
        pool = sys.modules[library].Pool  # an import would make every served estimator require it
        given = estimator.get_params()
        kinds = {f"{k}_features": given.get(f"{k}_features") for k in ("cat", "text", "embedding")}
        options = {"eval_set": pool(held_X, held_y, weight=held_weights, **kinds)}
    elif library == "xgboost":
        options |= {"sample_weight_eval_set": [held_weights], "verbose": False}
    else:
        if "eval_X" in inspect.signature(estimator.fit).parameters:  # from LightGBM 4.7
            options = {"eval_X": held_X, "eval_y": held_y}
        options["eval_sample_weight"] = [held_weights]
    estimator.fit(X, y, sample_weight=weights, **options)


def _weight_key(estimator: Any) -> str | None:
    """The argument of `fit` by which weights reach what learns, if there is one."""
    if _is_pipeline(estimator):
        name, last = estimator.steps[-1]
        return (key := _weight_key(last)) and f"{name}__{key}"
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return None
    inner = [getattr(estimator, name, None) for name in ("estimator", "regressor")]
    inner += [each[1] for each in getattr(estimator, "estimators", ()) if isinstance(each, tuple)]
    keys = {_weight_key(each) for each in inner if hasattr(each, "fit")} or {"sample_weight"}
    return keys.pop() if len(keys) == 1 else None


def _fit_weighted(estimator: Any, X: Any, y: Array, key: str, weights: Array) -> None:
    try:
        estimator.fit(X, y, **{key: np.asarray(weights)})
    except ValueError as error:
        # Some wrappers, such as OneVsRestClassifier, pass arguments on by this route only.
        if "enable_metadata_routing" not in str(error):
            raise
        with config_context(enable_metadata_routing=True):
            for part in nested(estimator):
                if hasattr(part, "set_fit_request") and _weight_key(part) == "sample_weight":
                    part.set_fit_request(sample_weight=True)
            estimator.fit(X, y, sample_weight=weights)


def _is_pipeline(estimator: Any) -> bool:
    from sklearn.pipeline import Pipeline  # slow to import, and a stored booster needs none

    return isinstance(estimator, Pipeline)
