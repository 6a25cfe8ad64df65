"""Commands that say why a run scores as it does."""

from __future__ import annotations

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

import xp
from xp.cli import options
from xp.cli.output import deliver
from xp.cli.summaries import line, number, signed, table, with_error

if TYPE_CHECKING:
    from xp.api.explain import Explanation
    from xp.reports.result import RunReport

app = Typer()

_Data = Annotated[Path | None, Option(metavar="DIR", help="The run's data, if it has moved.")]
_LONGEST_VALUE = 60


@app.command()
def report(
    references: Annotated[
        list[str], Argument(metavar="REF [REF]", help="A run, or a baseline and then the run.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Show the loss by it. Repeatable.")
    ] = None,
    data: _Data = None,
    tables: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each part as CSV.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Write a page on where a run fails, what it relies on and what changed."""

    def work() -> Any:
        result = xp.report(*references, by=by or (), data=data, out=out, tables=tables)
        return _for_json(result) if json else result

    deliver(work, _show_report, json)


@app.command()
def explain(
    reference: options.Reference,
    id: Annotated[str, Option(metavar="ID", help="The id of a training row or a test row.")],
    test: Annotated[bool, Option("--test", help="The test row, where both have the id.")] = False,
    output: Annotated[str | None, Option(help="The class or target to explain.")] = None,
    data: _Data = None,
    json: options.Json = False,
) -> None:
    """Split one row's prediction into the contributions of its columns."""

    def work() -> Explanation:
        return xp.explain(reference, id, test=test, output=output, data=data)

    deliver(work, _show_explanation, json)


def _for_json(result: RunReport) -> dict[str, Any]:
    """Without the frame of every row, and without pictures."""
    values = {each.name: getattr(result, each.name) for each in fields(result)}
    del values["rows"]
    for name in ("worst_rows", "changed_rows"):
        values[name] = values[name].map(lambda cell: None if isinstance(cell, bytes) else cell)
    return values


def _show_report(result: RunReport) -> None:
    line(f"{result.name}: {result.metric} {with_error(result.score, result.standard_error)}")
    if result.baseline and (gap := result.baseline.difference):
        line(f"{signed(gap.difference)} against {result.baseline.name}: {gap.verdict}")
    if len(result.segments):
        line(f"It does worst here, where the mean {result.loss} is {number(result.mean_loss, 3)}:")
        found = result.segments[["segment", "rows", "loss"]].itertuples(index=False)
        table(["segment", "rows", result.loss], ([s, n, number(x, 3)] for s, n, x in found))
    if suspects := result.rows["suspect"].sum():
        line(f"Labels that may be wrong: {suspects:,}")
    for part, why in result.not_shown.items():
        line(f"Not shown: {part}. {why}")
    line(f"Wrote {result.page}")


def _show_explanation(result: Explanation) -> None:
    line(f"Row {result.id} of {result.name}: {result.output}. {' '.join(result.notes)}")
    rows = [
        [name, " ".join(value.split())[:_LONGEST_VALUE], signed(share), number(error, 2)]
        for name, value, share, error in result.contributions.itertuples(index=False)
    ]
    first, last = ["usual rows", "", result.base, ""], ["prediction", "", result.prediction, ""]
    table(["input", "value", "contribution", "standard error"], [first, *rows, last])
    for text in result.evidence:
        line(text)
