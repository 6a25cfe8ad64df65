"""`xp runs` and `xp record`."""

import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from xp.api.display import Tabulated
from xp.core import InputError
from xp.tracking.records import like
from xp.tracking.registry import Registry
from xp.tracking.store import FINISHED, Store, StoredRun, open_store
from xp.tracking.tags import Tag

if TYPE_CHECKING:
    import pandas as pd

_SCORED = Tag.BOARD.is_set, Tag.GREATER_IS_BETTER.is_set


@dataclass(frozen=True)
class RankedRun:
    run_id: str
    name: str
    score: float
    standard_error: float
    corrected_score: float | None  # for a run that tuning selected
    leaderboard_score: float | None
    test_score: float | None
    seconds: float
    started: str
    aliases: list[str]
    parameters: dict[str, str | None]  # those that differ on this board
    changed: dict[str, str]  # those that were set for this run, or edited in its experiment's code


@dataclass(frozen=True)
class Board(Tabulated):
    """Runs on the same data, rows and metric, best first."""

    metric: str
    data: str
    fingerprint: str
    runs: list[RankedRun]
    has_more: bool

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(self.runs).drop(columns=["run_id", "started", "parameters"])
        return frame.rename(columns={"name": "run", "score": self.metric})

    def remarks(self) -> list[str]:
        return [f"On {self.data}." + " A higher limit shows more runs." * self.has_more]


@dataclass(frozen=True)
class Leaderboard:
    boards: list[Board]  # the one with the latest run first
    has_more: bool

    def _repr_html_(self) -> str:
        return "".join(board._repr_html_() for board in self.boards) or "<p>No finished runs.</p>"


@dataclass(frozen=True)
class Recorded:
    run_id: str
    name: str
    score: float
    leaderboard_score: float


def list_runs(experiment: str | None = None, *, limit: int = 30, boards: int = 10) -> Leaderboard:
    """Rank runs, with one board for each data set and metric.

    Parameters
    ----------
    experiment : str, optional
        Only this experiment's runs.
    limit : int
        The most runs on a board.
    boards : int
        The most boards, starting with the one that has the latest run.
    """
    with open_store() as store:
        wanted = [FINISHED, *([like(Tag.EXPERIMENT.field, experiment)] if experiment else [])]
        aliases: dict[str, list[str]] = {}
        for version in Registry(store).versions():
            names = [f"{version.model}@{alias}" for alias in version.aliases] or [str(version)]
            aliases.setdefault(version.run_id, []).extend(names)
        found: list[Board] = []
        seen: list[str] = []
        while (latest := store.search(*wanted, *_SCORED, *seen, limit=1)) and len(seen) < boards:
            found.append(_board(store, latest[0], wanted, limit, aliases))
            seen.append(f"{Tag.BOARD.field} != '{_board_of(latest[0])}'")
    return Leaderboard(found, has_more=bool(latest))


def record(reference: str, leaderboard: float) -> Recorded:
    """Note a contest leaderboard's score on a run.

    Parameters
    ----------
    reference : str
        A run's name or id, `MODEL/3` or `MODEL@champion`.
    leaderboard : float
        The score that the contest gave its submission.
    """
    from xp.api.references import find_run

    if not math.isfinite(leaderboard):
        raise InputError(f"A leaderboard score is a finite number, not {leaderboard}.")
    with open_store() as store:
        store.check_writable()
        if (run := find_run(store, reference)).is_deleted:
            raise InputError(f"The run {run.name} was deleted, so nothing can be noted on it.")
        store.reopen(run).log(numbers={"leaderboard_score": leaderboard})
    return Recorded(run.id, run.name, run.numbers["score"], leaderboard)


def differing_parameters(runs: list[StoredRun]) -> list[dict[str, str | None]]:
    """For each run, its values of the parameters that differ between runs that have them."""
    of_runs = [_with_class_names(run.parameters) for run in runs]
    values: dict[str, set[str]] = {}
    for parameters in of_runs:
        for key, value in parameters.items():
            values.setdefault(key, set()).add(value)
    differing = sorted(key for key in values if len(values[key]) > 1)
    return [{key: parameters.get(key) for key in differing} for parameters in of_runs]


def _changed_parameters(runs: list[StoredRun]) -> list[dict[str, str]]:
    """For each run, what was set for it, and the defaults that differ within its experiment."""
    given = [json.loads(run.tags.get(Tag.CHANGED, "[]")) for run in runs]
    of_runs = [_with_class_names(run.parameters) for run in runs]
    recipes = [
        (run.tags.get(Tag.EXPERIMENT), "preset" in keys and run.parameters["preset"])
        for run, keys in zip(runs, given, strict=True)
    ]
    defaults = defaultdict[Any, set[str]](set)
    for recipe, keys, parameters in zip(recipes, given, of_runs, strict=True):
        for key in parameters.keys() - keys:
            defaults[recipe, key].add(parameters[key])
    return [
        {
            key: value
            for key, value in sorted(parameters.items())
            if key in keys or key == "members" or (value != "None" and len(defaults[of, key]) > 1)
        }
        for of, keys, parameters in zip(recipes, given, of_runs, strict=True)
    ]


def _with_class_names(parameters: dict[str, str]) -> dict[str, str]:
    """An estimator by its class alone, as its own parameters have their own keys."""
    owners = {key.rpartition(".")[0] for key in parameters}
    return {k: text.partition("(")[0] if k in owners else text for k, text in parameters.items()}


def _board_of(run: StoredRun) -> str:
    return re.sub(r"\W", "", run.tags[Tag.BOARD])


def _board(
    store: Store, latest: StoredRun, wanted: list[str], limit: int, aliases: dict[str, list[str]]
) -> Board:
    order = "metrics.score " + ("DESC" if latest.tags[Tag.GREATER_IS_BETTER] == "true" else "ASC")
    here = Tag.BOARD.equals(_board_of(latest))
    runs = store.search(*wanted, here, order=order, limit=limit + 1)
    shown = runs[:limit]
    changes = _changed_parameters(shown)
    ranked = [
        RankedRun(
            run.id,
            run.name,
            run.numbers["score"],
            run.numbers["standard_error"],
            run.numbers.get("corrected_score"),
            run.numbers.get("leaderboard_score"),
            run.numbers.get("test_score"),
            run.numbers["seconds"],
            datetime.fromtimestamp(run.started, UTC).isoformat(timespec="seconds"),
            aliases.get(run.id, []),
            {key: each for key, each in differing.items() if any(key in c for c in changes)},
            changed,
        )
        for run, differing, changed in zip(shown, differing_parameters(shown), changes, strict=True)
    ]
    tags = {key: each for run in [*runs, latest] for key, each in run.tags.items()}
    data = "a sample" if latest.is_sample else tags.get(Tag.FOLDER, "")
    return Board(tags.get(Tag.METRIC, ""), data, tags.get(Tag.DATA, ""), ranked, len(runs) > limit)
