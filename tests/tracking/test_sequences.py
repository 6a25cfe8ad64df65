"""Random sequences of commands, edits and MLflow's own changes, held against a plain model.

After every step each result equals an uncached one, and each version predicts as it first did.
XP_SEQUENCES says how many seeds to try.
"""

import os
import random
import shutil
from contextlib import chdir, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xp
from support import client, customers, lay_out, mlflow_gc, write

EXPERIMENT = """
import numpy as np, pandas as pd, xp
from sklearn.linear_model import LogisticRegression
from shape import bend

class Rated(xp.LabelFree):
    def transform(self, X):
        rates = pd.read_parquet("rates.parquet").set_index("city").rate
        return np.c_[bend(X["x"].to_numpy()), X["city"].astype(str).map(rates)]

@xp.register("rated")
class WithRates(xp.Experiment):
    task = xp.Table(metric="log_loss")
    features = [Rated()]
    model = LogisticRegression()
    space = {"C": xp.FloatRange(0.01, 10, log=True)}
"""
WEIGHTS = {"run": 3, "edit": 3, "register": 2, "promote": 3, "rollback": 2, "in_mlflow": 3}
WEIGHTS |= dict.fromkeys(["tune", "blend", "rm", "gc", "move"], 1)
MOST_VERSIONS = 3


@dataclass
class Known:
    score: float
    predictions: np.ndarray
    labels: int  # which edit of the training file it learnt from
    members: tuple = ()


class NothingToPick(Exception):
    """The step does not apply yet."""


class Project:
    def __init__(self, seed, empty_store):
        self.rng, self.empty_store, self.scratch = (
            random.Random(seed),
            empty_store,
            Path.cwd().parent,
        )
        self.inputs = {"code": 0, "rates": 0, "labels": 0}
        self.runs, self.versions, self.uncached = {}, {}, {}
        self.holders = []  # the champion after each move that still stands
        self.write_inputs()

    def write_inputs(self):
        table = customers(160)
        table.loc[150:, "churned"] = ["yes", "no"][self.inputs["labels"] % 2]
        lay_out(table, test_rows=20)
        write("experiments/rated.py", EXPERIMENT)
        write("experiments/shape.py", f"def bend(x):\n    return x ** {self.inputs['code'] + 1}\n")
        rates = {"city": ["Oslo", "Rome", "Lima"], "rate": np.eye(3)[self.inputs["rates"]]}
        pd.DataFrame(rates).to_parquet("rates.parquet")

    def keep(self, result, strength):
        """Hold a result against the same run in a new project."""
        if (key := (*self.inputs.values(), strength)) not in self.uncached:
            (folder := self.scratch / f"uncached-{len(self.uncached)}").mkdir()
            with chdir(Path(shutil.copy(self.empty_store, folder)).parent):
                self.write_inputs()
                fresh = xp.run("rated", "data", folds=2, settings={"C": strength})
                self.uncached[key] = Known(fresh.score, read(fresh), self.inputs["labels"] % 2)
        self.runs[result.run_id] = known = self.uncached[key]
        assert result.score == known.score and (read(result) == known.predictions).all()

    def pick(self, options):
        if not options:
            raise NothingToPick
        return self.rng.choice(list(options))

    @property
    def champion(self):
        return self.holders[-1] if self.holders else None

    def run(self):
        strength, name = self.pick([0.1, 1.0]), self.pick([None, "base"])
        self.keep(xp.run("rated", "data", folds=2, settings={"C": strength}, name=name), strength)

    def edit(self):
        part = self.pick(self.inputs)
        self.inputs[part] = (self.inputs[part] + self.rng.randint(1, 2)) % 3
        self.write_inputs()

    def tune(self):
        result = xp.tune("rated", "data", folds=2, trials=2)
        self.keep(result, result.extra["best_parameters"]["C"])
        assert result.score <= result.extra["default_score"]
        assert result.score == pytest.approx(result.extra["default_score"] - result.extra["gain"])

    def blend(self):
        first = self.runs[one := self.pick(self.runs)]
        alike = [
            key for key, each in self.runs.items() if key != one and each.labels == first.labels
        ]
        result = xp.blend(one, other := self.pick(alike), method="mean")
        np.testing.assert_allclose(
            read(result), (first.predictions + self.runs[other].predictions) / 2
        )
        self.runs[result.run_id] = Known(result.score, read(result), first.labels, (one, other))

    def register(self):
        run_id = self.pick(self.runs if len(self.versions) < MOST_VERSIONS else ())
        self.versions[xp.register_model(run_id, "churn").version] = self.runs[run_id]

    def promote(self):
        number, force = self.pick(self.versions.keys() - {self.champion}), self.rng.random() < 0.3
        new, old = self.versions[number], self.versions.get(self.champion)
        if force or old is None or (old.labels == new.labels and new.score <= old.score):
            xp.promote(f"churn/{number}", force=force)
            self.holders.append(number)
        else:
            with pytest.raises(xp.XpError, match="was not promoted"):
                xp.promote(f"churn/{number}")

    def rollback(self):
        self.pick(self.holders)
        if len(self.holders) > 1 and self.holders[-2] not in self.versions:
            with pytest.raises(xp.XpError, match="was deleted"):
                xp.rollback("churn")
        else:
            self.holders.pop()
            assert xp.rollback("churn").version == self.champion

    def rm(self):
        run_id = self.pick(self.runs)
        if any(run_id in each.members for each in self.runs.values()):
            with pytest.raises(xp.XpError, match="is needed by"):
                xp.remove(run_id)
        else:
            xp.remove(run_id), self.runs.pop(run_id)

    def gc(self):
        xp.gc()

    def move(self):
        name = f"{self.pick(['moved', 'a%20b', 'café'])} {self.rng.getrandbits(32)}"
        os.chdir(shutil.move(Path.cwd(), self.scratch / name))

    def in_mlflow(self):
        change = self.pick(["delete run", "gc", "rename", "restore", "alias", "delete version"])
        store = client()
        (number,) = {each.experiment_id for each in store.search_experiments()} - {"0"}
        if change == "delete run":
            store.delete_run(run_id := self.pick(self.runs)), self.runs.pop(run_id)
        elif change == "gc":
            mlflow_gc()
        elif change == "rename":
            store.rename_experiment(number, f"renamed {self.rng.getrandbits(32)}")
        elif change == "restore":
            mlflow_gc()  # or the runs that were deleted before would come back as well
            store.delete_experiment(number), self.check_versions(), store.restore_experiment(number)
        elif change == "alias" and self.champion:
            version = self.pick(self.versions.keys() - {self.champion})
            store.set_registered_model_alias("churn", "champion", str(version))
            # Two such moves in a row leave the trace of one.
            self.holders[len(self.holders) - self.is_last_move_outside() :] = [version]
            if self.holders[-2:] == [version, version]:
                self.holders.pop()
        elif change == "delete version":
            version = self.pick(self.versions.keys() - {self.champion})
            store.delete_model_version("churn", str(version)), self.versions.pop(version)

    def is_last_move_outside(self):
        recorded = [move for move in xp.list_models().history if move["at"]]
        return recorded[-1]["to"] != self.champion

    def check_versions(self):
        listed = {each.version: (each.score, each.aliases) for each in xp.list_models().versions}
        assert listed == {
            number: (known.score, ["champion"] * (number == self.champion))
            for number, known in self.versions.items()
        }
        for number, known in self.versions.items():
            assert (
                read(xp.predict(f"churn/{number}", "data", "out.csv")) == known.predictions
            ).all()

    def check_runs(self):
        boards = xp.list_runs(limit=1000).boards
        listed = {run.run_id: run.score for board in boards for run in board.runs}
        assert listed == {run_id: known.score for run_id, known in self.runs.items()}
        for run_id in self.rng.sample(list(self.runs), min(1, len(self.runs))):
            predicted = xp.predict(run_id, "data", "out.csv")
            assert (read(predicted) == self.runs[run_id].predictions).all()


def read(result):
    return pd.read_csv(result.submission).churned.to_numpy()


@pytest.mark.parametrize("seed", range(int(os.environ.get("XP_SEQUENCES", "1"))))
def test_nothing_is_stale_or_lost_after_any_step(seed, empty_store):
    project = Project(seed, empty_store)
    steps = [step for step, weight in WEIGHTS.items() for _ in range(weight + 1)]
    project.rng.shuffle(steps)
    for step in ["run", "register", *steps]:
        print(step, project.inputs)
        with suppress(NothingToPick):
            getattr(project, step)()
        project.check_versions()
        project.check_runs()
