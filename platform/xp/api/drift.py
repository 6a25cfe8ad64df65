"""`xp check MODEL@champion`: later rows against the profile that a model keeps of its own."""

from pathlib import Path

import pandas as pd

from xp.checks.findings import Finding
from xp.core import InputError, current, progress
from xp.io.cautions import Caution, Mismatch
from xp.monitoring.drift import compare
from xp.monitoring.profile import described, share_of
from xp.monitoring.reading import read_unlabelled
from xp.results.predictor import Predictor

CHECKS = {
    "reading": "The rows were read without doubt.",
    "columns": "The rows have the columns and types of training.",
    "drift": "No column has drifted from the training rows.",
    "predictions": "The predictions are spread as they were out of fold.",
}
# The mean of fold models is smoother than each of them was out of fold.
_SMALLEST_SHIFT_OF_ANSWERS = 0.25


def findings_for(predictor: Predictor, path: Path) -> tuple[list[Finding], dict[str, str]]:
    """What was found, and the checks that ran."""
    if (profile := predictor.profile) is None:
        raise InputError("This model was stored without a profile. Run and register it again.")
    try:
        with progress.bar("reading"):
            layout, pieces = read_unlabelled(predictor.task, path)
            samples = [
                [share_of(each, len(layout)) for each in (piece, described(predictor.task, piece))]
                for piece in pieces
            ]
            rows, columns = (pd.concat(parts) for parts in zip(*samples, strict=True))
    except Mismatch as error:
        return [Finding("columns", "fail", str(error), error.columns)], {"columns": ""}
    cautions = [note for note in current().report.notes if isinstance(note, Caution)]
    found = [Finding("reading", "warn", str(each)) for each in cautions]
    drifted = [each for each in compare(profile.rows, columns) if each.is_clear]
    found += [Finding("drift", "warn", str(each), [each.column]) for each in drifted]
    if not profile.answers.columns:
        return found, {name: text for name, text in CHECKS.items() if name != "predictions"}
    answers = predictor.task.present(predictor.predict(rows))
    for each in compare(profile.answers, answers):
        if each.is_clear and each.distance > _SMALLEST_SHIFT_OF_ANSWERS:
            found.append(Finding("predictions", "warn", str(each), [each.column]))
    return found, CHECKS
