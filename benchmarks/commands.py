"""Each command runs on a generated table, and on one ten times as long. The tables have twelve
numbers, six categories, a date, gaps and a test file a quarter as long. Nothing was tuned to
them. The commands run in the order shown, with a cache that starts empty, on one thread.

Times are CPU seconds of the Python function once its libraries are loaded, and in brackets of the
whole command. The function may take ten times as long on the larger table, or a tenth of a second.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from harness import ONE_THREAD, XP, Row, measure, record

SIZES = 4_000, 40_000
TREES = "tabular-lightgbm"
STEPS = {
    f"check {TREES} --data data": lambda xp: xp.check(TREES, "data"),
    f"run {TREES} --data data --name a": lambda xp: xp.run(TREES, "data", name="a"),
    "run tabular --data data --name b": lambda xp: xp.run("tabular", "data", name="b"),
    f"tune {TREES} --data data --trials 4": lambda xp: xp.tune(TREES, "data", trials=4),
    "rerun a": lambda xp: xp.rerun("a"),
    "runs": lambda xp: xp.list_runs(),
    "compare a b": lambda xp: xp.compare("a", "b"),
    "report a b": lambda xp: xp.report("a", "b"),
    "explain b --id 7": lambda xp: xp.explain("b", 7),
    "blend a b --name c": lambda xp: xp.blend("a", "b", name="c"),
    "score c --answers data/answers.csv": lambda xp: xp.score("c", "data/answers.csv"),
    "register b model": lambda xp: xp.register_model("b", "model"),
    "promote model/1": lambda xp: xp.promote("model/1"),
    "predict model/1 --data data --out o.csv": lambda xp: xp.predict("model/1", "data", "o.csv"),
    "check model/1 --data data/test.csv": lambda xp: xp.check("model/1", "data/test.csv"),
    "rm c": lambda xp: xp.remove("c"),
    "gc": lambda xp: xp.gc(),
}


def write(folder, rows):
    rng, count = np.random.default_rng(0), rows + rows // 4
    table = pd.DataFrame(rng.normal(size=(count, 12)).round(4)).add_prefix("number ")
    signal = table["number 0"] * table["number 1"] + np.sin(2 * table["number 2"])
    table = table.mask(rng.random(table.shape) < 0.03)
    for levels in (2, 5, 12, 40, 150, 600):
        codes = rng.integers(levels, size=count)
        table[f"one of {levels}"] = np.char.mod("kind %d", codes)
        signal += rng.normal(size=levels)[codes] / 2
    table["day"] = np.datetime64("2024-01-01") + rng.integers(700, size=count)
    table["target"] = (signal + rng.logistic(size=count) > 0).astype(int)
    folder.mkdir()
    table[:rows].to_csv(folder / "train.csv", index_label="id")
    table[rows:].drop(columns="target").to_csv(folder / "test.csv", index_label="id")
    table["target"][rows:].to_csv(folder / "answers.csv", index_label="id")


def as_functions():
    import lightgbm  # noqa: F401
    import matplotlib.figure  # noqa: F401
    import mlflow.pyfunc
    import mlflow.store.tracking.sqlalchemy_store  # noqa: F401

    import xp

    for name in xp.__all__:
        getattr(xp, name)
    for step in STEPS.values():
        started = time.process_time()
        step(xp)
        yield time.process_time() - started


def times(rows):
    with tempfile.TemporaryDirectory() as shell, tempfile.TemporaryDirectory() as python:
        for folder in (shell, python):
            write(Path(folder, "data"), rows)
        commands = [measure(*XP, *step.split(), cwd=shell, env=ONE_THREAD).cpu for step in STEPS]
        functions = measure(sys.executable, __file__, "functions", cwd=python, env=ONE_THREAD).json
    return zip(commands, functions, strict=True)


def main():
    for step, small, large in zip(STEPS, *map(times, SIZES), strict=True):
        what = " ".join(step.split()[: 2 if step.startswith(("run ", "check ")) else 1])
        ours, base = (
            f"{function:.2f} s ({command:.1f}) at {rows:,} rows"
            for (command, function), rows in [(large, SIZES[1]), (small, SIZES[0])]
        )
        is_linear = large[1] <= max(10 * small[1], 0.1)
        yield Row(f"`xp {what}`", ours, base, None, "at most 10x", is_linear)


if __name__ == "__main__":
    if sys.argv[1:] == ["functions"]:
        print(json.dumps(list(as_functions())))
    else:
        record("commands", list(main()))
