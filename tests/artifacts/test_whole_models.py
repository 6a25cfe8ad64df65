"""A stored model carries the files that it reads, and the store keeps large weights once."""

import shutil
import sqlite3
import uuid
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from torch import nn

import xp
from support import artifact, customers, experiment, lay_out, write
from xp.serving import requirements
from xp.usercode.project import forget

READS = """
import functools, os, sqlite3
from pathlib import Path
import pandas as pd, pyarrow.parquet as pq, xp
from sklearn.linear_model import LogisticRegression

HERE = Path(__file__).resolve().parent

@functools.cache
def cached():
    return float(Path("cached.txt").read_text())

class Rates(xp.LabelFree):
    path: Path

    def fit(self, X, y=None):
        self.fitted_ = float(Path("fit_only.txt").read_text())
        return self

    def transform(self, X):
        import late
        database = sqlite3.connect("file:k.db?mode=ro", uri=True)
        numbers = [
            pd.read_csv("rates.csv").k[0],
            pq.read_table(HERE.parent / "k.parquet")["k"][0].as_py(),
            database.execute("select k from t").fetchone()[0],
            float(self.path.read_text()),
            float(open(os.environ["RATES"]).read()),
            len(os.listdir("listed")),
            Path("flag").exists(),
            cached(),
            late.beside(),
        ]
        by_city = X["city"].map(lambda city: float(Path(f"cities/{city}.num").read_text()))
        return X["x"] * sum(numbers) + by_city

@xp.register("rates")
class Mine(xp.Experiment):
    task = xp.Table()
    features = [Rates(Path.cwd().parent / "outside.txt")]
    model = LogisticRegression()
    settings = {"folds": 2}
"""
LATE = """
from pathlib import Path

def beside():
    return float((Path(__file__).parent / "beside.txt").read_text())
"""
PLUG_IN = """
import threading, xp
from sklearn.linear_model import LogisticRegression

LOCK = threading.Lock()  # which no pickle can hold

class Doubled(xp.LabelFree):
    def transform(self, X):
        with LOCK:
            return X["x"] * 2

@xp.register("plugged")
class Plugged(xp.Experiment):
    task, features, model = xp.Table(), [Doubled()], LogisticRegression()
"""


def lay(value):
    cities = [f"cities/{city}.num" for city in ("Oslo", "Rome", "Lima", "Riga")]
    others = ["cached.txt", "fit_only.txt", "../outside.txt", "named.txt", f"listed/{value}"]
    for name in [*cities, *others, "experiments/beside.txt"]:
        write(name, str(value))
    write("rates.csv", f"k\n{value}\n")
    pd.DataFrame({"k": [value]}).to_parquet("k.parquet")
    database = sqlite3.connect("k.db")
    database.executescript(f"drop table if exists t; create table t as select {value} k")
    database.close()
    if value > 1:
        write("flag", "")


def predictions(reference, data):
    return xp.predict(reference, data, "out.csv").submission.read_text()


def test_a_model_predicts_the_same_after_its_files_change_or_go(project, tmp_path, monkeypatch):
    table = customers()
    table.loc[40, "city"] = "Riga"  # a test row that is not among the stored example's
    data = lay_out(table, tmp_path / "data")
    write("experiments/mine.py", READS), write("experiments/late.py", LATE), lay(1)
    monkeypatch.setenv("RATES", str(project / "named.txt"))
    first, second = (xp.run("rates", data, settings={"C": c}) for c in (1, 0.001))
    xp.register_model(first.name, "churn")
    carried = " ".join(each.name for each in artifact(first.run_id, "model/files/0").iterdir())
    assert "rates.csv" in carried and "fit_only" not in carried

    lay(5)
    blend = xp.blend(first.name, second.name, method="mean")
    expected = {"churn/1": first.submission.read_text(), blend.name: blend.submission.read_text()}
    assert {each: predictions(each, data) for each in expected} == expected
    assert xp.run("rates", data).submission.read_text() != expected["churn/1"]

    for path in [*project.iterdir(), tmp_path / "outside.txt"]:
        if not path.name.startswith("ml"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    monkeypatch.delenv("RATES")
    assert {each: predictions(each, data) for each in expected} == expected
    assert Path.cwd() == project


def test_each_rows_own_file_is_data_and_stays_outside():
    class Brightness(xp.LabelFree):
        def transform(self, X):
            return np.array([cv2.imread(f"images/{name}.png").mean() for name in X.index])

    def draw(values):
        Path("images").mkdir(exist_ok=True)
        for name, value in zip(table["id"], values, strict=True):
            cv2.imwrite(f"images/{name}.png", np.full((2, 2), value, np.uint8))

    table = customers(120)
    draw(table["churned"] == "yes")
    result = xp.run(experiment(features=[Brightness()]), data := lay_out(table), folds=2)
    assert not list(artifact(result.run_id, "model").rglob("*.png"))
    draw(table["churned"] == "no")
    before, after = (
        pd.read_csv(result.submission),
        pd.read_csv(xp.predict(result.name, data, "o.csv").submission),
    )
    assert before["churned"].corr(after["churned"]) < -0.9


def test_a_changed_file_that_cannot_be_carried_is_refused(tmp_path, monkeypatch):
    class AtHome(xp.LabelFree):
        def transform(self, X):
            return X["x"] + (X["noise"] == int((Path.home() / "k.txt").read_text()))

    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / "k.txt", "500")
    result = xp.run(experiment(features=[AtHome()]), data := lay_out(), folds=2)
    write(tmp_path / "k.txt", "600")
    with pytest.raises(xp.XpError, match=r"reads .*k\.txt.*changed"):
        predictions(result.name, data)


def test_the_environment_is_not_stored(monkeypatch):
    from os import environ

    class Scaled(xp.LabelFree):
        def transform(self, X):
            return X["x"] * float(environ["SCALE"])

    monkeypatch.setenv("SCALE", "2"), monkeypatch.setenv("PRIVATE", private := uuid.uuid4().hex)
    xp.run(experiment(features=[Scaled()]), lay_out(), folds=2)
    stored = (path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert not any(private.encode() in content for content in stored)


def test_a_model_from_an_installed_plug_in_requires_it(tmp_path, monkeypatch):
    site = tmp_path / "site"
    write(site / "plugged/__init__.py", PLUG_IN)
    write(site / "plugged-1.2.dist-info/METADATA", "Name: plugged\nVersion: 1.2\n")
    write(site / "plugged-1.2.dist-info/RECORD", "plugged/__init__.py,,\n")
    write(site / "plugged-1.2.dist-info/entry_points.txt", "[xp.experiments]\nany = plugged\n")
    monkeypatch.syspath_prepend(site)
    requirements._distributions.cache_clear()
    try:
        xp.register_model(xp.run("plugged", lay_out(), folds=2).name, "churn")
    finally:
        forget({"plugged"})
    listed = next(Path("mlruns").rglob("MLmodel")).with_name("requirements.txt")
    assert "plugged==1.2" in listed.read_text().split()


def test_a_network_from_another_kind_of_gpu_predicts_here():
    network = xp.TorchModule(nn.Linear(1, 1), epochs=1).fit(X := np.eye(40)[:, :1], np.arange(40.0))
    before = network.predict(X)
    for device in ("mps", "cuda:7"):
        np.testing.assert_allclose(network.set_params(device=device).predict(X), before, rtol=1e-4)


def test_large_weights_are_kept_once(project):
    class Vectors(xp.LabelFree):
        def fit(self, X, y=None):
            self.table_ = np.random.default_rng(0).normal(size=(100, 2000))
            return self

        def transform(self, X):
            return self.table_[X["noise"].to_numpy(int), :2]

    def size(folder):
        return sum(path.stat().st_size for path in (project / folder).rglob("*") if path.is_file())

    wide = nn.Sequential(nn.Linear(2, 600), nn.Linear(600, 600), nn.Linear(600, 1))
    network = experiment(features=[Vectors()], model=wide)
    options = {"data": lay_out(), "folds": 2, "settings": {"epochs": 1}}
    first = xp.run(network, **options)
    assert size("mlruns") > 4e6 > 20 * size(".xp/cache")

    again = xp.run(network, **options)
    assert not again.computed and again.submission.read_text() == first.submission.read_text()
    shutil.rmtree(project / "mlruns")
    assert xp.run(network, **options).submission.read_text() == first.submission.read_text()
