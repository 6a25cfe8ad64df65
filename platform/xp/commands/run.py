"""`xp run`."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from xp.errors import InputError
from xp.experiments.config import Config, read_config
from xp.experiments.experiment import Experiment
from xp.experiments.recipe import Recipe
from xp.files import check_destination
from xp.running.runner import RunResult, execute
from xp.running.workbench import Workbench
from xp.running.workers import open_workers
from xp.tracking.store import open_store

Location: TypeAlias = str | PathLike[str]


def run(
    experiment: str | type[Experiment],
    data: Location | None = None,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    folds: int | Location | None = None,
    seed: int | None = None,
    jobs: int = 1,
    cluster: str | None = None,
    out: Location | None = None,
    name: str | None = None,
) -> RunResult:
    """Cross-validate an experiment, log it and write its submission.

    `settings` takes the dotted keys of `--set`. They override the config file, which overrides
    the preset. Without `data`, the experiment runs on its small sample.
    """
    recipe, _ = resolve(experiment, preset, settings, config, folds=folds, seed=seed)
    destination = check_destination(out, data)
    with open_workers(jobs, cluster, recipe.modules) as workers:
        bench = Workbench(recipe, None if data is None else Path(data), workers)
        if destination and bench.data.test is None:
            raise InputError(f"{bench.folder} has no test rows to write to {out}.")
        with open_store() as store:
            return execute(recipe, bench, store, destination, name)[0]


def resolve(
    experiment: str | type[Experiment],
    preset: str | None,
    settings: Mapping[str, Any] | None,
    config: Location | None,
    **options: Any,
) -> tuple[Recipe, Config]:
    file = Config() if config is None else read_config(Path(config))
    recipe = Recipe.of(experiment, preset or file.preset).with_settings(file.settings)
    given = {f"run.{key}": value for key, value in options.items() if value is not None}
    recipe = recipe.with_settings(settings or {}).with_settings(given)
    recipe.check()
    return recipe, file
