"""Commands that take an experiment or the project's folder."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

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
def show(experiment: options.Name, json: options.Json = False) -> None:
    """Print an experiment's keys with their defaults and meanings, its presets and its space."""
    deliver(lambda: xp.show(experiment), summaries.shown, json)


@app.command()
def new(name: str, json: options.Json = False) -> None:
    """Write a short working experiment into ./experiments/."""
    deliver(lambda: xp.new(name), summaries.new, json)


@app.command()
@options.adding(options.OF_RECIPE)
def check(
    experiment: options.NameOrVersion,
    submission: Annotated[Path | None, Option(metavar="FILE", help="Check this instead.")] = None,
    json: options.Json = False,
    **given: Any,
) -> None:
    """Look for leaks, drift and unsuitable folds before training, or for drift after it.

    Exits with 1 on a failure.
    """
    work = partial(xp.check, experiment, submission=submission)
    result = deliver(lambda: work(**options.for_api(given)), summaries.checked, json)
    raise Exit(int(result.status == "fail"))


@app.command()
@options.adding(options.OF_RECIPE, options.OF_RUN)
def run(experiment: options.Name, json: options.Json = False, **given: Any) -> None:
    """Cross-validate an experiment, log it and write its submission."""
    deliver(lambda: xp.run(experiment, **options.for_api(given)), summaries.run, json)


@app.command()
@options.adding(options.OF_RECIPE, options.OF_RUN)
def tune(
    experiment: options.Name,
    trials: Annotated[int | None, Option(help="How many more to try. Default: 30.")] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="Start none after.")] = None,
    blend: Annotated[bool, Option("--blend", help="End with a blend of the trials.")] = False,
    json: options.Json = False,
    **given: Any,
) -> None:
    """Search an experiment's space with Optuna, then run the winner or blend the trials."""
    work = partial(xp.tune, experiment, trials=trials, timeout=timeout, blend=blend)
    deliver(lambda: work(**options.for_api(given)), summaries.tuned, json)


@app.command()
def score(
    reference: options.Reference,
    answers: Annotated[Path | None, Option(metavar="FILE", help="The test rows' labels.")] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="Labelled rows to predict.")] = None,
    json: options.Json = False,
) -> None:
    """Score a run's test predictions against the answers, or its model on labelled rows."""
    deliver(lambda: xp.score(reference, answers, data=data), summaries.score, json)


@app.command()
def predict(
    reference: options.Reference,
    data: Annotated[Path, Option(metavar="DIR|FILE", help="The rows to predict.")],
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
