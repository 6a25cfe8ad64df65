"""Test rows as more training rows, labelled by a model."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from xp.core import Array, InputError, PredictFunction, current
from xp.core.component import Share
from xp.features.kinds import Augmentation
from xp.tasks import summaries
from xp.tasks.classes import Classes
from xp.tasks.multi_target import MultiTarget
from xp.tasks.target import Target, Values

_SMALLEST_SHARE = 0.01  # a less likely class gets no row


class PseudoLabels(Augmentation):
    """Add the test rows to each fold, labelled by a model of that fold's own training rows.

    That model has the experiment's other feature sets. The added rows are never scored or stopped
    on.

    Parameters
    ----------
    soft : bool
        Add a row once for each class, weighted by its probability, and not once with the likeliest.
        Values are always added as they are predicted.
    confidence : float
        Add only rows whose likeliest class has at least this probability.
    weight : float
        The training weight of an added row.
    model : object, optional
        The model that labels the rows. By default, the experiment's own.

    Examples
    --------
    >>> features = [xp.Columns(), xp.PseudoLabels(confidence=0.9)]
    """

    soft: bool = False
    confidence: Share = 0.0
    weight: Annotated[float, Field(gt=0)] = 1.0
    model: Any = None

    def labelled(
        self, rows: pd.DataFrame, teacher: PredictFunction, target: Target
    ) -> tuple[pd.DataFrame, Array, Array]:
        """The rows to add, their `y`, and their weights."""
        parts = target.parts if isinstance(target, MultiTarget) else [target]
        if not all(isinstance(part, Classes | Values) for part in parts):
            raise InputError("Pseudo-labels suit classes and values, and this task has neither.")
        predictions = summaries.keep(target, teacher, rows)
        spans = target.spans if isinstance(target, MultiTarget) else [slice(None)]
        columns, is_sure = [], np.ones(len(rows), dtype=bool)
        for part, span in zip(parts, spans, strict=True):
            if isinstance(part, Classes):
                shares = part.for_every_class(predictions[:, span])
                columns.append(shares.argmax(axis=1))
                is_sure &= shares.max(axis=1) >= self.confidence
            else:
                columns.append(
                    predictions[:, span].squeeze(axis=1)
                    if len(part.columns) == 1
                    else predictions[:, span]
                )
        current().report.numbers["pseudo_labels"] = int(is_sure.sum())
        if self.soft and isinstance(target, Classes):
            places, classes = np.nonzero((shares >= _SMALLEST_SHARE) & is_sure[:, None])
            return rows.iloc[places], classes, self.weight * shares[places, classes]
        if self.soft and isinstance(parts[0], Classes):
            raise InputError("Soft pseudo-labels need a single target. Leave `soft` out.")
        labels = np.column_stack(columns) if isinstance(target, MultiTarget) else columns[0]
        return (
            rows[is_sure],
            target.for_fitting(labels[is_sure]),
            np.full(is_sure.sum(), self.weight),
        )
