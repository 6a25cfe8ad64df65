"""Commands that work on finished runs and on the registry."""

from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import xp
from xp.cli import options, result_summaries, summaries
from xp.cli.output import attempt, deliver
from xp.core import InputError

app = Typer()


@app.command()
def runs(
    name: Annotated[str | None, Argument(help="Only this experiment's runs.")] = None,
    limit: Annotated[int, Option(min=1, help="The most runs on a board.")] = 30,
    boards: Annotated[int, Option(min=1, help="The most boards.")] = 10,
    json: options.Json = False,
) -> None:
    """Rank runs, with one board for each data set and metric."""
    deliver(lambda: xp.list_runs(name, limit=limit, boards=boards), result_summaries.runs, json)


@app.command()
def compare(references: options.References, json: options.Json = False) -> None:
    """Tell whether each later run is better than the first."""
    deliver(lambda: xp.compare(*references), result_summaries.comparison, json)


@app.command()
def blend(
    references: options.References,
    method: Annotated[
        str | None, Option(help="optimised (the default), mean, weights, rank, greedy or stacking.")
    ] = None,
    weights: Annotated[str | None, Option(metavar="1,0.5", help="Fixed weights.")] = None,
    out: options.Out = None,
    name: options.RunName = None,
    json: options.Json = False,
) -> None:
    """Blend runs or registered models into a new run."""
    work = partial(xp.blend, *references, method=method, out=out, name=name)
    deliver(lambda: work(weights=_numbers(weights)), summaries.run, json)


@app.command("import")
def import_run(
    name: str,
    like: Annotated[str, Option(metavar="REF", help="A run of yours on the same data.")],
    oof: Annotated[Path, Option(metavar="FILE", help="Ids and out-of-fold predictions.")],
    test: Annotated[Path | None, Option(metavar="FILE", help="Ids and test predictions.")] = None,
    json: options.Json = False,
) -> None:
    """Make a run of a teammate's predictions."""
    deliver(lambda: xp.import_run(name, like=like, out_of_fold=oof, test=test), summaries.run, json)


@app.command()
def record(
    reference: options.Reference,
    leaderboard: Annotated[float, Option(metavar="SCORE", help="What the contest gave it.")],
    json: options.Json = False,
) -> None:
    """Note a leaderboard score on a run."""
    deliver(lambda: xp.record(reference, leaderboard), result_summaries.recorded, json)


@app.command("rm")
def remove(
    references: Annotated[list[str], Argument(metavar="REF...", help="Names or ids of runs.")],
    json: options.Json = False,
) -> None:
    """Remove runs with their folds and trials. They can be restored until `xp gc`."""
    deliver(lambda: xp.remove(*references), result_summaries.removed, json)


@app.command()
def rename(reference: options.Reference, name: str, json: options.Json = False) -> None:
    """Give a run or a study another name."""
    deliver(lambda: xp.rename(reference, name), result_summaries.renamed, json)


@app.command()
def gc(json: options.Json = False) -> None:
    """Delete removed runs for good, and free their disk."""
    deliver(lambda: xp.gc(), result_summaries.collected, json)


@app.command()
def register(reference: options.Reference, model: str, json: options.Json = False) -> None:
    """Store a run as the next version of a registered model."""
    deliver(lambda: xp.register_model(reference, model), result_summaries.registered, json)


@app.command()
def promote(
    version: Annotated[str, Argument(metavar="MODEL/VERSION")],
    on: Annotated[Path | None, Option(metavar="FILE", help="Labelled rows to compare on.")] = None,
    alias: options.Alias = "champion",
    force: Annotated[bool, Option("--force", help="Even if worse or not comparable.")] = False,
    json: options.Json = False,
) -> None:
    """Give a version an alias, after checking it against the holder."""
    work = partial(xp.promote, version, on=on, alias=alias, force=force)
    deliver(work, result_summaries.promotion, json)


@app.command()
def rollback(model: str, alias: options.Alias = "champion", json: options.Json = False) -> None:
    """Undo the last move of a model's alias."""
    deliver(lambda: xp.rollback(model, alias=alias), result_summaries.promotion, json)


@app.command()
def models(model: Annotated[str | None, Argument()] = None, json: options.Json = False) -> None:
    """List registered versions, their aliases and who moved them."""
    deliver(lambda: xp.list_models(model), result_summaries.models, json)


@app.command()
def ui(
    port: Annotated[int | None, Option(help="Default: 5000, or any free port.")] = None,
    json: options.Json = False,
) -> None:
    """Serve MLflow's UI on this machine until Ctrl-C."""
    with ExitStack() as stack:
        served = deliver(lambda: stack.enter_context(xp.ui(port)), result_summaries.ui, json)

        def wait() -> None:
            with suppress(KeyboardInterrupt):
                served.wait()

        attempt(wait, as_json=False)


def _numbers(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--weights takes numbers such as 1,0.5, not {text!r}.") from None


@app.command()
@options.adding({key: options.OF_RUN[key] for key in ("jobs", "cluster", "out", "name")})
def rerun(
    reference: options.Reference,
    data: Annotated[Path | None, Option(help="The folder of data, if it has moved.")] = None,
    json: options.Json = False,
    **given: Any,
) -> None:
    """Repeat a run with its stored code, and tell whether the predictions are the same."""
    chosen = {key: value for key, value in given.items() if value is not None}
    deliver(lambda: xp.rerun(reference, data, **chosen), summaries.run, json)
