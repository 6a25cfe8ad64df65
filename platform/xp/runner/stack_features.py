"""Fits the feature sets beside a stack's members, by the same rules as any model's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from xp.config.recipe import Recipe
from xp.core import positions
from xp.features import blocks
from xp.features.blocks import Blocks
from xp.features.columns import Columns
from xp.results.predictor import FittedFeatures
from xp.runner.validation import Validation
from xp.runner.workbench import Workbench
from xp.usercode import sources
from xp.usercode.stored_code import with_code


@dataclass(frozen=True)
class DescribedBy:
    features: dict[str, FittedFeatures]

    def __call__(self, rows: pd.DataFrame) -> Any:
        named = self.features.items()
        return Blocks(
            {name: blocks.transform(name, each.transformer, rows) for name, each in named}
        )


class StackFeatures:
    def __init__(self, recipe: Recipe, bench: Workbench) -> None:
        self.bench = bench = bench.in_this_process()
        self.validation = Validation(recipe, bench)
        self.rows = bench.unlabelled(bench.data.rows)
        self.test_rows = bench.unlabelled(bench.data.test.rows) if bench.data.test else None
        self.code = sources.user_files(recipe.modules, built_in=False)
        self.imports = sources.imports_of(self.code)

    def fit(self, ids: pd.Index) -> tuple[Blocks, Callable[[pd.DataFrame], Any]]:
        training = positions(ids, self.rows.index, "No training row has these ids")
        job = self.validation.job("stack", training, training[:0], 0)
        fitted, X = job.describe(self.bench.cache)
        return X, with_code(DescribedBy(fitted), self.code)


def stack_features(recipe: Recipe, bench: Workbench) -> StackFeatures | None:
    if not recipe.features and getattr(recipe.blender, "passthrough", False):
        recipe = replace(recipe, features={"columns": Columns()})
    return StackFeatures(recipe, bench) if recipe.active_features else None
