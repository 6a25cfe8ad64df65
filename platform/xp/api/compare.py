"""`xp compare`."""

from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from xp.api.display import Tabulated
from xp.api.references import find_run, load_outcome
from xp.api.runs import differing_parameters
from xp.core import InputError
from xp.reports.differences import Change, code_changes, data_changes
from xp.results.comparison import Difference, difference
from xp.results.outcome import Outcome
from xp.tracking import ui
from xp.tracking.store import Store, StoredRun, open_store
from xp.tracking.tags import Tag


@dataclass(frozen=True)
class ComparedRun:
    run_id: str
    name: str
    score: float
    selected: str | None  # how it was picked, if tuning chose it on these same rows
    parameters: dict[str, str | None]  # those that differ between the runs
    differs: list[str]  # how its data and its code differ from the baseline's


@dataclass(frozen=True)
class Comparison(Tabulated):
    """`differences` has one entry for each run after the first, which is the baseline."""

    metric: str
    runs: list[ComparedRun]
    differences: list[Difference]
    link: str
    extra: dict[str, Any] = field(default_factory=dict)

    def to_frame(self) -> pd.DataFrame:
        verdicts = [{"verdict": "baseline"}, *map(asdict, self.differences)]
        rows = [
            {"run": run.name, self.metric: run.score, **verdict, "parameters": run.parameters}
            for run, verdict in zip(self.runs, verdicts, strict=True)
        ]
        names = ["run", self.metric, "difference", "interval", "correlation", "verdict"]
        return pd.DataFrame(rows, columns=[*names, "parameters"])

    def remarks(self) -> list[str]:
        said = list(dict.fromkeys(each.scope for each in self.differences))
        for run in self.runs:
            if run.selected:
                flattered = f"on these rows as {run.selected}, which flatters it"
                said.append(f"{run.name} was selected {flattered}.")
            said += [f"{run.name} against {self.runs[0].name}: {each}" for each in run.differs]
        return said


def compare(*references: str) -> Comparison:
    """Set each later run against the first, on the same out-of-fold rows.

    The intervals hold together with 95% confidence, so each widens as runs are added. Each run
    also lists how its parameters, data and code differ from the first's.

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
        differs: list[list[str]] = [[]]
        for run, other in zip(runs[1:], others, strict=True):
            found = changes(store, [runs[0], run], baseline, other)
            differs.append([each.what for each in found if each.kind != "parameter"])
    differences = [difference(baseline, other, 1 - 0.05 / len(others)) for other in others]
    compared = [
        ComparedRun(run.id, run.name, run.numbers["score"], run.tags.get(Tag.SELECTED), own, said)
        for run, own, said in zip(runs, differing_parameters(runs), differs, strict=True)
    ]
    of_a_pair = asdict(differences[0]) if len(differences) == 1 else {}
    return Comparison(baseline.task.metric_.name, compared, differences, link, of_a_pair)


def changes(store: Store, runs: list[StoredRun], before: Outcome, after: Outcome) -> list[Change]:
    """What the second of two runs was made from, where that differs from the first."""
    old, new = differing_parameters(runs)
    found = [Change("parameter", key, f"{old[key]} → {new[key]}") for key in old]
    names = [run.tags[Tag.EXPERIMENT] for run in runs]
    if names[0] != names[1]:
        found.insert(0, Change("parameter", "experiment", " → ".join(names)))
    return [*found, *data_changes(store, runs, before, after), *code_changes(store, runs)]
