"""Start-up is the median wall time of five calls. `xp runs` and `xp predict` run in a project with
one run on adult, beside version 0.1.0 in a project of its own.

The cost of a run is on adult, with five folds and 100 trees of LightGBM's defaults. It is the time
of `xp run`, and of a script that keeps as much in MLflow, each less that of a bare script. The
script logs parameters and metrics with `mlflow.lightgbm.autolog`, and its five models and its
submission by hand. It names the models' requirements, so that MLflow does not infer them. Both have
a store that exists.

The leaderboard is timed on stores of 20 and of 2,000 copies of a real run with its five folds. Two
commands at once are two such runs with 1,000 trees, against one after the other.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import nullcontext
from pathlib import Path
from statistics import median

from harness import DATA, XP, Row, measure, record, release

BIN = Path(sys.executable).parent
EQUAL = ["learning_rate=0.1", "num_leaves=31", "colsample_bytree=1", "min_child_samples=20"]
RUN = [*XP, "run", "tabular-lightgbm", "--data", DATA / "adult", "--json"]
RUN += [f"--set={each}" for each in [*EQUAL, "min_child_weight=0.001", "early_stopping_rounds=0"]]


def script(autolog):
    import lightgbm
    import pandas as pd
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold

    if autolog:
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        import mlflow.lightgbm

        mlflow.lightgbm.autolog(log_models=False, log_datasets=False, silent=True)
    train, test = (pd.read_csv(DATA / "adult" / f"{part}.csv") for part in ("train", "test"))
    y, rows = train.pop("income") == ">50K", pd.concat([train, test]).set_index("id")
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
    X, X_test, held, mean = rows[: len(y)], rows[len(y) :], y * 0.0, 0
    for fit, score in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        with mlflow.start_run() if autolog else nullcontext():
            model = lightgbm.LGBMClassifier(verbosity=-1).fit(X.iloc[fit], y[fit])
            if autolog:
                mlflow.lightgbm.log_model(model.booster_, pip_requirements=["lightgbm"])
        held[score] = model.predict_proba(X.iloc[score])[:, 1]
        mean += model.predict_proba(X_test)[:, 1] / 5
    test[["id"]].assign(income=mean).to_csv("submission.csv", index=False)
    if autolog:
        mlflow.log_artifact("submission.csv")
    print(roc_auc_score(y, held))


def typical(*command, times=5, **options):
    return median(measure(*command, **options).wall for _ in range(times))


def start_up():
    peer = typical(BIN / "mlflow", "--help")
    asked = {"_XP_COMPLETE": "complete_bash", "COMP_WORDS": "xp run t", "COMP_CWORD": "2"}
    for what, seconds in [
        ("`xp --help`", typical(BIN / "xp", "--help")),
        ("Shell completion", typical(BIN / "xp", env=os.environ | asked)),
    ]:
        ratio = peer / seconds
        yield Row(
            what, f"{seconds:.2f} s", f"`mlflow --help` {peer:.2f} s", ratio, "4x", ratio >= 4
        )


def short_commands():
    times = []
    for name, env in [("now", None), ("before", release())]:
        (one := Path(name, "one")).mkdir(parents=True)
        lines = (DATA / "adult/test.csv").read_text().splitlines(keepends=True)
        (one / "test.csv").write_text("".join(lines[:2]))
        place = {"cwd": name, "env": env}
        measure(*RUN, "--set=n_estimators=100", "--name", "trees", **place)
        predict = ["predict", "trees", "--data", "one", "--out", "out.csv"]
        times.append([typical(*XP, *each, **place) for each in (["runs"], predict)])
    for what, now, before in zip(("`xp runs`", "`xp predict` of one row"), *times, strict=True):
        ratio = before / now
        yield Row(what, f"{now:.2f} s", f"0.1.0: {before:.2f} s", ratio, "2x", ratio >= 2)


def cost_of_a_run():
    measure(*XP, "runs")
    bare = typical(sys.executable, __file__, "bare", times=3)
    ours = typical(*RUN, "--set=n_estimators=100", times=3, env=os.environ | {"XP_CACHE_GB": "0"})
    logged = typical(sys.executable, __file__, "autolog", times=3)
    ratio = (logged - bare) / (ours - bare)
    what = f"Time that a run adds to a bare script of {bare:.1f} s"
    yield Row(
        what,
        f"{ours - bare:.1f} s",
        f"MLflow by hand {logged - bare:.1f} s",
        ratio,
        "2x",
        ratio >= 2,
    )


def copy_runs(count):
    """Copy the rows of the first run and its folds, each copy with a score of its own."""
    with sqlite3.connect("mlflow.db") as store:
        ids = [row[0] for row in store.execute("SELECT run_uuid FROM runs ORDER BY rowid LIMIT 6")]
        tables = {}
        for table in ("runs", "params", "tags", "latest_metrics"):
            query = f"SELECT * FROM {table} WHERE run_uuid IN ({','.join('?' * 6)})"
            tables[table] = store.execute(query, ids).fetchall()
        for _ in range(count):
            fresh, shift = {old: uuid.uuid4().hex for old in ids}, uuid.uuid4().int % 999 / 1e5
            for table, rows in tables.items():
                copies = [[fresh.get(cell, cell) for cell in row] for row in rows]
                for row in copies:
                    if row[0] == "score":
                        row[1] -= shift
                store.executemany(
                    f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", copies
                )


def leaderboard():
    measure(*RUN, "--set=n_estimators=10")
    copy_runs(19)
    few = typical(*XP, "runs", times=3)
    copy_runs(1980)
    many = typical(*XP, "runs", times=3)
    what, peer = "`xp runs` over 2,000 runs", f"over 20 runs {few:.2f} s"
    yield Row(what, f"{many:.2f} s", peer, few / many, "0.5x", many <= 2 * few)


def two_at_once():
    command = list(map(str, [*RUN, "--set=n_estimators=1000", "--folds=2"]))
    uncached = os.environ | {"XP_CACHE_GB": "0"}
    measure(*XP, "runs")
    in_turn, started = 2 * measure(*command, env=uncached).wall, time.perf_counter()
    pair = [subprocess.Popen(command, env=uncached, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [each.wait() for each in pair] == [0, 0]
    together = time.perf_counter() - started
    ratio, peer = in_turn / together, f"one after the other {in_turn:.1f} s"
    yield Row(
        "Two runs at once on the same cores", f"{together:.1f} s", peer, ratio, "0.9x", ratio >= 0.9
    )


if __name__ == "__main__":
    parts = {
        each.__name__: each
        for each in (start_up, short_commands, cost_of_a_run, leaderboard, two_at_once)
    }
    for name in sys.argv[1:] or parts:
        if name not in parts:
            script(autolog=name == "autolog")
            continue
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            record("overhead", list(parts[name]()))
