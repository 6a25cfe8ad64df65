"""`xp run`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xp.api.arguments import Location, Rows
from xp.api.result import Result
from xp.checks.preflight import preflight
from xp.config.files import Config, read_config
from xp.config.recipe import Recipe, Splitter
from xp.core import InputError, passwords
from xp.core.experiment import Experiment
from xp.core.files import check_destination
from xp.core.seeding import forked_rng
from xp.executors.choice import open_workers
from xp.io.frames import as_folder
from xp.runner.execution import execute
from xp.runner.workbench import Workbench
from xp.tracking.store import Store, open_store


def run(
    experiment: str | type[Experiment],
    data: Rows | None = None,
    *,
    train: Rows | None = None,
    test: Rows | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    folds: int | Location | Splitter | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    out: Location | None = None,
    name: str | None = None,
) -> Result:
    """Cross-validate an experiment, log it and write its submission.

    Parameters
    ----------
    experiment : str or Experiment subclass
        A registered name, or the class.
    data : path or DataFrame, optional
        The folder of data, which may be read-only, or the training rows alone as a file or a frame.
        By default, a small generated sample.
    train, test : DataFrame or path, optional
        In place of a folder: the training rows and the rows to predict, from pandas or polars.
    preset : str, optional
        A named set of parameters, such as `original`.
    settings : dict, optional
        The dotted keys of `--set`. They override the config file, which overrides the preset.
    config : path, optional
        A YAML or JSON file of such keys.
    folds : int, path or splitter, optional
        How many folds, by default 5, a file of ids and fold numbers, or a scikit-learn splitter.
    seed : int, optional
        Seeds the folds and the models. By default 0.
    jobs : int, optional
        How many processes share the threads, or -1 for one on each core. By default xp decides.
    cluster : str, optional
        The address of a Dask scheduler to fit folds on.
    out : path, optional
        Where to write the submission. By default `submissions/RUN.csv`.
    name : str, optional
        The run's name. By default the experiment's, with the start of the run's id.

    Examples
    --------
    >>> result = xp.run("tabular-linear", folds=2, settings={"model.bends": 2})
    >>> result.metric, result.score > 0.9
    ('roc_auc', True)
    """
    check_destination(out, config, data, train, test)
    recipe, _ = resolve(experiment, preset, settings, config, folds=folds, seed=seed)
    folder = as_folder(data, train, test)
    with open_run(recipe, folder, jobs, cluster, out) as (bench, store, destination):
        return Result.of(execute(recipe, bench, store, destination, name, bench.deadline)[0])


@contextmanager
def open_run(
    recipe: Recipe,
    data: Location | None,
    jobs: int | None,
    cluster: str | None,
    out: Location | None,
) -> Iterator[tuple[Workbench, Store, Path | None]]:
    """Check the destination, start the workers, read the data and open the store."""
    destination = check_destination(out, data, *recipe.parameters().values())
    with forked_rng(), open_workers(jobs, cluster, recipe.modules) as workers:
        bench = Workbench(recipe, None if data is None else Path(data), workers)
        if destination and bench.data.test is None:
            raise InputError(f"{bench.folder} has no test rows to write to {out}.")
        preflight(bench)
        with open_store() as store:
            yield bench, store, destination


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
    recipe = recipe.with_settings(passwords.completed(recipe.plain_parameters(), recipe.declared))
    recipe.check()
    return recipe, file
