"""Some training and test rows, described by their own columns and by the experiment's features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xp.config.recipe import Recipe
from xp.core import Array, take
from xp.features import blocks
from xp.features.columns import Columns
from xp.features.kinds import LabelFree
from xp.runner.fold_job import FittedOnce
from xp.runner.validation import Validation
from xp.runner.workbench import Workbench
from xp.splitting.samples import MOST_ROWS, as_frame, sampled, usable_columns


@dataclass(frozen=True)
class RowSample:
    """`rows` and `test_rows` are the positions that the frames describe."""

    rows: Array
    training: pd.DataFrame
    test_rows: Array
    test: pd.DataFrame | None


def sample_rows(
    recipe: Recipe | None, bench: Workbench, most: int = MOST_ROWS, widest: int | None = None
) -> RowSample:
    """Without a recipe, only the rows' own columns."""
    data, task = bench.data, bench.task
    # Where the data brings its own split, the scored rows are what should resemble the test rows.
    rows = sampled(bench.scored if data.folds is not None else np.arange(len(data.rows)), most)
    test_rows = sampled(np.arange(len(data.test.rows) if data.test else 0), most)
    frames = [data.rows.iloc[rows], *([data.test.rows.iloc[test_rows]] if data.test else [])]
    described = [task.content(each).drop(columns=list(bench.label_columns)) for each in frames]
    own = usable_columns([each[described[0].columns[:widest]] for each in described])
    parts = [[each] for each in own]
    for name, (transformer, block) in (_label_free(recipe, bench) if recipe else {}).items():
        tests = (blocks.transform(name, transformer, bench.unlabelled(x)) for x in frames[1:])
        for part, each in zip(parts, [take(block, rows), *tests], strict=True):
            part.append(as_frame(each).add_prefix(f"{name}."))
    training, *test = (pd.concat(part, axis=1) for part in parts)
    return RowSample(rows, training, test_rows, test[0] if test else None)


def models_of(recipe: Recipe) -> list[Recipe]:
    return [leaf for member in recipe.active_members for leaf in models_of(member)] or [recipe]


def _label_free(recipe: Recipe, bench: Workbench) -> dict[str, tuple[Any, Any]]:
    """Fitted through the cache, so the run that follows finds them done."""
    found = {}
    for model in models_of(recipe):
        for name, planned in Validation(model, bench).features.items():
            template = model.features.get(name)
            if name in found or not isinstance(template, LabelFree) or type(template) is Columns:
                continue
            if isinstance(planned, FittedOnce):
                found[name] = planned.fetch()
            else:  # under folds by time, a run fits it again for each fold
                fitted = planned.transformer.fit(bench.data.rows)
                found[name] = fitted, blocks.transform(name, fitted, bench.data.rows)
    return found
