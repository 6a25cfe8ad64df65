"""Commands that take an experiment or the project's folder."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import xp
from xp.cli import options, summaries
from xp.cli.output import deliver

app = Typer()


@app.command("list")
def list_experiments(
    pattern: Annotated[str, Argument(help="Such as 'kg-*'.")] = "*", json: options.Json = False
) -> None:
    """List the experiments: built in, installed and in ./experiments/."""
    deliver(lambda: xp.list_experiments(pattern), summaries.experiments, json)


@app.command()
def new(name: str, json: options.Json = False) -> None:
    """Write a short working experiment into ./experiments/."""
    deliver(lambda: xp.new(name), summaries.new, json)


@app.command()
def run(
    name: options.Name,
    data: options.Data = None,
    preset: options.Preset = None,
    pairs: options.Settings = None,
    config: options.Config = None,
    folds: options.Folds = None,
    seed: options.Seed = None,
    repeats: options.Repeats = None,
    seeds: options.Seeds = None,
    refit: options.Refit = None,
    jobs: options.Jobs = 1,
    cluster: options.Cluster = None,
    out: options.Out = None,
    run_name: options.RunName = None,
    json: options.Json = False,
) -> None:
    """Cross-validate an experiment, log it and write its submission."""
    deliver(
        lambda: xp.run(
            name,
            data,
            preset=preset,
            settings=options.settings(pairs, repeats=repeats, seeds=seeds, refit=refit),
            config=config,
            folds=folds,
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            out=out,
            name=run_name,
        ),
        summaries.run,
        json,
    )


@app.command()
def tune(
    name: options.Name,
    data: options.Data = None,
    trials: Annotated[int | None, Option(help="How many more to try. Default: 30.")] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="Start none after.")] = None,
    preset: options.Preset = None,
    pairs: options.Settings = None,
    config: options.Config = None,
    folds: options.Folds = None,
    seed: options.Seed = None,
    repeats: options.Repeats = None,
    seeds: options.Seeds = None,
    refit: options.Refit = None,
    jobs: options.Jobs = 1,
    cluster: options.Cluster = None,
    out: options.Out = None,
    run_name: options.RunName = None,
    json: options.Json = False,
) -> None:
    """Search an experiment's space with Optuna, then run the winner."""
    deliver(
        lambda: xp.tune(
            name,
            data,
            trials=trials,
            timeout=timeout,
            preset=preset,
            settings=options.settings(pairs, repeats=repeats, seeds=seeds, refit=refit),
            config=config,
            folds=folds,
            seed=seed,
            jobs=jobs,
            cluster=cluster,
            out=out,
            name=run_name,
        ),
        summaries.tuned,
        json,
    )


@app.command()
def score(
    reference: options.Reference,
    answers: Annotated[Path, Option(metavar="FILE", help="The true labels of the test rows.")],
    json: options.Json = False,
) -> None:
    """Score a run's test predictions against the answers."""
    deliver(lambda: xp.score(reference, answers), summaries.score, json)


@app.command()
def predict(
    reference: options.Reference,
    data: Annotated[Path, Option(metavar="DIR", help="A folder with the rows to predict.")],
    out: Annotated[Path, Option(metavar="FILE", help="The submission to write.")],
    json: options.Json = False,
) -> None:
    """Predict new data with a run or a registered model."""
    deliver(lambda: xp.predict(reference, data, out), summaries.predict, json)


@app.command()
def cache(
    clear: Annotated[bool, Option("--clear", help="Empty it. No result is lost.")] = False,
    json: options.Json = False,
) -> None:
    """Show or clear the cache of features and folds."""
    deliver(lambda: xp.cache(clear=clear), summaries.cache, json)
