"""The base of every task."""

from collections.abc import Mapping
from dataclasses import KW_ONLY
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from xp.core import Array, Component, Data, InputError, Truth, Unlabelled, learnt, unknown
from xp.evaluation.metrics import Metric, find_metric
from xp.io.tables import read_table
from xp.tasks.protocols import Streams
from xp.tasks.target import Target


class Task(Component):
    """Knows one kind of problem: its folder, its metric and its submission.

    A subclass needs `read`, which also sets `target_`, and `read_test`. The defaults write one
    CSV of ids and predictions, and a registered model takes rows as they are.
    `xp.tasks.protocols` lists the optional methods, such as `parse` for other requests and
    `stream_test` for large files.

    Parameters
    ----------
    metric : str, optional
        The name of the metric that scores it.
    """

    _: KW_ONLY
    metric: str | None = None
    target_: Target = learnt()
    metric_: Metric = learnt()

    own_metrics: ClassVar[Mapping[str, Metric]] = {}  # if any, the only ones that can score it

    def read(self, folder: Path) -> Data:
        """The training rows, their labels and any test rows. It also sets `target_`."""
        raise NotImplementedError

    def read_test(self, folder: Path) -> Unlabelled:
        """The rows to predict, from a folder that may hold nothing else."""
        if not isinstance(self, Streams):
            raise NotImplementedError
        layout, pieces = self.stream_test(folder)
        return Unlabelled(pd.concat(pieces), layout)

    def read_answers(self, path: Path, layout: pd.DataFrame) -> Truth:
        """The true labels of test rows: by default an id column, then a label column."""
        table = read_table(path)
        encode = getattr(self.target_, "encode", lambda texts: texts.to_numpy(dtype=float))
        return Truth(pd.Index(table.iloc[:, 0]), encode(table.iloc[:, -1]))

    def write_sample(self, folder: Path) -> None:
        """Fill `folder` with a small generated problem, for runs without `--data`."""
        raise InputError(f"{type(self).__name__} has no sample. Name a folder with --data.")

    def write_submission(self, layout: pd.DataFrame, predictions: Array, path: Path) -> None:
        """`predictions` has one row for each row of `layout`, in its order."""
        table = self.present(predictions).set_axis(layout.index)
        table.to_csv(path, index_label=layout.index.name or "id", lineterminator="\n")

    def choose_metric(self) -> Metric:
        """Called after `read`."""
        if self.metric is None:
            raise InputError(f"{type(self).__name__} names no metric: --set metric=NAME.")
        if not self.own_metrics:
            return find_metric(self.metric)
        if self.metric not in self.own_metrics:
            raise unknown("metric", self.metric, self.own_metrics, f" of {type(self).__name__}")
        return self.own_metrics[self.metric]

    def content(self, rows: pd.DataFrame) -> Any:
        """What identifies the rows in fingerprints and cache keys. Leave out paths."""
        return rows

    def present(self, predictions: Array) -> pd.DataFrame:
        """Predictions as a registered model returns them."""
        if (answers := self.target_.answers(predictions, self.metric_)) is not None:
            return pd.DataFrame({"label": answers})
        if self.metric_.needs == "labels" and hasattr(self.target_, "decode"):
            return pd.DataFrame({"label": self.target_.decode(predictions)})
        return pd.DataFrame(predictions, columns=self.target_.columns)
