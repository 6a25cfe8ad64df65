"""Leaderboards, comparisons and the registry as people read them."""

from __future__ import annotations

import re
from collections import Counter
from typing import TYPE_CHECKING

from xp.cli.summaries import line, number, signed, table, with_error

if TYPE_CHECKING:
    from xp.api.compare import Comparison
    from xp.api.housekeeping import Collected, Removed, Renamed
    from xp.api.registry import Models, ModelVersion, Promotion
    from xp.api.runs import Leaderboard, RankedRun, Recorded
    from xp.tracking.ui import Ui

_MOST_PARAMETERS, _LONGEST_VALUE = 6, 24


def runs(leaderboard: Leaderboard) -> None:
    if not leaderboard.boards:
        line("No finished runs.")
    for board in leaderboard.boards:
        line(f"{board.metric} on {board.data} ({board.fingerprint[:8]})")
        names = Counter(run.name for run in board.runs)
        headers = ["run", "score", "if not selected", "leaderboard", "test", "seconds", "registry"]
        table([*headers, "parameters"], (_ranked(run, names) for run in board.runs))
        line("More with --limit.\n" if board.has_more else "")
    if leaderboard.has_more:
        line("More with --boards.")


def _ranked(run: RankedRun, names: Counter[str]) -> list[object]:
    name = run.name if names[run.name] == 1 else f"{run.name} ({run.run_id[:6]})"
    scores = [run.corrected_score, run.leaderboard_score, run.test_score]
    about = [f"{run.seconds:.1f}", " ".join(run.aliases), _parameters(run)]
    return [name, with_error(run.score, run.standard_error), *scores, *about]


def _parameters(run: RankedRun) -> str:
    keys = sorted(run.changed, key=lambda key: key not in run.parameters)  # shared changes last
    pairs = [f"{key}={_short(run.changed[key])}" for key in keys]
    return " ".join(pairs[:_MOST_PARAMETERS] + ["..."] * (len(pairs) > _MOST_PARAMETERS))


def _short(value: str | None) -> str:
    is_long_decimal = re.fullmatch(r"-?\d+\.\d{6,}(e-?\d+)?", value or "")
    return number(float(value)) if value and is_long_decimal else (value or "")[:_LONGEST_VALUE]


def comparison(result: Comparison) -> None:
    baseline, *others = result.runs
    rows = [[baseline.name, baseline.score, "", "", "", "baseline"]]
    for run, each in zip(others, result.differences, strict=True):
        interval = " to ".join(signed(bound) for bound in each.interval)
        gap = signed(each.difference)
        rows.append([run.name, run.score, gap, interval, each.correlation, each.verdict])
    table(["run", result.metric, "difference", "95% interval", "correlation", "verdict"], rows)
    for remark in result.remarks():
        line(remark)
    if baseline.parameters:
        line()
        values = ([k, *(_short(r.parameters[k]) for r in result.runs)] for k in baseline.parameters)
        table(["parameter", *(run.name for run in result.runs)], values)
    line(f"\nIn MLflow, with `xp ui` running: {result.link}")


def recorded(result: Recorded) -> None:
    scores = f"{number(result.leaderboard_score)} on the leaderboard, {number(result.score)} here"
    line(f"{result.name}: {scores}")


def registered(version: ModelVersion) -> None:
    line(f"Registered {version.run} as {version.model}/{version.version}")


def promotion(result: Promotion) -> None:
    now = "unset" if result.version is None else f"version {result.version}"
    line(f"{result.model}@{result.alias} is {now}. {result.evidence}")


def models(result: Models) -> None:
    if not result.versions:
        line("No registered models.")
    rows = (
        [f"{each.model}/{each.version}", ", ".join(each.aliases), each.run, each.metric, each.score]
        for each in result.versions
    )
    table(["version", "aliases", "run", "metric", "score"], rows)
    for move in result.history:
        action = f"{'forced ' if move.get('forced') else ''}{move['action']} by {move['by']}"
        moved = f"{move['model']}@{move['alias']} -> {move['to']}"
        line(f"{move['at'] or 'Then'} {moved}: {action}. {move['evidence']}")


def removed(result: Removed) -> None:
    children = f", with {result.children:,} folds and trials" if result.children else ""
    line(f"Removed {', '.join(result.runs)}{children}. `xp gc` frees the disk, for good.")


def renamed(result: Renamed) -> None:
    line(f"{result.previous} is now named {result.name}.")


def collected(result: Collected) -> None:
    for note in result.notes:
        line(note)
    deleted = f"{result.runs:,} runs, folds and trials and {result.models:,} unused models"
    line(f"Deleted {deleted}, which freed {result.bytes / 1e6:,.1f} MB.")


def ui(served: Ui) -> None:
    line(f"{served.url}{'  (Ctrl-C stops it)' if served.pid else ''}")
