"""Lets one model hold members whose tasks read a file otherwise, as with `ignore` or `text`."""

from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from xp.core import Array, Data, PredictFunction, Truth, Unlabelled
from xp.monitoring.reading import read_labelled
from xp.results.predictor import Predictor
from xp.tasks.protocols import ParsesRequests
from xp.tasks.task import Task


class JoinedTasks(Task):
    """Reads rows as each of several tasks does, side by side. The first writes the results."""

    readers: list[Task]

    def read_test(self, folder: Path) -> Unlabelled:
        tests = [each.read_test(folder) for each in self.readers]
        return Unlabelled(_side_by_side([each.rows for each in tests]), tests[0].layout)

    def read_labelled(self, path: Path) -> Data:
        first, *others = (read_labelled(each, path) for each in self.readers)
        return replace(first, rows=_side_by_side([first.rows, *(each.rows for each in others)]))

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        return _side_by_side(
            [e.parse(raw) if isinstance(e, ParsesRequests) else raw for e in self.readers]
        )

    def read_answers(self, path: Path, layout: pd.DataFrame) -> Truth:
        return self.readers[0].read_answers(path, layout)

    def write_submission(self, layout: pd.DataFrame, predictions: Array, path: Path) -> None:
        self.readers[0].write_submission(layout, predictions, path)

    def present(self, predictions: Array) -> pd.DataFrame:
        return self.readers[0].present(predictions)


@dataclass(frozen=True)
class OnOwnColumns:
    predict: PredictFunction
    prefix: str

    def __call__(self, rows: pd.DataFrame) -> Array:
        own = {
            name: name.removeprefix(self.prefix) for name in rows if name.startswith(self.prefix)
        }
        return self.predict(rows[list(own)].rename(columns=own))


def reading_alike(task: Task, members: list[Predictor | None]) -> list[Predictor | None]:
    """The members, all with one task that gives each its columns and writes results as `task`."""
    present = [each for each in members if each]
    kinds = [set(each.parse(each.example).dtypes.astype(str).items()) for each in present]
    if widest := [
        each for each, own in zip(present, kinds, strict=True) if set().union(*kinds) <= own
    ]:
        shared = copy(widest[0].task)
        shared.target_, shared.metric_ = task.target_, task.metric_
        return [each and replace(each, task=shared, example=widest[0].example) for each in members]
    joined = JoinedTasks([task, *(each.task for each in present)])
    joined.target_, joined.metric_ = task.target_, task.metric_
    example = pd.concat([each.example.reset_index(drop=True) for each in present], axis=1)
    example = example.loc[:, ~example.columns.duplicated()].set_axis(present[0].example.index)
    prefixes = (_prefix(number) for number in range(1, len(present) + 1))

    def on_own_columns(member: Predictor, prefix: str) -> Predictor:
        held_out, new = (
            OnOwnColumns(f, prefix) for f in (member.predict_held_out, member.predict_new)
        )
        return replace(
            member, task=joined, example=example, predict_held_out=held_out, predict_new=new
        )

    return [each and on_own_columns(each, next(prefixes)) for each in members]


def _side_by_side(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """The first keeps its names, since a target may batch rows by one of them."""
    others = (frame.add_prefix(_prefix(n)) for n, frame in enumerate(frames[1:], start=1))
    return pd.concat([frames[0], *others], axis=1)


def _prefix(number: int) -> str:
    return f"reading {number}: "
