"""`xp check`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option, Typer

import xp
from xp.cli import options
from xp.cli.output import deliver
from xp.cli.summaries import line

if TYPE_CHECKING:
    from xp.commands.check import CheckResult

app = Typer()


@app.command()
def check(
    name: options.Name,
    data: options.Data = None,
    submission: Annotated[
        Path | None, Option(metavar="FILE", help="Check this submission instead.")
    ] = None,
    preset: options.Preset = None,
    pairs: options.Settings = None,
    config: options.Config = None,
    folds: options.Folds = None,
    seed: options.Seed = None,
    json: options.Json = False,
) -> None:
    """Look for leaks, drift and unsuitable folds before training. Exits with 1 on a failure."""
    result = deliver(
        lambda: xp.check(
            name,
            data,
            submission=submission,
            preset=preset,
            settings=options.settings(pairs),
            config=config,
            folds=folds,
            seed=seed,
        ),
        _show,
        json,
    )
    raise Exit(int(result.status == "fail"))


def _show(result: CheckResult) -> None:
    for note in result.notes:
        line(note)
    for finding in result.findings:
        line(f"{finding.status.upper():<6}{finding.check:<12}{finding.message}")
