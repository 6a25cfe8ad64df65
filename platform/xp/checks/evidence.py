"""Some training and test rows, described by their own columns and by the experiment's features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from xp.config.recipe import Recipe
from xp.core import Array, take
from xp.features import blocks
from xp.features.columns import Columns
from xp.features.kinds import LabelFree
from xp.features.matrices import in_days
from xp.features.roles import column_roles
from xp.features.sequences import Sequences
from xp.runner.fold_job import FittedOnce
from xp.runner.validation import Validation
from xp.runner.workbench import Workbench

MOST_ROWS = 10_000

_WIDEST_BLOCK = 300  # wider ones, such as embeddings, have no column worth naming
_STRETCHES = 20
_TEXT_MARKS = {
    "ends with punctuation": r"\pP\s*$",
    "has capitals": r"\p{Lu}",
    "has digits": r"\d",
    "has symbols": r"\pS",
}


@dataclass(frozen=True)
class RowSample:
    """`rows` and `test_rows` are the positions that the frames describe."""

    rows: Array
    training: pd.DataFrame
    test_rows: Array
    test: pd.DataFrame | None


def sample_rows(recipe: Recipe, bench: Workbench) -> RowSample:
    data, task = bench.data, bench.task
    # Where the data brings its own split, the scored rows are what should resemble the test rows.
    rows = sampled(bench.scored if data.folds is not None else np.arange(len(data.rows)))
    test_rows = sampled(np.arange(len(data.test.rows) if data.test else 0))
    frames = [data.rows.iloc[rows], *([data.test.rows.iloc[test_rows]] if data.test else [])]
    labels = list(getattr(task, "label_columns", ()))
    own = usable_columns([task.content(each).drop(columns=labels) for each in frames])
    parts = [[each] for each in own]
    for name, (transformer, block) in _label_free(recipe, bench).items():
        made = [take(block, rows), *(blocks.transform(name, transformer, x) for x in frames[1:])]
        for part, each in zip(parts, made, strict=True):
            part.append(as_frame(each).add_prefix(f"{name}."))
    training, *test = (pd.concat(part, axis=1) for part in parts)
    return RowSample(rows, training, test_rows, test[0] if test else None)


def sampled(positions: Array, most: int = MOST_ROWS) -> Array:
    return np.sort(np.random.default_rng(0).permutation(positions)[:most])


def halves(count: int, groups: Array | None) -> Array:
    """A mask that keeps groups whole, or without them, neighbouring rows, which are often kin."""
    if groups is not None and len(np.unique(groups)) > 1:
        return np.asarray(np.unique(groups, return_inverse=True)[1] % 2 == 0)
    return np.asarray(np.arange(count) * min(_STRETCHES, count) // count % 2 == 0)


def usable_columns(frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The columns that a model can use, with free text told by its form."""
    roles = column_roles(plain(frames[0]))

    def columns(frame: pd.DataFrame) -> Iterator[tuple[str, Any]]:
        for name, column in plain(frame).items():
            if roles[name] == "text":
                text = column.fillna("")
                yield f"{name} length", text.str.len()
                for mark, pattern in _TEXT_MARKS.items():
                    yield f"{name} {mark}", text.str.contains(pattern).astype(np.float32)
            elif roles[name] not in ("identifier", "group"):
                yield name, in_days(column)

    return [pd.DataFrame(dict(columns(each)), index=range(len(each))) for each in frames]


def plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Numbered from 0, with text in place of objects such as lists."""
    objects = [name for name, kind in frame.dtypes.items() if kind == np.dtype(object)]
    return frame.reset_index(drop=True).astype(dict.fromkeys(objects, str))


def as_frame(block: Any) -> pd.DataFrame:
    """The columns of a block that can be judged one by one."""
    if isinstance(block, Sequences):
        return pd.DataFrame({"length": block.lengths})
    if not isinstance(block, pd.DataFrame | np.ndarray) or block.ndim != 2:
        return pd.DataFrame()
    is_nameless = isinstance(block, np.ndarray) and block.shape[1] > _WIDEST_BLOCK
    return pd.DataFrame() if is_nameless else plain(pd.DataFrame(block).iloc[:, :_WIDEST_BLOCK])


def as_numbers(column: pd.Series) -> Array:
    """Finite numbers or NaN, with categories in an arbitrary order."""
    if not is_numeric_dtype(column := in_days(column)):
        return np.asarray(pd.factorize(column)[0], dtype=np.float64)
    return np.asarray(np.clip(column.to_numpy(np.float64, na_value=np.nan), -1e30, 1e30))


def models_of(recipe: Recipe) -> list[Recipe]:
    return [leaf for member in recipe.active_members for leaf in models_of(member)] or [recipe]


def _label_free(recipe: Recipe, bench: Workbench) -> dict[str, tuple[Any, Any]]:
    """Fitted through the cache, so the run that follows finds them done."""
    found = {}
    for model in models_of(recipe):
        for name, planned in Validation(model, bench).features.items():
            template = model.features[name]
            if name in found or not isinstance(template, LabelFree) or type(template) is Columns:
                continue
            if isinstance(planned, FittedOnce):
                found[name] = planned.fetch()
            else:  # under folds by time, a run fits it again for each fold
                fitted = planned.transformer.fit(bench.data.rows)
                found[name] = fitted, blocks.transform(name, fitted, bench.data.rows)
    return found
