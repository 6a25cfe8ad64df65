"""`xp explain`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xp.api.arguments import Location
from xp.api.display import Tabulated
from xp.api.references import find_run
from xp.api.report import folder_of, lineage_of, predicting
from xp.core import Array, Data, InputError, listed, unknown
from xp.reports import reading
from xp.reports.conditions import written
from xp.reports.contributions import shapley_values
from xp.reports.held_out import Lineage
from xp.reports.inputs import Inputs
from xp.tasks.classes import Classes
from xp.tasks.showing import ShowsEvidence, ShowsRows
from xp.tasks.summaries import Summarises
from xp.tasks.target import Target
from xp.tracking.store import open_store


@dataclass(frozen=True, eq=False)
class Explanation(Tabulated):
    """`base` and the contributions add up to `prediction`."""

    name: str
    id: str
    output: str  # the number that is explained
    prediction: float
    base: float
    contributions: pd.DataFrame  # input, value, contribution, standard_error
    notes: list[str]
    evidence: list[str]  # what a model can add, such as the paths that lead to a graph's answer

    def to_frame(self) -> pd.DataFrame:
        return self.contributions

    def remarks(self) -> list[str]:
        given = f"{self.output} as {self.prediction:.5g}, against {self.base:.5g} for usual rows"
        return [f"For the row {self.id}, {self.name} gives {given}.", *self.notes, *self.evidence]


def explain(
    reference: str,
    id: str | int,
    *,
    test: bool = False,
    output: str | None = None,
    data: Location | None = None,
) -> Explanation:
    """Split one row's prediction into the contributions of its columns.

    They are Shapley values, which add up to the prediction less that of usual rows.

    Parameters
    ----------
    reference : str
        A run's name or id, `MODEL/3` or `MODEL@champion`.
    id : str or int
        The id of a training row or a test row.
    test : bool
        Take the test row, where a training row has the same id.
    output : str, optional
        The class or target to explain. By default the predicted class, or the first target.
    data : path, optional
        The run's data, if it has moved.

    Examples
    --------
    >>> run = xp.run("tabular-linear", folds=2)
    >>> row = xp.explain(run.name, 0)
    >>> bool(np.isclose(row.base + row.contributions["contribution"].sum(), row.prediction))
    True
    """
    with open_store() as store, predicting("explaining"):
        run = find_run(store, reference)
        lineage = lineage_of(store, run)
        rows = reading.read_again(lineage, folder_of(run, data))
        return _explained(lineage, rows, str(id), output, test)


def _explained(
    lineage: Lineage, data: Data, row_id: str, output: str | None, is_test: bool
) -> Explanation:
    outcome, task = lineage.outcome, lineage.outcome.task
    rows, place = _find(data, row_id, is_test)
    row, notes = rows.iloc[[place]], []
    predict, is_new = lineage.new(), True
    if rows is not data.rows:
        notes.append("A test row, predicted as for the submission.")
        if not reading.has_own_test_rows(outcome, data):
            notes.append(reading.OTHER_TEST_ROWS)
    elif row_id in outcome.truth.ids.astype(str):
        predict, is_new = lineage.held_out(), False
        notes.append("A training row, predicted by the fold that held it out.")
        if data.test and row_id in data.test.rows.index.astype(str):
            notes.append("A test row has this id too: add --test for that one.")
    else:
        notes.append("A training row that no fold held out, so the model has seen its label.")
    inputs = Inputs.of(task, rows)
    mates = rows[rows[inputs.group] == row[inputs.group].iloc[0]] if inputs.group else row
    company = pd.concat([row, mates.drop(index=row.index, errors="ignore")])
    scores = predict(company)[0]
    label = data.labels[place] if rows is data.rows else None
    column, name = _output(task.target_, scores, label, output)
    found = shapley_values(predict, column, inputs, company, reading.scored_rows(outcome, data))
    cells = {name: column.iloc[0] for name, column in reading.shown(task, row).items()}
    table = pd.DataFrame(
        {
            "input": list(inputs.columns),
            "value": [_value(cells, *each) for each in inputs.columns.items()],
            "contribution": found.values,
            "standard_error": found.standard_errors,
        }
    )
    if isinstance(task, ShowsRows) and (table["value"] == "").any():
        texts = {name: _value(cells, name, []) for name in cells}
        notes += [f"Its {name}: {text}." for name, text in texts.items() if text]
    table = table.sort_values("contribution", key=lambda each: -each.abs(), ignore_index=True)
    evidence: list[str] = []
    if isinstance(task, ShowsEvidence):
        for fold in outcome.predictor.fold_models(new=is_new):
            evidence = evidence or task.show_evidence(fold.model, row, column)
    about = outcome.name, row_id, name, float(scores[column]), found.base
    return Explanation(*about, table, notes, evidence)


def _find(data: Data, row_id: str, is_test: bool) -> tuple[pd.DataFrame, int]:
    frames = ([] if is_test else [data.rows]) + ([data.test.rows] if data.test else [])
    for rows in frames:
        if len(found := np.flatnonzero(rows.index.astype(str) == row_id)):
            return rows, int(found[0])
    if not frames:
        raise InputError("The data has no test rows.")
    which = "test row" if is_test else "row"
    raise InputError(f"No {which} has the id {row_id!r}. They look like {listed(frames[0].index)}.")


def _output(target: Target, scores: Array, label: object, wanted: str | None) -> tuple[int, str]:
    """By default the predicted class, the answer to a query, or the first target."""
    if isinstance(target, Summarises):
        if wanted is not None:
            raise InputError("This task's scores have no names. Leave --output out.")
        if isinstance(label, np.integer):
            return int(label), "the score of the true answer"
        return int(scores.argmax()), "the highest score"
    if wanted is not None and wanted not in target.columns:
        raise unknown("output", wanted, target.columns)
    usual = int(scores.argmax()) if hasattr(target, "decode") else 0
    column = usual if wanted is None else target.columns.index(wanted)
    name = target.columns[column]
    return column, f"the probability of {name}" if isinstance(target, Classes) else name


def _value(cells: dict[str, object], name: str, columns: list[str]) -> str:
    """An input as the task shows it, under its own name or its columns'. A picture has no text."""
    values = [cells[each] for each in ([name] if name in cells else columns) if each in cells]
    return " / ".join(filter(None, (written(v) for v in values if not isinstance(v, bytes))))
