"""`xp predict`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xp import progress
from xp.commands.references import load_predictor
from xp.commands.run import Location
from xp.context import Report, using
from xp.data import positions
from xp.errors import InputError
from xp.files import check_destination
from xp.running.runner import write_submission
from xp.tracking.store import open_store


@dataclass(frozen=True)
class PredictResult:
    submission: Path
    rows: int
    notes: list[str]


def predict(reference: str, data: Location, out: Location) -> PredictResult:
    """Write a submission for the test rows of a folder, one piece of them at a time."""
    check_destination(out, data)
    if not Path(data).exists():
        raise InputError(f"There is no folder {data}.")
    with open_store() as store:
        predictor = load_predictor(store, reference)
    report, ids, parts = Report(), [], []
    with using(report=report), progress.bar("predicting") as advance:
        layout, pieces = predictor.task.stream_test(Path(data))
        for rows in pieces:
            ids.append(rows.index)
            parts.append(predictor.predict(rows))
            advance(sum(map(len, ids)), len(layout))
    order = positions(layout.index, ids[0].append(ids[1:]), "No test row has these ids")
    write_submission(predictor.task, layout, np.concatenate(parts)[order], Path(out))
    return PredictResult(Path(out).absolute(), len(layout), report.notes)
