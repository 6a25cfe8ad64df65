"""Kills commands at 200 random moments, and checks that nothing is lost.

    python benchmarks/kills.py [COMMAND...]

Each round copies a project with runs, a study, two versions and removed runs, starts a command in
it, and sends SIGKILL, SIGTERM or SIGINT at a random moment of its work. Every fourth `run` starts
without a store. Commands are forked from this process, so that no kill is spent on imports.

Straight after the kill, every finished run and every version must predict as it should, the
champion must be the old or the new one with a history that agrees, and the submission must be whole
or absent. The same command must then give what it gives unbroken, leave no run RUNNING, and leave a
database that passes SQLite's integrity check.
"""

import multiprocessing
import os
import random
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path

from harness import DATA, ONE_THREAD, Row, record

os.environ.update(ONE_THREAD)

import xp
from xp.cli.main import app

ROWS = {"train.csv": 2000, "test.csv": 300}  # of `california`, in a folder beside the projects
RECIPE = "tabular-lightgbm --data ../data --folds 3 --set subsample=0.7 --set n_estimators="
COMMANDS = {
    "run": f"run {RECIPE}25 --out out.csv",
    "tune": f"tune {RECIPE}10 --trials 2 --out out.csv",
    "blend": "blend weak strong --out out.csv",
    "register": "register strong model",
    "promote": "promote model/2",
    "gc": "gc",
}
ROUNDS = dict.fromkeys(COMMANDS, 33) | {"run": 34, "tune": 34}
SIGNALS = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]
FORK = multiprocessing.get_context("fork")


def command(line):
    assert not app(line.split(), standalone_mode=False), line


def forked(folder, work, *arguments):
    def quietly():
        os.chdir(folder)
        log = os.open("log.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1), os.dup2(log, 2)
        tempfile.tempdir = str(folder)  # where a killed command leaves its drafts
        work(*arguments)

    (process := FORK.Process(target=quietly)).start()
    return process


def prepare():
    Path("../data").mkdir()
    for name, rows in ROWS.items():
        lines = (DATA / "california" / name).read_text().splitlines(keepends=True)
        Path("../data", name).write_text("".join(lines[: rows + 1]))
    for line in [
        f"run {RECIPE}5 --name weak",
        f"run {RECIPE}20 --name strong",
        f"tune {RECIPE}10 --trials 2 --name tuned",
        f"run {RECIPE}7 --name removed",
        "blend removed strong --name both",
        "register weak model",
        "register both model",
        "promote model/1",
        "gc",
        "rm removed both",
    ]:
        command(line)
    for version in (1, 2):
        command(f"predict model/{version} --data ../data --out version-{version}.csv")


def predicted(reference):
    return xp.predict(reference, "../data", "predicted.csv").submission.read_bytes()


def sql(query):
    with closing(sqlite3.connect("mlflow.db")) as store:
        return store.execute(query).fetchall()


def check_whole(name, is_prepared):
    """Give the champion."""
    runs = [run for board in xp.list_runs().boards for run in board.runs]
    assert not is_prepared or {"weak", "strong", "tuned"} <= {run.name for run in runs}
    for run in runs:
        (stored,) = Path("mlruns").glob(f"*/{run.run_id}/artifacts/submission.csv")
        assert predicted(run.run_id) == stored.read_bytes()
    assert sql("PRAGMA integrity_check") == [("ok",)]
    assert not sql("SELECT 1 FROM runs WHERE status = 'RUNNING'")
    if not is_prepared:
        return None
    models = xp.list_models()
    for each in models.versions:
        first = Path(f"version-{each.version}.csv")
        expected = first.read_bytes() if first.exists() else predicted("strong")
        assert predicted(f"model/{each.version}") == expected
    (champion,) = [each.version for each in models.versions if each.aliases]
    assert len(models.versions) >= 2 and champion in ((1, 2) if name == "promote" else (1,))
    moves = [(move["action"], move["to"]) for move in models.history]
    assert moves == [("promote", version) for version in range(1, champion + 1)]
    return champion


def recover(name, is_prepared, submission):
    out = Path("out.csv")
    assert not out.exists() or out.read_bytes() == submission
    check_whole(name, is_prepared)
    if name == "tune":  # --trials says how many more, so ask for those that are still missing
        done = len(sql("SELECT 1 FROM tags WHERE key = 'xp.state' AND value != 'killed'"))
        command(COMMANDS[name].replace("--trials 2", f"--trials {max(1, 4 - done)}"))
        points = sql("SELECT value FROM tags WHERE key = 'xp.point'")
        ended = sql("SELECT 1 FROM tags WHERE key = 'xp.state' AND value != 'killed'")
        assert len(set(points)) == len(ended) == max(4, done + 1)  # each point once, none dropped
        assert len(sql("SELECT 1 FROM tags WHERE key = 'xp.winner'")) == 1
    else:
        command(COMMANDS[name])
        assert not submission or out.read_bytes() == submission
    command("gc")
    assert check_whole(name, is_prepared) in ((2,) if name == "promote" else (1, None))
    files = {path.name for each in ("*", "models/*") for path in Path("mlruns/xp").glob(each)}
    kept = sql("SELECT run_uuid FROM runs UNION SELECT model_id FROM logged_models")
    assert files - {"models"} <= {name for (name,) in kept}
    assert len(sql("SELECT 1 FROM logged_models")) == len(xp.list_models().versions)
    assert not sql("SELECT 1 FROM runs WHERE lifecycle_stage = 'deleted'")


def new_project(root, is_prepared):
    folder = Path(tempfile.mkdtemp(dir=root))
    return shutil.copytree(root / "prepared", folder, dirs_exist_ok=True) if is_prepared else folder


def unbroken(root, name, is_prepared):
    """The command's seconds and its submission."""
    folder, started = new_project(root, is_prepared), time.perf_counter()
    (process := forked(folder, command, COMMANDS[name])).join()
    assert process.exitcode == 0, (folder / "log.txt").read_text()
    out = folder / "out.csv"
    return time.perf_counter() - started, out.exists() and out.read_bytes()


def kills(root, name):
    rng, outcomes = random.Random(name), []
    usual = {each: unbroken(root, name, each) for each in {True, name != "run"}}
    while len(outcomes) < ROUNDS[name]:
        is_prepared = name != "run" or len(outcomes) % 4 > 0
        folder, (seconds, submission) = new_project(root, is_prepared), usual[is_prepared]
        how, process = rng.choice(SIGNALS), forked(folder, command, COMMANDS[name])
        process.join(moment := rng.uniform(0, seconds))
        if process.is_alive():
            os.kill(process.pid, how), process.join()
        if process.exitcode:  # otherwise it was done before the signal came
            (check := forked(folder, recover, name, is_prepared, submission)).join()
            outcomes.append(check.exitcode == 0)
            said = "whole" if outcomes[-1] else (folder / "log.txt").read_text()[-3000:]
            print(f"{name}: {how.name} after {moment:.2f} of {seconds:.2f} s: {said}", flush=True)
        shutil.rmtree(folder)
    what = f"`xp {name}` killed at a random moment, with nothing lost"
    return Row(what, f"{sum(outcomes)} of {len(outcomes)}", "", None, "all", all(outcomes))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "prepared").mkdir()
        with chdir(Path(scratch, "prepared")):
            prepare()  # which also imports all that the commands need
        for name in sys.argv[1:] or COMMANDS:
            record("kills", [kills(Path(scratch), name)])
