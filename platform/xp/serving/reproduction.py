"""Holds what a model answers to a request against what its run submitted."""

from pathlib import Path

import numpy as np
import pandas as pd

from xp.artifacts import storage
from xp.core import Array, XpError, listed
from xp.core.seeding import forked_rng, seed_globals
from xp.results.predictor import Predictor

_CAUSE = (
    "A feature set or model that looks at the other rows of its batch, or draws random numbers "
    "while predicting, has this effect. Learn what it needs in fit."
)


def check(folder: Path, predictor: Predictor | None = None) -> None:
    """Refuse a stored model that is served otherwise than its run submitted."""
    predictor = predictor or storage.read_model(folder)
    served, submitted = _served(predictor, predictor.request), storage.read_submitted(folder)
    rows = [row for row in range(len(served)) if not _agree(predictor, served, submitted, row)]
    if not rows:
        return
    now, before = (predictor.task.present(each[rows]) for each in (served, submitted))
    differs = (now != before) & ~(now.isna() & before.isna())
    columns, example = list(now.columns[differs.any()]), ""
    if columns:
        row = int(np.argmax(differs[columns[0]]))
        values = f"{now[columns[0]].iloc[row]} for {before[columns[0]].iloc[row]}"
        example = f", in {listed(map(repr, columns))}: such as {values}"
    raise XpError(
        f"The model does not reproduce its run's predictions when it is served. {len(rows)} of "
        f"{len(served)} example rows differ (id {listed(predictor.example.index[rows])}){example}. "
        f"{_culprits(predictor)}{_CAUSE}"
    )


def needs_ids(predictor: Predictor) -> bool:
    """Whether the example's predictions change when its rows have no ids."""
    try:
        without = _served(predictor, predictor.example.reset_index(drop=True))
    except Exception:  # such as a look-up by id in the user's code
        return True
    return not np.array_equal(without, _served(predictor, predictor.request), equal_nan=True)


def _served(predictor: Predictor, request: pd.DataFrame) -> Array:
    with forked_rng():
        seed_globals(0)
        return predictor.predict_raw(request)


def _agree(predictor: Predictor, first: Array, second: Array, row: int) -> bool:
    return predictor.is_close(first[row : row + 1], second[row : row + 1])


def _culprits(predictor: Predictor) -> str:
    """Names the feature columns whose values for some rows depend on the rows beside them."""
    rows = predictor.parse(predictor.example).set_axis(predictor.example.index)
    found: dict[str, None] = {}
    for fold in predictor.fold_models():
        for name, fitted in fold.features.items():
            try:
                whole, half = (fitted.transformer.transform(x.copy()) for x in (rows, rows[::2]))
                whole, half = pd.DataFrame(whole)[::2], pd.DataFrame(half)
                changed = [c for c in half if not whole[c].set_axis(half.index).equals(half[c])]
            except Exception:  # no frame, or the user's code needs its run's surroundings
                continue
            found |= dict.fromkeys(f"{column!r} of features.{name}" for column in changed)
    return f"These columns depend on the other rows: {listed(found)}. " if found else ""
