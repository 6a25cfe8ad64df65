"""Reads later rows with a task that has been fitted."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol, runtime_checkable

import pandas as pd

from xp.core import Data, InputError, positions
from xp.tasks.protocols import Streams
from xp.tasks.task import Task


@runtime_checkable
class ReadsLabelled(Protocol):
    def read_labelled(self, path: Path) -> Data:
        """Rows with their labels and groups, coded as in training, from a file like the training
        one. From a data folder, its training rows, with the ids that `read` gives them."""


def read_unlabelled(task: Task, path: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
    """The layout, and the rows in pieces."""
    _require(path)
    if isinstance(task, Streams):
        return task.stream_test(path)
    test = task.read_test(path)
    return test.layout, iter([test.rows])


def read_labelled(task: Task, path: Path) -> Data:
    """A task without `read_labelled` reads the file twice: as test rows and as their answers."""
    _require(path)
    if isinstance(task, ReadsLabelled):
        return task.read_labelled(path)
    try:
        test = task.read_test(path)
        truth = task.read_answers(path, test.layout)
    except (NotADirectoryError, IsADirectoryError, InputError) as error:
        raise InputError(
            f"{type(task).__name__} has no method read_labelled, and cannot read {path} both as "
            f"test rows and as their answers: {error}"
        ) from error
    rows = test.rows.iloc[positions(truth.ids, test.rows.index, "No row has these ids")]
    return Data(rows, truth.labels, groups=truth.groups)


def _require(path: Path) -> None:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
