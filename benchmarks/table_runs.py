"""Test predictions and CPU seconds of xp or a peer on one table. Those of peers are stored."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from harness import HERE, ONE_THREAD, PEERS_PYTHON, STORED, XP, is_wanted, measure
from tables import Table


@dataclass(frozen=True)
class Predicted:
    values: pd.Series
    cpu: float


@dataclass(frozen=True)
class Duel:
    table: Table
    ours: Predicted
    theirs: Predicted

    @property
    def errors(self):
        return self.table.errors(self.ours.values, self.theirs.values)

    @property
    def ratio(self):
        return np.divide(*self.errors)

    @property
    def is_clearly_worse(self):
        doubt = self.table.paired_error(self.ours.values, self.theirs.values)
        return np.subtract(*self.errors) > 2 * doubt

    @staticmethod
    def tally(duels):
        ratios = np.array([each.ratio for each in duels])
        said = f"{(ratios < 1).sum()} wins, {(ratios > 1).sum()} losses"
        return f"{said}; mean ratio {ratios.mean():.3f}, median {np.median(ratios):.3f}"


def by_peer(tool, table):
    """Stored predictions, unless there are none or XP_RERUN_PEERS is set."""
    path = STORED / tool / f"{table.name}.parquet"
    if is_wanted(path):
        script = [PEERS_PYTHON, HERE / "tabular_peers.py"]
        fresh = by_command(*script, tool, table.folder, table.metric, "out.csv", *table.codes)
        frame = fresh.values.astype("float32" if table.metric != "accuracy" else "category")
        frame = frame.to_frame("predicted")
        frame.attrs["cpu"] = fresh.cpu
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.to_parquet(path, compression="zstd")
    frame = pd.read_parquet(path)
    return Predicted(frame["predicted"], frame.attrs["cpu"])


def by_xp(table, *arguments):
    """The command runs in an empty folder, so its time includes creating the store."""
    data = ["--data", table.folder, "--set", f"metric={table.metric}"]
    return by_command(*XP, *arguments, *data, "--out", "out.csv", "--json")


def by_command(*command):
    """The command must write `out.csv`."""
    with tempfile.TemporaryDirectory() as empty:
        cpu = measure(*command, cwd=empty, env=ONE_THREAD).cpu
        return Predicted(pd.read_csv(Path(empty, "out.csv"), index_col=0).iloc[:, -1], cpu)
