"""`xp predict`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xp.api.references import load_predictor
from xp.api.run import Location
from xp.core import InputError, Report, positions, progress, using
from xp.core.files import check_destination
from xp.runner.publishing import write_submission
from xp.tasks.protocols import Streams
from xp.tracking.store import open_store


@dataclass(frozen=True)
class PredictResult:
    submission: Path
    rows: int
    notes: list[str]


def predict(reference: str, data: Location, out: Location) -> PredictResult:
    """Write a submission for the test rows of a folder, one piece of them at a time.

    Parameters
    ----------
    reference : str
        A run's name or id, `MODEL/3` or `MODEL@champion`.
    data : path
        A folder with test rows, laid out as for training.
    out : path
        The submission to write.
    """
    check_destination(out, data)
    if not Path(data).exists():
        raise InputError(f"There is no folder {data}.")
    with open_store() as store:
        predictor = load_predictor(store, reference)
    report, ids, parts = Report(), [], []
    with using(report=report), progress.bar("predicting"):
        if isinstance(task := predictor.task, Streams):
            layout, pieces = task.stream_test(Path(data))
        else:
            layout, pieces = (test := task.read_test(Path(data))).layout, iter([test.rows])
        for rows in pieces:
            ids.append(rows.index)
            parts.append(predictor.predict(rows))
            progress.show_progress(sum(map(len, ids)), len(layout))
    order = positions(layout.index, ids[0].append(ids[1:]), "No test row has these ids")
    write_submission(predictor.task, layout, np.concatenate(parts)[order], Path(out))
    return PredictResult(Path(out).absolute(), len(layout), report.notes)
