"""`xp compare`."""

from dataclasses import asdict, dataclass, field
from typing import Any

from xp.commands.references import find_run, load_outcome
from xp.commands.runs import differing_parameters
from xp.comparison import Difference, difference
from xp.errors import InputError
from xp.tracking import ui
from xp.tracking.store import open_store


@dataclass(frozen=True)
class ComparedRun:
    run_id: str
    name: str
    score: float
    selected: str | None  # how it was picked, if tuning chose it on these same rows
    parameters: dict[str, str | None]  # those that differ between the runs


@dataclass(frozen=True)
class Comparison:
    """`differences` has one entry for each run after the first, which is the baseline."""

    metric: str
    runs: list[ComparedRun]
    differences: list[Difference]
    link: str
    extra: dict[str, Any] = field(default_factory=dict)


def compare(*references: str) -> Comparison:
    """Set each later run against the first, on the same out-of-fold rows.

    The intervals hold together with 95% confidence, so each widens as runs are added.
    """
    if len(references) < 2:
        raise InputError("Name at least two runs to compare.")
    with open_store() as store:
        runs = [find_run(store, reference) for reference in references]
        baseline, *others = (load_outcome(store, run) for run in runs)
        link = ui.comparison_link(store, [run.id for run in runs])
    differences = [difference(baseline, other, 1 - 0.05 / len(others)) for other in others]
    compared = [
        ComparedRun(run.id, run.name, run.numbers["score"], run.tags.get("xp.selected"), parameters)
        for run, parameters in zip(runs, differing_parameters(runs), strict=True)
    ]
    of_a_pair = asdict(differences[0]) if len(differences) == 1 else {}
    return Comparison(baseline.task.metric_.name, compared, differences, link, of_a_pair)
