"""Writes `store.tar.xz`: what a user of the first release had stored, and what xp told them.

Run it with commit ea02284 installed, in an empty folder. `test_format1.py` holds every later
version to the result, so the archive is never written again.
"""

import json
import shutil
import tarfile
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
from xp.commands.references import load_predictor
from xp.experiments.recipe import Recipe

import xp
from xp.tracking.store import open_store

OWN = """
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from torch import nn

import xp
from xp import bags, learnt
from xp_experiments.knowledge_graph.embedding import Embedding
from xp_experiments.knowledge_graph.task import KnowledgeGraph


@xp.metric("worst_error", greater_is_better=False, needs="values")
def worst_error(true, predicted):
    return np.abs(true - predicted).max()


@xp.register("median")
class Median(xp.Blender):
    def combine(self, members):
        return np.median(members, axis=0)


class Magnitude(xp.LabelFree):
    power: float = 1.0
    largest_: float = learnt()

    def fit(self, X, y=None):
        xp.current().report.files["largest.txt"] = b"noted"
        self.largest_ = X["x"].abs().max()
        return self

    def transform(self, X):
        return bags.ratio(X["x"].abs().to_numpy() ** self.power, self.largest_)


class ByNumber(xp.LabelFree):
    def transform(self, X):
        return np.array([int(each) % 3 for each in X.index])


class RankInBatch(xp.LabelFree):
    def transform(self, X):
        return X["x"].rank(pct=True)


class PredictX(xp.Task):
    def read(self, folder):
        train = pd.read_csv(folder / "train.csv", dtype={"id": str}).set_index("id")
        self.target_ = xp.Values(["amount"])
        return xp.Data(train[["city", "x"]], train["amount"].to_numpy(), self.read_test(folder))

    def read_test(self, folder):
        test = pd.read_csv(folder / "test.csv", dtype={"id": str}).set_index("id")
        return xp.Unlabelled(test[["city", "x"]], layout=test[[]])


class DistMult(Embedding):
    def move(self, given, relation):
        return given * relation


@xp.register("own-features")
class OwnFeatures(xp.Experiment):
    task = xp.Table(metric="f1")
    features = [xp.Columns(), xp.TargetEncoding("city"), Magnitude()]
    model = LogisticRegression(max_iter=20)


@xp.register("own-by-id")
class OwnById(xp.Experiment):
    task = xp.Table()
    features = [Magnitude(), ByNumber()]
    model = LogisticRegression()


@xp.register("own-by-batch")
class OwnByBatch(OwnById):
    features = [RankInBatch()]


@xp.register("own-task")
class OwnTask(xp.Experiment):
    task = PredictX(metric="worst_error")
    model = Ridge()


@xp.register("own-module")
class OwnModule(xp.Experiment):
    task = xp.Table(metric="worst_error")
    features = [xp.Columns()]
    model = xp.TorchModule(nn.Sequential(nn.LazyLinear(4), nn.ReLU(), nn.Linear(4, 1)), epochs=2)


@xp.register("own-ranking")
class OwnRanking(xp.Experiment):
    task = xp.Ranking(group="query", cutoff=3)
    features = [xp.Columns()]
    model = xp.LightGBM(objective="lambdarank", n_estimators=5)


@xp.register("own-graph")
class OwnGraph(xp.Experiment):
    task = KnowledgeGraph()
    model = DistMult()
"""

TREES = {"n_estimators": 5}
GRAPH = {"epochs": 2, "dimensions": 8}
LIPS = {"epochs": 1, "widths": [4, 4], "embedding": 8}
PAIRS = {"n_estimators": 5, "model.epochs": 1, "model.width": 4, "model.dense": [4]}
PAIRS |= {"features.words.size": 4, "features.chars.size": 4}
REPLIES = {"n_estimators": 5, "model.epochs": 1, "hidden": [2], "vector_size": 4}
PRETRAINED = {"corpus": "corpus.txt", "next_line_scores.size": 4, "next_line_vectors.size": 4}
FEW_TERMS = {"character_tfidf.terms": 20}
TABLES = {"n_estimators": 5, "model.width": 4, "fewest_rows": 1, "features.topics.size": 2}

# name: experiment, data folder, preset, settings
RUNS = {
    "tabular": ("tabular", "churn", None, TABLES),
    "trees": ("tabular-lightgbm", "churn", None, TREES | {"features.topics.size": 2}),
    "amounts": ("tabular-linear", "amounts", None, {"metric": "rmsle"}),
    "several": ("tabular-linear", "several", None, {"target": "big,odd", "metric": "f1"}),
    "own-features": ("own-features", "churn", None, {}),
    "own-by-id": ("own-by-id", "churn", None, {}),
    "own-by-batch": ("own-by-batch", "churn", None, {}),
    "own-task": ("own-task", "amounts", None, {}),
    "own-task-tight": ("own-task", "amounts", None, {"alpha": 100}),
    "own-module": ("own-module", "amounts", None, {}),
    "own-ranking": ("own-ranking", "queries", None, {}),
    "own-graph": ("own-graph", "graph", None, GRAPH),
    "words": ("lipreading-words", "words", None, LIPS),
    "codes": ("lipreading-final", "codes", None, LIPS),
    "codes-original": (
        "lipreading-final",
        "codes",
        "original",
        LIPS | {"blocks": [1, 1], "gru": 4, "height": 24, "width": 36},
    ),
    "pairs": ("question-pairs", "pairs", None, PAIRS),
    "pairs-original": ("question-pairs", "pairs", "original", PAIRS),
    "replies": ("reply-ranking", "replies", None, REPLIES | PRETRAINED),
    "replies-original": ("reply-ranking", "replies", "original", REPLIES | FEW_TERMS),
    "temporal": ("kg-temporal", "graph", None, GRAPH),
    **{
        name: (f"kg-{name}", "graph", None, GRAPH)
        for name in ("transe", "transh", "transr", "transd", "ttranse", "complex")
    },
}
BLENDS = {
    "stacked": (["trees", "own-by-id"], "stacking"),
    "ranked": (["trees", "tabular"], "rank"),
    "median": (["own-task", "own-task-tight"], "median"),
}
REGISTERED = ["tabular", "own-features", "median", "codes", "pairs", "replies", "temporal"]


def write_tables():
    rng, rows = np.random.default_rng(0), 160
    x, city = rng.normal(size=rows).round(3), rng.choice(["Oslo", "Rome", "Lima"], rows)
    words = ["late", "fine", "parcel", "never", "again", "good", "price", "slow"]
    table = pd.DataFrame(
        {
            "id": [f"{number:04d}" for number in range(rows)],
            "x": x,
            "city": city,
            "shop": [f"shop {each}" for each in rng.integers(30, size=rows)],
            "since": np.datetime64("2024-01-01") + rng.integers(300, size=rows),
            "weight": [f"{each} kg" if each else "" for each in rng.integers(20, size=rows)],
            "remark": [" ".join(rng.choice(words, 5)) for _ in range(rows)],
        }
    )
    merit = x + (city == "Rome") + rng.normal(size=rows) / 2
    few = table[["id", "x", "city"]]
    tables = {
        "churn": (table.assign(churned=np.where(merit > 0.5, "yes", "no")), 1),
        "amounts": (few.assign(amount=np.exp(merit).round(2)), 1),
        "several": (few.assign(big=(merit > 1).astype(int), odd=(city == "Lima").astype(int)), 2),
        "queries": (few.assign(query=np.arange(rows) // 8, grade=np.digitize(merit, [0, 1])), 1),
    }
    for name, (each, targets) in tables.items():
        Path(name).mkdir()
        each[40:].to_csv(f"{name}/train.csv", index=False)
        each.iloc[:40, :-targets].to_csv(f"{name}/test.csv", index=False)
        each.iloc[:40, [0, *range(-targets, 0)]].to_csv(f"{name}/answers.csv", index=False)


def write_samples():
    from xp_experiments.lipreading import sample as clips
    from xp_experiments.question_pairs import sample as pairs
    from xp_experiments.reply_ranking import sample as replies

    for name in ("graph", "words", "codes", "pairs", "replies"):
        Path(name).mkdir()
    Recipe.of("kg-transe").task.write_sample(Path("graph"))
    clips.write(Path("words"), "lip", ["ab", "ba"], train=6, test=2)
    clips.write(Path("codes"), "hack_lip", ["01", "10", "11"], train=6, test=2)
    pairs.write(Path("pairs"), training=120, test=20)
    replies.write(Path("replies"), contexts=20)
    Path("corpus.txt").write_text("как дела ?\nвсё хорошо .\nа у тебя ?\n\n" * 5, "utf-8")


def record(name, folder):
    answers = next(Path(folder).glob("answers.*"), Path(folder, "test.txt"))
    xp.predict(name, folder, f"expected/{name}.txt")
    return {"folder": folder, "answers": str(answers), "test_score": xp.score(name, answers).score}


def main():
    Path("experiments").mkdir()
    Path("experiments/own.py").write_text(OWN.lstrip(), encoding="utf-8")
    write_tables()
    write_samples()
    runs = {}
    for name, (experiment, folder, preset, settings) in RUNS.items():
        result = xp.run(experiment, folder, preset=preset, settings=settings, folds=2, name=name)
        runs[name] = record(name, folder) | {"score": result.score}
        runs[name] |= {"experiment": experiment, "preset": preset, "settings": settings}
    for name, (members, method) in BLENDS.items():
        result = xp.blend(*members, method=method, name=name)
        runs[name] = record(name, runs[members[0]]["folder"]) | {"score": result.score}
        runs[name] |= {"members": members, "method": method}
    tuned = xp.tune("tabular-linear", "amounts", trials=3, folds=2, name="tuned")
    runs["tuned"] = record("tuned", "amounts") | {"score": tuned.score}
    for name in REGISTERED:
        xp.promote(f"{name}/{xp.register_model(name, name).version}")
        with open_store() as store:
            rows = load_predictor(store, name).example.reset_index(drop=True)
        rows.to_parquet(f"expected/{name}.request.parquet")
        answer = mlflow.pyfunc.load_model(f"models:/{name}@champion").predict(rows)
        answer.to_parquet(f"expected/{name}.response.parquet")
    boards = xp.list_runs(boards=50).boards
    expected = {
        "runs": runs,
        "study": tuned.extra["study_id"],
        "registered": REGISTERED,
        "boards": [[run.name for run in board.runs] for board in boards],
        "comparison": xp.compare("trees", "tabular").extra,
    }
    Path("expected/results.json").write_text(json.dumps(expected, indent=1), encoding="utf-8")
    # What can be made again, and what xp never reads, only adds to the archive.
    for pattern in (".xp", "submissions", "**/plots", "**/source", "**/__pycache__"):
        for path in list(Path().glob(pattern)):
            shutil.rmtree(path)
    files = sorted((path for path in Path().rglob("*") if path.is_file()), key=lambda p: p.name)
    with tarfile.open(Path(__file__).with_name("store.tar.xz"), "w:xz", preset=9) as archive:
        for path in files:
            archive.add(path)


main()
