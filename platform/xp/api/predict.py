"""`xp predict`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from xp.api.arguments import Location, Rows, path_of
from xp.api.references import load_predictor, training_folder
from xp.core import Report, positions, progress, using
from xp.core.files import check_destination, output
from xp.monitoring.drift import gross_drift
from xp.monitoring.profile import described, share_of
from xp.monitoring.reading import read_unlabelled
from xp.tracking.store import open_store


@dataclass(frozen=True)
class PredictResult:
    submission: Path
    rows: int
    notes: list[str]


def predict(reference: str, data: Rows, out: Location) -> PredictResult:
    """Write a submission for the test rows of a folder, one piece of them at a time.

    The notes name any column that holds what training hardly had, such as another unit.

    Parameters
    ----------
    reference : str
        A run's name or id, `MODEL/3` or `MODEL@champion`.
    data : path or DataFrame
        A folder with test rows, laid out as for training, or a file or frame of them.
    out : path
        The submission to write.
    """
    check_destination(out, data)
    with open_store() as store:
        check_destination(out, training_folder(store, reference))
        predictor = load_predictor(store, reference)
    report, ids, parts, sample = Report(), [], [], []
    with using(report=report), progress.bar("predicting"):
        layout, pieces = read_unlabelled(predictor.task, path_of(data))
        for rows in pieces:
            ids.append(rows.index)
            parts.append(predictor.predict(rows))
            sample.append(share_of(described(predictor.task, rows), len(layout)))
            progress.show_progress(sum(map(len, ids)), len(layout))
    order = positions(layout.index, ids[0].append(ids[1:]), "No test row has these ids")
    with output(Path(out)) as temporary:
        predictor.task.write_submission(layout, np.concatenate(parts)[order], temporary)
    notes = [*report.notes, *gross_drift(predictor.profile, pd.concat(sample))]
    return PredictResult(Path(out).absolute(), len(layout), notes)
