"""`xp compare`."""

from dataclasses import asdict, dataclass, field
from typing import Any

from xp.api.references import find_run, load_outcome
from xp.api.runs import differing_parameters
from xp.core import InputError
from xp.results.comparison import Difference, difference
from xp.tracking import ui
from xp.tracking.store import open_store
from xp.tracking.tags import Tag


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

    Parameters
    ----------
    *references : str
        Two or more of: a run's name or id, `MODEL/3` or `MODEL@champion`. The first is the
        baseline.

    Examples
    --------
    >>> runs = [xp.run("tabular-linear", folds=2, settings={"bends": n}) for n in (5, 6)]
    >>> xp.compare(runs[0].name, runs[1].name).differences[0].verdict
    'cannot tell'
    """
    if len(references) < 2:
        raise InputError("Name at least two runs to compare.")
    with open_store() as store:
        runs = [find_run(store, reference) for reference in references]
        baseline, *others = (load_outcome(store, run) for run in runs)
        link = ui.comparison_link(store, [run.id for run in runs])
    differences = [difference(baseline, other, 1 - 0.05 / len(others)) for other in others]
    compared = [
        ComparedRun(run.id, run.name, run.numbers["score"], run.tags.get(Tag.SELECTED), parameters)
        for run, parameters in zip(runs, differing_parameters(runs), strict=True)
    ]
    of_a_pair = asdict(differences[0]) if len(differences) == 1 else {}
    return Comparison(baseline.task.metric_.name, compared, differences, link, of_a_pair)
