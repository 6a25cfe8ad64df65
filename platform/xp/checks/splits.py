"""Whether the folds stand to the training rows as the test rows do."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from xp.checks.evidence import plain
from xp.checks.findings import Finding
from xp.features.matrices import in_days
from xp.features.roles import Role, column_roles
from xp.runner.workbench import Workbench
from xp.tasks.table_roles import ID_NAME

_FEWEST_ENTITIES = 10
_TELLING_GAP = 0.4
_NEARLY_ALL = 0.9
_TIME_NAME = re.compile(r"(?i)time|date|day|week|month|quarter|year|period|season|step|^(ts?|dt)$")


def folds(bench: Workbench) -> Iterator[Finding]:
    data = bench.data
    if data.folds is not None:
        return
    training = plain(bench.task.content(data.rows))
    test = plain(bench.task.content(data.test.rows)) if data.test else None
    for name, role in column_roles(training).items():
        theirs = None if test is None else test[name]
        if order := _time_order(training[name], theirs, role):
            if data.times is None:
                message = f"{order} Random folds learn from the future."
                message += _advice(bench, "time", name)
                yield Finding("folds", "warn", message, [name])
        elif repeats := _repeats(training[name], theirs, role, bench):
            message = f"{repeats} The score may flatter.{_advice(bench, 'group', name)}"
            yield Finding("folds", "warn", message, [name])


def _time_order(ours: pd.Series, theirs: pd.Series | None, role: Role) -> str | None:
    if role == "constant" or not (role == "date" or is_numeric_dtype(ours)):
        return None
    is_ordered = ours.is_monotonic_increasing
    is_key = role != "number" or ID_NAME.fullmatch(str(ours.name))
    if not (role == "date" or _TIME_NAME.search(str(ours.name)) or (is_ordered and not is_key)):
        return None
    if theirs is None:
        is_sorted_date = role == "date" and is_ordered
        return f"The rows are in time order by {ours.name!r}." if is_sorted_date else None
    later = (in_days(theirs) > in_days(ours).quantile(0.95)).mean()
    latest = (in_days(theirs) >= in_days(ours).max()).mean()
    share = max(later, latest if (ours == ours.max()).mean() < 0.3 else 0)
    message = f"By {ours.name!r}, {share:.0%} of the test rows come later in time than training."
    return message if share >= _NEARLY_ALL else None


def _repeats(ours: pd.Series, theirs: pd.Series | None, role: Role, bench: Workbench) -> str | None:
    is_whole = role == "number" and bool(np.all(np.floor(ours.dropna()) == ours.dropna()))
    if not (role in ("category", "text") or is_whole) or ours.nunique() < _FEWEST_ENTITIES:
        return None
    split = bench.splits[0]
    held_out, known = (part(split.numbers[-1]) for part in (split.held_out, split.training))
    in_folds = ours.iloc[held_out].dropna().isin(ours.iloc[known]).mean()
    said = (
        f"Entities repeat in {ours.name!r}: {in_folds:.0%} of held-out rows meet theirs in training"
    )
    if theirs is None:
        is_suspect = ID_NAME.fullmatch(str(ours.name)) and in_folds >= _TELLING_GAP
        return f"{said}." if is_suspect else None
    in_test = theirs.dropna().isin(ours).mean()
    gap = _TELLING_GAP + 1 / np.sqrt(max(1, min(len(held_out), theirs.count())))
    return f"{said}, but {in_test:.0%} of test rows." if in_folds - in_test >= gap else None


def _advice(bench: Workbench, parameter: str, column: str) -> str:
    has_parameter = parameter in bench.task.get_params()
    return f" Try --set {parameter}={column}." if has_parameter else " Try --folds FILE."
