"""A step is computed again when anything that it read has changed, and only then."""

import functools
import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import xp
from support import lay_out, out_of_fold, write
from xp.caching.cache import Cache, Checkpoints, compute_step
from xp.usercode import sources
from xp.usercode.inputs import inotify


def lay(value, folder="."):
    """Put one number in every kind of place."""
    folder = Path(folder)
    (folder / "parts").mkdir(parents=True, exist_ok=True)
    for name in ("k.parquet", f"parts/{value}.parquet"):
        pd.DataFrame({"k": [value]}).to_parquet(folder / name)
    cv2.imwrite(str(folder / "k.png"), np.full((2, 2), value, np.uint8))
    with closing(sqlite3.connect(folder / "k.db")) as database, database:
        database.executescript(f"drop table if exists t; create table t as select {value} k")
    write(folder / "k.txt", str(value))
    write(folder / "which.txt", "k.png")
    if value > 1:
        write(folder / "flag", "")
        cv2.imwrite(str(folder / "late.png"), np.zeros((2, 2), np.uint8))


def query():
    with closing(sqlite3.connect("k.db")) as database:
        return database.execute("select k from t").fetchone()[0]


def in_a_thread():
    with ThreadPoolExecutor() as pool:
        return pool.submit(Path("k.txt").read_text).result()


READERS = {
    "pandas": lambda: pd.read_parquet("k.parquet").k[0],
    "pyarrow": lambda: pq.read_table("k.parquet")["k"][0].as_py(),
    "dataset": lambda: len(pq.read_table("parts")),
    "sqlite": query,
    "opencv": lambda: cv2.imread("k.png").max(),
    "computed name": lambda name="k": cv2.imread(f"{name}.png").max(),
    "outside": lambda: cv2.imread(str(Path.cwd().parent / "other" / "k.png")).max(),
    "listing": lambda: len(os.listdir("parts")),  # noqa: PTH208
    "glob": lambda: len(list(Path("parts").glob("*.parquet"))),
    "exists": lambda: Path("flag").exists(),
    "native miss": lambda: cv2.imread("late.png") is None,
    "variable": lambda: os.getenv("RATE"),
    "thread": in_a_thread,
    "process": lambda: subprocess.check_output("cat k.txt", shell=True),
}


def remembered(function):
    with xp.core.using(report=xp.core.Report()) as context:
        return xp.remember(function), bool(context.report.computed)


@pytest.mark.parametrize("has_inotify", [True, False])
@pytest.mark.parametrize("reader", READERS)
def test_any_way_of_reading_is_seen(reader, has_inotify, monkeypatch):
    if not has_inotify:
        monkeypatch.setattr(inotify, "_new_queue", lambda: -1)
    read = READERS[reader]
    lay(1), lay(1, "../other")
    first = remembered(read)
    write("notes.txt", "unrelated"), monkeypatch.setenv("UNRELATED", "1")
    assert remembered(read) == (first[0], False)

    lay(2), lay(2, "../other"), monkeypatch.setenv("RATE", "2")

    assert remembered(read) == (read(), True) != first
    assert remembered(read) == (read(), False)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports what native code opens")
def test_a_name_that_only_another_file_holds_is_seen():
    def read():
        return cv2.imread(Path("which.txt").read_text()).max()

    assert [lay(value) or xp.remember(read) for value in (1, 2)] == [1, 2]


def test_changes_that_sqlite_has_only_logged_are_seen():
    lay(1)
    with closing(sqlite3.connect("k.db", isolation_level=None)) as writer:
        writer.execute("pragma journal_mode=wal")
        assert [remembered(query), remembered(query)] == [(1, True), (1, False)]
        writer.execute("update t set k = 2")
        assert xp.remember(query) == 2


def test_a_file_that_is_edited_while_the_step_runs_is_read_again():
    def read():
        value = Path("k.txt").read_text()
        subprocess.run("echo 22 > k.txt" if value == "1" else "true", shell=True, check=True)
        return int(value)

    write("k.txt", "1")
    assert [xp.remember(read), xp.remember(read)] == [1, 22]


def test_a_checkpoint_is_not_resumed_after_an_input_has_changed():
    def fit():
        value, checkpoint = Path("k.txt").read_text(), Checkpoints(Cache(), "fit")()
        resumed = checkpoint.load()
        checkpoint.save(value)
        return resumed

    write("k.txt", "1")
    assert [compute_step("key", "fit", fit).value for _ in range(2)] == [None, "1"]
    write("k.txt", "2")
    assert compute_step("key", "fit", fit).value is None


@pytest.mark.parametrize("has_inotify", [True, False])
def test_texts_that_only_look_like_paths_do_no_harm(has_inotify, monkeypatch):
    if not has_inotify:
        monkeypatch.setattr(inotify, "_new_queue", lambda: -1)
    odd = [
        "x" * 300 + ".csv",
        "a/" * 3000,
        "/",
        "\0.txt",
        "\ud800/a.b",
        "~nobody/x",
        "https://a.b/c",
    ]
    results = [remembered(lambda: sum(map(os.path.isfile, odd))) for _ in range(2)]
    assert results == [(0, True), (0, False)]


def test_what_a_step_writes_is_no_input():
    def work():
        cv2.imwrite("debug.png", np.random.default_rng().integers(255, size=(9, 9), dtype=np.uint8))
        with Path("calls.txt").open("a") as calls:
            calls.write("x")

    remembered(work)
    Path("debug.png").unlink(), Path("calls.txt").unlink()
    assert remembered(work) == (None, False)


@functools.cache
def cached_loader():
    return int(cv2.imread("k.png").max())


def test_steps_that_share_a_memoised_loader_both_depend_on_its_file():
    steps = [lambda: cached_loader() + 10, lambda: cached_loader() + 20]
    lay(1)
    cached_loader()  # as in a notebook, where nothing saw what it read
    assert [xp.remember(step) for step in steps] == [11, 21]
    lay(2)
    assert [xp.remember(step) for step in reversed(steps)] == [22, 12]


def test_watching_leaves_the_process_as_it_was():
    def functions():
        return os.stat, os.path.join, Path.__str__, type(os.environ).__getitem__

    before, threads = functions(), set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        xp.remember(lambda: (os.stat in os.supports_fd) / 0)
    assert all(now is then for now, then in zip(functions(), before, strict=True))
    for thread in set(threading.enumerate()) - threads:
        thread.join(5)
        assert not thread.is_alive()


EVERY_KIND = """
import functools, numpy as np, pyarrow.parquet as pq, xp
from sklearn.linear_model import LogisticRegression

def k(name):
    return pq.read_table(name + ".parquet")["k"][0].as_py()

AT_IMPORT, HELD = k("imported"), {}

def held():
    return HELD.get("k") or HELD.setdefault("k", k("held"))

@functools.cache
def cached():
    return k("cached")

class Free(xp.LabelFree):
    def transform(self, X):
        return X["x"] * k("free") + X["noise"] * AT_IMPORT / 50

class First(xp.FeatureSet):
    def transform(self, X):
        return (X["noise"] % 5 > cached()) * 1.0 + (X["x"] > held())

class Second(xp.FeatureSet):
    def transform(self, X):
        from late import LATE
        return (X["noise"] % 7 > cached() + LATE) * 1.0 + (X["x"] < -held())

class Crossed(xp.CrossFitted):
    def fit(self, X, y):
        self.cut_ = y.mean() * k("crossed")
        return self

    def transform(self, X):
        return (X["x"] > self.cut_) * 1.0

class More(xp.Augmentation):
    def extra_rows(self, X, y):
        return X[: k("more")], y[: k("more")], np.ones(k("more"))

class Model(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, sample_weight * k("model"))

@xp.register("mine")
class Mine(xp.Experiment):
    task = xp.Table()
    features = [Free(), First(), Second(), Crossed(), More()]
    model = Model()
    settings = {"folds": 2}
"""
RECOMPUTED = {
    "free": {"free"},
    "imported": {"free"},
    "cached": {"first", "second"},
    "held": {"first", "second"},
    "late": {"second"},
    "crossed": {"crossed"},
    "more": {"more", "free", "first", "second", "crossed"},
    "model": set(),
}


def set_up_every_kind():
    write("experiments/mine.py", EVERY_KIND)
    write("experiments/late.py", "import pandas as pd\nLATE = pd.read_parquet('late.parquet').k[0]")
    for name in RECOMPUTED:
        pd.DataFrame({"k": [1]}).to_parquet(f"{name}.parquet")
    return lay_out()


def test_every_kind_of_step_follows_its_own_files():
    data = set_up_every_kind()
    xp.run("mine", data)
    assert xp.run("mine", data).computed == []
    for name, steps in RECOMPUTED.items():
        pd.DataFrame({"k": [2]}).to_parquet(f"{name}.parquet")
        result = xp.run("mine", data)
        computed = {step.partition(",")[0].removeprefix("features.") for step in result.computed}
        assert steps | {"model"} <= computed, name
        assert ("features.free" in result.computed) == (name in ("free", "imported")), name
    Cache().clear()
    assert out_of_fold(xp.run("mine", data)).equals(out_of_fold(result))


def test_workers_see_inputs_too():
    data = set_up_every_kind()
    xp.run("mine", data, jobs=2, folds=3)
    for name in ("cached", "late", "model"):
        pd.DataFrame({"k": [2]}).to_parquet(f"{name}.parquet")
    result = xp.run("mine", data, folds=3)
    Cache().clear()
    assert out_of_fold(xp.run("mine", data, folds=3)).equals(out_of_fold(result))


def install(folder, name, version, code=""):
    """As `pip install --target` does."""
    for record in folder.glob(f"{name}-*.dist-info"):
        record.rename(folder / f"{name}-{version}.dist-info")
    write(folder / name / "__init__.py", code)
    write(folder / f"{name}-{version}.dist-info/RECORD", f"{name}/__init__.py,,\n")


def test_only_libraries_that_a_step_had_loaded_count(tmp_path, monkeypatch):
    def work():
        import used_library

        return used_library.K

    site = tmp_path / "libs"
    install(site, "used_library", "1.0", "import threading\nK, LOCK = 1, threading.Lock()")
    monkeypatch.syspath_prepend(site)
    assert remembered(work) == (1, True)
    assert not sources.is_editable("used_library")
    install(site, "unrelated_library", "1.0")
    assert remembered(work) == (1, False)
    install(site, "used_library", "2.0", "K = 2")
    del sys.modules["used_library"]
    assert remembered(work) == (2, True)
    del sys.modules["used_library"]


@pytest.mark.parametrize("folder", ["my-packages", "site-packages"])
def test_a_project_is_the_users_whatever_its_path(folder, project, monkeypatch):
    (inner := project / folder / "work").mkdir(parents=True)
    (project / "mlflow.db").rename(inner / "mlflow.db")
    monkeypatch.chdir(inner)
    data = set_up_every_kind()
    first = xp.run("mine", data)
    write("experiments/mine.py", EVERY_KIND.replace("/ 50", "/ 5"))
    assert "features.free" in xp.run("mine", data).computed
    assert next(inner.glob(f"mlruns/**/{first.run_id}/**/mine.py")).read_text() == EVERY_KIND[1:]


def test_an_edited_metric_is_loaded_again():
    metric = """
        import xp

        @xp.metric("constant", greater_is_better=True, needs="probabilities")
        def constant(true, predicted):
            return {}
        """
    options = {"data": lay_out(), "folds": 2, "settings": {"metric": "constant"}}
    for value in (1, 2):
        write("experiments/scores.py", metric.format(value))
        assert xp.run("tabular-linear", **options).score == value
    write("experiments/scores.py", "")
    with pytest.raises(xp.InputError, match="constant"):
        xp.run("tabular-linear", **options)


def test_a_notebooks_class_still_sees_its_globals_after_a_cached_run():
    cells = """
        import xp
        from sklearn.linear_model import LogisticRegression

        class Column(xp.LabelFree):
            def transform(self, X):
                return X[[NAME]]

        class Mine(xp.Experiment):
            task, features, model = xp.Table(), [Column()], LogisticRegression()

        for NAME in ("x", "x", "noise"):
            result = xp.run(Mine, "data", folds=2)
            xp.predict(result.name, "data", "out.csv")
        assert result.score < 0.6
        """
    lay_out()
    subprocess.run([sys.executable, write("cells.py", cells)], check=True)


def test_a_study_ends_when_a_file_that_its_trials_read_changes():
    data = set_up_every_kind()

    def opening():
        return xp.tune("mine", data, trials=1, space={"C": [0.1, 1, 10]}).notes[0]

    assert [opening()[:10], opening()[:10]] == ["Starting a", "Continuing"]
    pd.DataFrame({"k": [2]}).to_parquet("free.parquet")
    assert opening().startswith("Starting a new study: free.parquet changed")
