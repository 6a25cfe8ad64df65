"""The command that repeats a run."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

import xp
from xp.cli import options, summaries
from xp.cli.output import deliver

app = Typer()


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
