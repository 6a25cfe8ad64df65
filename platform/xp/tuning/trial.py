"""A trial, and how it is kept as a child run. MLflow is the study's only storage."""

import io
import json
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from xp.core import Array
from xp.tracking.runs import ActiveRun
from xp.tracking.store import Store, StoredRun
from xp.tracking.tags import Tag
from xp.tuning.space import Point

_PREDICTIONS, _CURVES = "out_of_fold.npy", "curves.json"


@dataclass
class Trial:
    number: int
    point: Point | None
    state: Literal["running", "complete", "pruned", "failed", "killed"] = "running"
    score: float | None = None  # for a pruned trial, an estimate
    predictions: Array | None = None  # in the order of ids; NaN in the folds that did not run
    curves: dict[str, list[float]] = field(default_factory=dict)  # loss by epoch, for each fold
    error: str | None = None

    def log_start(self, run: ActiveRun) -> None:
        run.log(tags={Tag.TRIAL: str(self.number), Tag.POINT: json.dumps(self.point)})

    def log_end(self, run: ActiveRun, seconds: float) -> None:
        assert self.predictions is not None
        np.save(saved := io.BytesIO(), self.predictions)
        run.log_files({_PREDICTIONS: saved.getvalue(), _CURVES: json.dumps(self.curves).encode()})
        scores = {} if self.score is None else {_score_name(self.state): self.score}
        run.log(numbers=scores | {"seconds": seconds}, tags={Tag.STATE: self.state})


def stored_trials(store: Store, study_id: str) -> list[Trial]:
    children = store.search(Tag.PARENT.equals(study_id), Tag.TRIAL.is_set)
    return sorted((_restored(store, child) for child in children), key=lambda trial: trial.number)


def _restored(store: Store, run: StoredRun) -> Trial:
    trial = Trial(int(run.tags[Tag.TRIAL]), json.loads(run.tags[Tag.POINT]))
    if run.status == "KILLED" or run.tags.get(Tag.STATE) == "killed":
        trial.state = "killed"
        if run.status == "KILLED":
            store.reopen(run).log(tags={Tag.STATE: "killed"})
            store.reopen(run).end("FAILED")
    elif run.status == "FAILED":
        trial.state, trial.error = "failed", run.tags.get(Tag.ERROR)
    elif run.status == "FINISHED":
        folder = store.download(run.id, "")
        trial.state = "pruned" if run.tags[Tag.STATE] == "pruned" else "complete"
        trial.score = run.numbers.get(_score_name(trial.state))
        trial.predictions = np.load(folder / _PREDICTIONS)
        trial.curves = json.loads((folder / _CURVES).read_bytes())
    return trial


def _score_name(state: str) -> str:
    return "score" if state == "complete" else "estimated_score"
