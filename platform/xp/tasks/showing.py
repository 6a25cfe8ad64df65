"""What a task or a target may tell a report about its rows. Defining a method is enough to opt in.

One attribute of a task is optional too: `input_groups` maps a name that the user knows to the
columns of the rows that change together, such as a question's text and its tokens.
"""

from typing import Any, Protocol, runtime_checkable

import pandas as pd

from xp.core import Array


@runtime_checkable
class ShowsRows(Protocol):
    def show_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A few rows as a person reads them. Cells are text, numbers, or PNG or JPEG bytes."""


@runtime_checkable
class ShowsEvidence(Protocol):
    def show_evidence(self, model: Any, row: pd.DataFrame, output: int) -> list[str]:
        """Lines that say what led one fitted model to one of a row's scores, if it can tell."""


@runtime_checkable
class HasSegments(Protocol):
    def segment_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Cheap numbers and categories in which to look for weak segments and for drift."""


@runtime_checkable
class ShowsPredictions(Protocol):
    def show_predictions(self, labels: Array, kept: Array) -> pd.DataFrame:
        """For a target: `true` and `predicted`, and optionally `confidence`, `rank` and `loss`."""
