"""Every library gets one thread, 100 dimensions (complex ones in ComplEx), batches of 1,024, the
margin loss, Adagrad, and for each fact its own uniform negatives: one, or Euler's ten. The race
above has xp's default loss. Times are CPU seconds after a warm-up, the least of three tries.

xp trains a whole epoch of FB15k-237. It ranks the whole test set on both sides, filtered, which
includes indexing the known facts and listing the ten best. The peers are timed on up to 60 batches
and on 64 random test facts, at their fastest batch size, less the fixed cost of a call, and scaled
up. Memory is each process's peak after TransE with L2. Each ratio is against the peer that does
best on that row.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from harness import DATA, HERE, PEERS_PYTHON, Row, measure, record, stored
from knowledge_graph_peers import BATCH, RATE, SIZE, megabytes, seconds

MODELS = ["TransE L2", "TransE L1", "TransH", "TransR", "TransD", "ComplEx"]
PEERS = {"PyKEEN": "pykeen", "TorchKGE": "torchkge"}
FIGURES = 1e-4  # the relative difference between metrics that float32 rounding may cause


def model_of(name, negatives):
    from xp_experiments.knowledge_graph.models import factorisations, translations

    kind, _, norm = name.partition(" L")
    shared = {"objective": "margin", "sharing": 1, "popular": 0, "regularisation": 0, "epochs": 1}
    shared |= {"batch_size": BATCH, "learning_rate": RATE, "device": "cpu"}
    shared |= (
        {"negatives": negatives // 2} if negatives > 1 else {"negatives": 1, "corrupt": "either"}
    )
    if kind == "ComplEx":
        return factorisations.ComplEx(dimensions=2 * SIZE, initial_scale=0.1, **shared)
    shared |= {"distance": f"l{norm or 2}", "normalise": "entities", "inverse": False}
    return getattr(translations, kind)(dimensions=SIZE, **shared)


class Graph:
    """The arrays that the peers get, as xp's models take them."""

    def __init__(self, folder, sample="sample"):
        import pandas as pd

        from xp_experiments.knowledge_graph.data import graph
        from xp_experiments.knowledge_graph.evaluation.target import EntityRanking

        arrays, columns = np.load(folder / "graph.npz"), ["head", "relation", "tail"]
        *splits, sampled = (
            pd.DataFrame(arrays[split], columns=columns, dtype=np.int32)
            for split in (*graph.SPLITS, sample)
        )
        self.sample, self.test = (
            graph.both_ways(facts).reset_index(drop=True) for facts in (sampled, splits[-1])
        )
        counts = (int(arrays[kind]) for kind in ("entities", "relations"))
        self.names = graph.Names(*(pd.RangeIndex(count).astype(str) for count in counts))
        self.target = EntityRanking(graph.SplitGraph(self.names, *splits))
        self.rows = graph.queries_of(splits[0], graph.TAIL)

    def fit(self, model, most=None):
        from xp import Blocks

        model.fit(Blocks({"rows": self.rows[:most]}), self.rows["answer"].to_numpy()[:most])

    def rank(self, model, queries):
        from xp import Blocks

        scores = self.target.scores
        return self.target.keep(lambda rows: scores(model, Blocks({"rows": rows})), queries)


def time_xp(folder, *models):
    from xp_experiments.knowledge_graph.evaluation import target
    from xp_experiments.knowledge_graph.kernels import steps  # noqa: F401
    from xp_experiments.knowledge_graph.models import translations  # noqa: F401

    imported, graph = megabytes(), Graph(folder)
    rank, queries, sample = graph.rank, graph.test, graph.sample
    found = {name: {} for name in MODELS}
    for name in models or MODELS:
        for negatives in (1, 10) if name.startswith("TransE") else (1,):
            model = model_of(name, negatives)
            graph.fit(model, 20 * BATCH)
            found[name][f"train {negatives}"] = seconds(graph.fit, model)
        rank(model, queries[:16])
        found[name]["rank"] = seconds(rank, model, queries) * len(sample) / len(queries)
        found[name]["megabytes"] = megabytes()
        found[name]["working"] = found[name]["megabytes"] - imported
        if name == "TransE L2":
            vectors = {table: values for table, _, values in model.embeddings(graph.names)}
            np.savez(folder / "vectors.npz", **vectors)
            ranks = rank(model, sample)[:, target.RANK]
            found["metrics"] = {key: each(ranks).mean() for key, each in target.FIGURES.items()}
    return found


def write_graph(folder):
    """Without the few facts whose entities training lacks, as PyKEEN drops them."""
    from xp_experiments.knowledge_graph.data.reading import read_graph

    graph = read_graph(DATA / "fb15k237", "utf-8", 0.05)
    entities = int(graph.train.max(axis=None)) + 1
    splits = {name: getattr(graph, name).to_numpy(np.int64) for name in ("train", "valid", "test")}
    splits = {name: facts[facts.max(axis=1) < entities] for name, facts in splits.items()}
    for sample, split in [("sample", "test"), ("validation", "valid")]:
        splits[sample] = np.random.default_rng(0).choice(splits[split], 1000, replace=False)
    counts = {"entities": entities, "relations": len(graph.names.relations)}
    np.savez(folder / "graph.npz", **splits, **counts)


def compared(ours, peers, model, key, what, target, unit="s"):
    ratio = min(each[model][key] for each in peers.values()) / ours[model][key]
    digits = ".0f" if unit == "MB" else ".3g"
    theirs = ", ".join(f"{peer} {each[model][key]:{digits}} {unit}" for peer, each in peers.items())
    mine = f"{ours[model][key]:{digits}} {unit}"
    return Row(f"FB15k-237, {model}: {what}", mine, theirs, ratio, f"{target}x", ratio >= target)


def main():
    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "LOKY_MAX_CPU_COUNT"], "1")
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | one_thread | {"PYSTOW_HOME": folder}
        peer = [PEERS_PYTHON, HERE / "knowledge_graph_peers.py"]
        # In a process of its own, since a child's peak memory starts from its parent's.
        measure(sys.executable, __file__, "graph", folder)
        measure(sys.executable, __file__, "xp", folder, "TransE L2", env=env)  # Numba compiles
        ours = measure(sys.executable, __file__, "xp", folder, env=env).json
        peers = {
            name: stored(job, lambda job=job: measure(*peer, job, folder, *MODELS, env=env).json)
            for name, job in PEERS.items()
        }
        theirs = measure(*peer, "metrics", folder, env=env).json
    print(ours, peers, theirs, sep="\n")
    rows = []
    for model in MODELS:
        is_transe = model.startswith("TransE")
        rows.append(
            compared(ours, peers, model, "train 1", "an epoch, 1 negative", 10 if is_transe else 4)
        )
        if is_transe:
            rows.append(compared(ours, peers, model, "train 10", "an epoch, 10 negatives", 10))
        target = {"TransE L2": 20, "TransE L1": 10}.get(model, 4)
        rows.append(compared(ours, peers, model, "rank", "ranks of 1,000 facts", target))
    rows.append(compared(ours, peers, "TransE L2", "megabytes", "peak memory", 2, "MB"))
    rows.append(compared(ours, peers, "TransE L2", "working", "memory beyond imports", 2, "MB"))
    texts = [" / ".join(f"{each[key]:.6g}" for key in theirs) for each in (ours["metrics"], theirs)]
    are_equal = all(np.isclose(ours["metrics"][key], theirs[key], FIGURES) for key in theirs)
    what = "FB15k-237, the same vectors: MRR / mean rank / hits@1 / 3 / 10"
    rows.append(Row(what, texts[0], f"PyKEEN {texts[1]}", None, "equal", are_equal))
    record("knowledge_graph_speed", rows)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        print(
            json.dumps(
                {"graph": write_graph, "xp": time_xp}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
            )
        )
