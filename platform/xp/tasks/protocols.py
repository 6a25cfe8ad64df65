"""What a task may have beyond the core of `Task`. Defining a method is enough to opt in.

Two attributes are optional too: `label_columns` names columns of the rows that hold the label by
design, and `input_forms` lists the sets of columns that `parse` accepts.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from xp.core import Array


@runtime_checkable
class Streams(Protocol):
    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        """The layout, and the test rows in pieces, for rows that may not fit in memory."""


@runtime_checkable
class ParsesRequests(Protocol):
    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        """Rows as feature sets take them, from rows handed to a registered model."""


@runtime_checkable
class FormatsRequests(Protocol):
    def raw_example(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The inverse of `parse`, where that cannot take the rows as they are."""


@runtime_checkable
class Normalises(Protocol):
    def as_written(self, folder: Path) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        """For `xp check`: training and test rows before `read` evens out their differences."""


@runtime_checkable
class FollowsSample(Protocol):
    def asked_columns(self, layout: pd.DataFrame) -> list[str] | None:
        """For `xp check`: the columns of the sample submission, if there was one."""


@runtime_checkable
class ReportsOnTest(Protocol):
    def extra_results(self, layout: pd.DataFrame, predictions: Array) -> dict[str, Any]:
        """More to report about the test predictions, such as a benchmark's figures."""
