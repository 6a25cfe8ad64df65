"""Results as people read them."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xp.api.check import CheckResult
    from xp.api.predict import PredictResult
    from xp.api.project import CacheUse, Listing, NewExperiment
    from xp.api.score import ScoreResult
    from xp.api.show import ShownExperiment
    from xp.runner.publishing import RunResult


def line(text: object = "") -> None:
    from xp.core.progress import printable

    print(printable(text))


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Plain aligned columns, which are never cut short. Empty columns are left out."""
    cells = [[number(cell) for cell in row] for row in rows]
    columns = [column for column in zip(headers, *cells, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        line("  ".join(map(str.ljust, row, widths)).rstrip())


def number(value: Any, digits: int = 5) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    return f"{value:,.0f}" if abs(value) >= 10**digits else f"{value:.{digits}g}"


def signed(difference: float) -> str:
    return f"{'-' if difference < 0 else '+'}{number(abs(float(difference)), 3)}"


def with_error(score: float, error: float) -> str:
    return f"{number(score)} ± {number(float(f'{error:.2g}'))}"


def checked(result: CheckResult) -> None:
    for note in result.notes:
        line(note)
    for finding in result.findings:
        line(f"{finding.status.upper():<6}{finding.check:<12}{finding.message}")


def run(result: RunResult) -> None:
    for note in result.notes:
        line(note)
    cached = f", {result.cached_seconds:.1f} s of it from the cache" * bool(result.cached_seconds)
    line(f"run         {result.name} ({result.run_id}), {result.seconds:.1f} s{cached}")
    line(f"{result.metric:<11} {with_error(result.score, result.standard_error)}")
    line(f"folds       {'  '.join(map(number, result.fold_scores))}")
    for name, value in result.extra.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            table([name, *list(value[0])[1:]], (list(row.values()) for row in value))
        else:
            parts = value.items() if isinstance(value, dict) else [("", value)]
            said = ", ".join(f"{key} {number(each)}".strip() for key, each in parts)
            line(f"{name.replace('_', ' '):<11} {said}")
    line(f"submission  {result.submission or 'none: the data has no test rows'}")


def tuned(result: RunResult) -> None:
    study = result.extra
    states = ", ".join(f"{count} {state}" for state, count in study["states"].items())
    best = {key: number(value) or "none" for key, value in study["best_parameters"].items()}
    shown = {"trials": states, "best": best, "config": study["config"]}
    if study["gain"] is not None:
        low, high = study["gain_interval"]
        gain = f"{signed(study['gain'])} ({signed(low)} to {signed(high)})"
        corrected = f"{signed(study['corrected_gain'])} once corrected"
        shown["gain"] = f"{gain} over the defaults' {number(study['default_score'])}; {corrected}"
    run(replace(result, extra=shown))


def score(result: ScoreResult) -> None:
    for note in result.notes:
        line(note)
    score = with_error(result.score, result.standard_error)
    line(f"{result.metric} {score} on {result.rows:,} rows")
    line(f"{result.name} cross-validated at {number(result.cross_validated)}")


def predict(result: PredictResult) -> None:
    for note in result.notes:
        line(note)
    line(f"Wrote {result.rows:,} predictions to {result.submission}")


def experiments(listing: Listing) -> None:
    from xp.core.progress import say

    rows = ([each.name, ", ".join(each.presets), each.summary] for each in listing.experiments)
    table(["experiment", "presets", "summary"], rows)
    for problem in listing.problems:
        say(f"Not loaded: {problem}")


def shown(experiment: ShownExperiment) -> None:
    line(f"{experiment.name}: {experiment.summary}\n")
    for each in experiment.parameters:
        line(f"{each['key']} = {' '.join(str(each['default']).split())}")
        for text in textwrap.wrap(each["meaning"], 96):
            line(f"    {text}")
    presets = {f"--preset {name}": keys for name, keys in experiment.presets.items()}
    for heading, keys in (presets | {"search space": experiment.space}).items():
        line("\n    ".join([f"\n{heading}", *(f"{key} = {each}" for key, each in keys.items())]))


def new(result: NewExperiment) -> None:
    line(f"Wrote {result.path}. Try it: xp run {result.name} --data DIR")


def cache(use: CacheUse) -> None:
    size = f"{use.bytes / 1e6:,.1f} MB of {use.limit / 1e9:g} GB"
    line(f"{use.folder}: {use.entries:,} entries, {size}")
