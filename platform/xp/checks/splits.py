"""Whether the folds stand to the training rows as the test rows do."""

from collections.abc import Iterator

import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from xp.checks.findings import Finding
from xp.features import traits
from xp.runner.workbench import Workbench
from xp.splitting.plan import advice_to_set
from xp.tasks.table_roles import ID_NAME

_FEWEST_ENTITIES = 10
_OFTEN = 0.4


def folds(bench: Workbench) -> Iterator[Finding]:
    """With test rows, the folds mirror them unless the user chose others. Without, it guesses."""
    for column, message in bench.plan.advice.items():
        yield Finding("folds", "warn", message, [column])
    if bench.data.test or bench.data.folds is not None:
        return
    for name, column in traits.plain(bench.task.content(bench.data.rows)).items():
        if is_datetime64_any_dtype(column) and column.is_monotonic_increasing:
            if bench.data.times is None and column.nunique() > 1:
                said = (
                    f"The rows are in time order by {name!r}. Random folds learn from the future."
                )
                yield Finding(
                    "folds", "warn", said + advice_to_set(bench.task, "time", name), [name]
                )
        elif ID_NAME.fullmatch(str(name)) and (share := _met_in_training(column, bench)) >= _OFTEN:
            said = f"Entities repeat in {name!r}: {share:.0%} of held-out rows are known ones."
            advice = advice_to_set(bench.task, "group", name)
            yield Finding("folds", "warn", f"{said} The score may flatter.{advice}", [name])


def _met_in_training(column: pd.Series, bench: Workbench) -> float:
    if column.nunique() < _FEWEST_ENTITIES:
        return 0.0
    split = bench.splits[0]
    held_out, known = (part(split.numbers[-1]) for part in (split.held_out, split.training))
    return float(column.iloc[held_out].dropna().isin(column.iloc[known]).mean())
