"""Kills runs at 50 random moments, and checks that nothing is lost.

Each round starts `xp run` in a new folder, every other one without a store, and sends it SIGKILL,
SIGTERM or SIGINT at a random moment between the end of its imports and the end of an unbroken
run. The same command must then succeed with the unbroken run's submission and score, leave no run
RUNNING, and leave a database that passes SQLite's integrity check.
"""

import random
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from harness import DATA, XP, Row, measure, record

ROUNDS = 50
RUN = [*XP, "run", "tabular-lightgbm", "--data", str(DATA / "ames"), "--out", "out.csv", "--json"]
RUN += ["--set=subsample=0.7", "--set=n_estimators=200"]


def stop_after(cpu_seconds, how, folder):
    """Whether the signal arrived in time. CPU time keeps the moments even on a busy machine."""
    with psutil.Popen(RUN, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and sum(run.cpu_times()[:2]) < cpu_seconds:
            time.sleep(0.005)
        if is_running := run.poll() is None:
            run.send_signal(how)
    return is_running


def recovers(folder, unbroken, submission):
    out = folder / "out.csv"
    is_whole = not out.exists() or out.read_bytes() == submission
    is_same = measure(*RUN, cwd=folder).json["score"] == unbroken and out.read_bytes() == submission
    with sqlite3.connect(folder / "mlflow.db") as store:
        is_sound = store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        is_settled = not store.execute("SELECT 1 FROM runs WHERE status = 'RUNNING'").fetchall()
    return is_whole and is_same and is_sound and is_settled


def main(root):
    rng, outcomes = random.Random(0), []
    for name in ("empty", "fresh", "stored"):
        (root / name).mkdir()
    measure(*XP, "runs", cwd=root / "empty")
    shutil.copy(root / "empty/mlflow.db", root / "stored")
    imports = measure(XP[0], "-c", "import gc; gc.disable(); import xp.api.run").cpu
    unbroken = [measure(*RUN, cwd=root / name) for name in ("fresh", "stored")]
    submission = (root / "fresh/out.csv").read_bytes()
    while len(outcomes) < ROUNDS:
        folder, has_store = Path(tempfile.mkdtemp(dir=root)), len(outcomes) % 2
        if has_store:
            shutil.copy(root / "empty/mlflow.db", folder)
        how = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
        if stop_after(moment := rng.uniform(imports, unbroken[has_store].cpu), how, folder):
            outcomes.append(recovers(folder, unbroken[0].json["score"], submission))
            print(f"{how.name} after {moment:.2f} s: {outcomes[-1]}", flush=True)
    what = "Runs killed at a random moment that resume to the same result"
    return Row(what, f"{sum(outcomes)} of {ROUNDS}", "", None, "all", all(outcomes))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record("kills", [main(Path(scratch))])
