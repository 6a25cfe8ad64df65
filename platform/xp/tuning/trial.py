"""A trial, and how it is kept as a child run. MLflow is the study's only storage."""

import io
import json
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from xp.core import Array
from xp.tracking import liveness
from xp.tracking.runs import ActiveRun
from xp.tracking.store import Store, StoredRun
from xp.tracking.tags import Tag
from xp.tuning.space import Point

_PREDICTIONS, _CURVES = "out_of_fold.npy", "curves.json"
# Keys of their own, so that sorting by `score` in MLflow ranks runs alone.
_NUMBER, _SCORES = "trial.number", {"complete": "trial.score", "pruned": "trial.estimated_score"}


@dataclass
class Trial:
    number: int
    point: Point | None
    state: Literal["running", "complete", "pruned", "failed", "killed"] = "running"
    score: float | None = None  # for a pruned trial, an estimate
    predictions: Array | None = None  # in the order of ids; NaN in the folds that did not run
    curves: dict[str, list[float]] = field(default_factory=dict)  # loss by epoch, for each fold
    error: str | None = None
    is_remote: bool = False  # tried on another machine, so nobody here can tell if it died

    def log_start(self, run: ActiveRun, parameters: dict[str, Any]) -> None:
        tags = {Tag.TRIAL: str(self.number), Tag.POINT: json.dumps(self.point)}
        run.log(parameters=parameters, numbers={_NUMBER: self.number}, tags=tags)

    def log_end(self, run: ActiveRun, seconds: float) -> None:
        """A pruned trial ends KILLED, as MLflow has no status between that and FINISHED."""
        assert self.predictions is not None
        np.save(saved := io.BytesIO(), self.predictions)
        run.log_files({_PREDICTIONS: saved.getvalue(), _CURVES: json.dumps(self.curves).encode()})
        scores = {} if self.score is None else {_SCORES[self.state]: self.score}
        is_pruned, tags = self.state == "pruned", {Tag.STATE: str(self.state)}
        name = {"mlflow.runName": f"{run.name} (pruned)"} if is_pruned else {}
        run.log(numbers=scores | {"trial.seconds": seconds}, tags=tags | name)
        run.end("KILLED" if is_pruned else "FINISHED")


def stored_trials(store: Store, study_id: str, start: int, skipped: set[int]) -> list[Trial]:
    """The trials from number `start` on, whichever command ran them."""
    wanted = Tag.PARENT.equals(study_id), Tag.TRIAL.is_set, f"metrics.`{_NUMBER}` >= {start}"
    runs = (run for run in store.search(*wanted) if int(run.tags[Tag.TRIAL]) not in skipped)
    trials = (_restored(store, store.settled(run)) for run in runs)
    return sorted(trials, key=lambda trial: trial.number)


def _restored(store: Store, run: StoredRun) -> Trial:
    trial = Trial(int(run.tags[Tag.TRIAL]), json.loads(run.tags[Tag.POINT]))
    trial.is_remote = run.tags.get(Tag.MACHINE) != liveness.machine()
    if (state := run.tags.get(Tag.STATE)) in ("complete", "pruned"):
        folder = store.download(run.id, "")
        trial.state = "pruned" if state == "pruned" else "complete"
        trial.score = run.numbers.get(_SCORES[trial.state])
        trial.predictions = np.load(folder / _PREDICTIONS)
        trial.curves = json.loads((folder / _CURVES).read_bytes())
    elif run.status == "FAILED" and state != "killed":
        trial.state, trial.error = "failed", run.tags.get(Tag.ERROR)
    elif run.status != "RUNNING":
        trial.state = "killed"
        if run.status == "KILLED":
            store.reopen(run).log(tags={Tag.STATE: "killed"})
            store.reopen(run).end("FAILED")
    return trial
