"""The data, folds, cache and workers that every fit of one command shares."""

import math
import time
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from xp.caching.cache import Cache, reporting_to
from xp.caching.digests import digest, environment
from xp.config.recipe import Recipe
from xp.core import Data, InputError, Report, progress, using
from xp.core.context import Context
from xp.core.data import without_labels
from xp.core.fingerprints import fingerprint, rows_fingerprint
from xp.core.folds import NEVER_SCORED
from xp.executors.workers import Workers
from xp.io.frames import made_folder
from xp.splitting.plan import plan_folds
from xp.tasks.task import Task

_ROWS_DIGESTED = 1_000


class Workbench:
    def __init__(self, recipe: Recipe, folder: Path | None, workers: Workers) -> None:
        self.deadline = time.monotonic() + (recipe.run.budget or math.inf)
        self.task: Task = clone(recipe.task)
        self.task_key = digest(environment(), self.task)
        self.options, self.workers, self.cache = recipe.run, workers, Cache()
        self.is_sample, self.report = folder is None, Report()
        if folder is None:
            folder = _sample_folder(self.task, self.task_key)
            self.report.note("No --data was given: this is a small sample, not a real result.")
        self.folder = folder
        data = read(self.task, folder, self.report)
        with using(report=self.report, resources=data.resources):
            self.plan = plan_folds(data, self.task, self.options)
        self.data, self.splits, self.scheme = self.plan.data, self.plan.splits, self.plan.scheme
        self.report.note(self.plan.account)
        is_scored = np.any([each.assignment != NEVER_SCORED for each in self.splits], axis=0)
        self.scored = np.flatnonzero(is_scored)
        self.label_columns = tuple(getattr(self.task, "label_columns", ()))
        self.y = self.task.target_.for_fitting(self.data.labels)
        self.rows_key = self.key_of(self.data.rows)

    def context(self, **changes: Any) -> AbstractContextManager[Context]:
        """What feature sets are told about the data and the folds."""
        usual = {"seed": self.options.seed, "resources": self.data.resources, "scheme": self.scheme}
        return using(**usual | changes)

    def in_this_process(self) -> "Workbench":
        """The same, for jobs that run here. What was sent to a cluster cannot be fetched here."""
        local = copy(self)
        local.workers = Workers()
        vars(local).pop("shared_data", None)
        return local

    def unlabelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        return without_labels(rows, self.label_columns)

    def key_of(self, rows: pd.DataFrame) -> str:
        return digest(environment(), self.task.content(rows), self._resources_key)

    @cached_property
    def test_key(self) -> str | None:
        return self.key_of(self.data.test.rows) if self.data.test else None

    @cached_property
    def fingerprint(self) -> str:
        """Of the training rows and labels, in any order."""
        return rows_fingerprint(self.task.content(self.data.rows), self.data.labels)

    @cached_property
    def test_fingerprint(self) -> str | None:
        return rows_fingerprint(self.task.content(self.data.test.rows)) if self.data.test else None

    @cached_property
    def digests(self) -> dict[str, dict[str, str]]:
        """Of each column in a few scored and test rows. See `results.alignment`."""
        frames = {"scored": (self.data.rows, self.scored)}
        if test := self.data.test:
            frames["test"] = test.rows, np.arange(len(test.rows))
        found = {}
        for part, (rows, places) in frames.items():
            by_id = places[rows.index[places].argsort()]
            few = self.task.content(rows.iloc[by_id[:: len(by_id) // _ROWS_DIGESTED + 1]])
            found[part] = {str(name): fingerprint(column) for name, column in few.items()}
        return found

    @cached_property
    def shared_data(self) -> Any:
        """What a worker needs of the data, with `y` in place of the labels."""
        data = replace(self.data, labels=self.y, test=None)
        key = digest(self.rows_key, self.y, data.groups, data.times, data.weights)
        return self.workers.share(key, data)

    @cached_property
    def _resources_key(self) -> str:
        return digest(self.data.resources, self.scheme)


def read(task: Task, folder: Path, report: Report) -> Data:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    with progress.bar("reading"), reporting_to(report):
        data = task.read(folder)
    task.metric_ = task.choose_metric()
    return data


def _sample_folder(task: Task, key: str) -> Path:
    return made_folder(f"{type(task).__name__.lower()}-{key[:8]}", task.write_sample, "samples")
