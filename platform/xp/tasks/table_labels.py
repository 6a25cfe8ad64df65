"""A table's target columns: what their cells mean, and how predictions are spelt."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from xp.core import Array, InputError, limits, listed
from xp.evaluation.metrics import Metric, find_metric
from xp.io import cells
from xp.io.kinds import TextColumn
from xp.io.names import match_name
from xp.io.numbers import BOOLEANS, Mark
from xp.tasks import table_roles
from xp.tasks.classes import Classes
from xp.tasks.ordinal import values_target
from xp.tasks.target import Target


@dataclass(frozen=True)
class LabelColumn:
    """`missing` has the lower-case words for no label, and `submitted` the sample's spellings."""

    target: Target
    spellings: TextColumn
    missing: list[str]
    decimal: Mark | None = None
    submitted: dict[str, str] = field(default_factory=dict)

    @classmethod
    def learn(
        cls,
        text: pd.Series,
        spellings: TextColumn,
        missing: list[str],
        metric: Metric,
        positive: str | None,
        sample: pd.DataFrame | None,
        source: object,
        decimal: Mark | None,
    ) -> Self:
        name, where = str(text.name), f"{source}, column {text.name!r}"
        if metric.needs == "values":
            grades = text if metric.is_ordinal else text[:0]
            values = cells.to_numbers(grades, source, required=True, decimal=decimal)
            return cls(values_target(name, values, metric), TextColumn(), missing, decimal)
        names, advice = text.unique().tolist(), "If it holds quantities: --set metric=rmse"
        limits.check(len(names), limits.CLASSES, "classes", where, advice)
        positive = positive and (match_name(positive, names) or positive)
        try:
            classes = Classes.of(names, positive or table_roles.positive_label(names, sample, name))
        except InputError as error:
            raise InputError(f"{where}. {error}") from error
        submitted = _as_in_sample(classes.names, table_roles.asked_column(sample, name))
        return cls(classes, spellings, missing, decimal, submitted)

    def encode(self, column: pd.Series, source: object) -> Array:
        if isinstance(self.target, Classes):
            cells.refuse_first(are_among(column, self.missing), column, source, "is not a label")
            own = {spelt: name for name, spelt in self.submitted.items()}
            return self.target.encode(self.spellings.respelt(column).replace(own))
        values = cells.to_numbers(column, source, required=True, decimal=self.decimal)
        if getattr(self.target, "logarithmic", False):
            cells.refuse_first(values < 0, column, source, "is negative, which rmsle cannot score")
        return values

    def answers(self, predictions: Array, metric: Metric) -> Array | None:
        answers = self.target.answers(predictions, metric)
        if answers is None or not self.submitted:
            return answers
        return np.array([self.submitted.get(each, each) for each in answers], dtype=object)

    def __str__(self) -> str:
        if not isinstance(self.target, Classes):
            return "regression"
        names = self.target.names
        return f"binary, positive {names[1]!r}" if len(names) == 2 else f"{len(names)} classes"


def learn_labels(
    table: pd.DataFrame,
    missing: dict[str, list[str]],
    metric_name: str | None,
    positive: str | None,
    sample: pd.DataFrame | None,
    source: object,
    decimal: Mark | None,
    as_text: Collection[str],
) -> tuple[dict[str, LabelColumn], Metric]:
    """Each column of the table as a target, and the one metric that scores them."""
    metric = find_metric(metric_name) if metric_name else None
    if metric is not None:
        metric = metric.suited_to(max(column.nunique() for _, column in table.items()))
    is_exact = metric is not None and metric.needs == "values"
    spellings = {
        name: TextColumn() if is_exact or name in as_text else TextColumn.learn(column, source)
        for name, column in table.items()
    }
    texts = {name: each.respelt(table[name]) for name, each in spellings.items()}
    if metric is None:
        suited = {table_roles.infer_metric(t, sample, source, decimal) for t in texts.values()}
        metric = find_metric(table_roles.common_metric(suited))
    given = metric, positive, sample, source, decimal
    return {n: LabelColumn.learn(texts[n], spellings[n], missing[n], *given) for n in table}, metric


def are_among(column: pd.Series, words: list[str]) -> Array:
    return np.asarray(cells.to_text(column).str.strip().str.lower().isin(words))


def described(columns: dict[str, LabelColumn]) -> str:
    return listed(f"{name!r} ({column})" for name, column in columns.items())


def _as_in_sample(classes: list[str], asked: pd.Series | None) -> dict[str, str]:
    """How the sample writes two classes, where that is `0` and `1` for `No` and `Yes`."""
    if asked is None or len(classes) != 2 or asked.isin(classes).all():
        return {}
    words = asked.unique().tolist()
    are_booleans = {name.strip().lower() for name in classes} <= BOOLEANS.keys()
    if not (are_booleans or len(words) == 2 or table_roles.named_class([asked.name], classes)):
        return {}
    for pair in [("0", "1"), ("false", "true"), ("no", "yes")]:
        for case in (str.lower, str.title, str.upper):
            if set(words) <= set(map(case, pair)):
                return dict(zip(classes, map(case, pair), strict=True))
    return {}
