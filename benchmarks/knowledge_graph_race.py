"""Both libraries train until their filtered MRR on 1,000 of FB15k-237's validation facts is 0.30.
Only training is timed, in CPU seconds on one thread.

xp trains the embedding member of `kg` with its default loss and 128 numbers in a vector, and starts
again with one more epoch until it gets there. PyKEEN trains two models of that size, by recipes
that are known to work: ComplEx with inverse relations and a softmax over all entities, and TransE
with 16 self-adversarial negatives. Their settings were not tuned. Each is stopped once it has taken
eleven times as long as xp did in that run, and its result is stored. If neither has arrived by
then, the ratio is a lower bound.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from harness import HERE, ONE_THREAD, PEERS_PYTHON, Row, measure, record, stored
from knowledge_graph_peers import GOAL, RACE_SIZE
from knowledge_graph_speed import Graph, write_graph

PATIENCE = 11


def time_xp(folder):
    from xp_experiments.knowledge_graph.evaluation.target import RANK
    from xp_experiments.knowledge_graph.models.factorisations import ComplEx

    graph = Graph(folder, sample="validation")
    graph.fit(ComplEx(dimensions=RACE_SIZE, epochs=1, device="cpu"), 20_000)  # Numba compiles
    mrr, epochs = 0.0, 0
    while mrr < GOAL:
        started, epochs = time.process_time(), epochs + 1
        graph.fit(model := ComplEx(dimensions=RACE_SIZE, epochs=epochs, device="cpu"))
        seconds = time.process_time() - started
        mrr = float(np.mean(1 / graph.rank(model, graph.sample)[:, RANK]))
    return {"seconds": seconds, "epochs": epochs, "mrr": mrr}


def said(name, found):
    return f"{name} {found['mrr']:.3f} after {found['seconds']:.0f} s"


def main():
    with tempfile.TemporaryDirectory() as folder:
        write_graph(Path(folder))
        ours = measure(sys.executable, __file__, folder, env=ONE_THREAD).json
        command = [PEERS_PYTHON, HERE / "knowledge_graph_peers.py", "race", folder]
        env, limit = ONE_THREAD | {"PYSTOW_HOME": folder}, PATIENCE * ours["seconds"]
        peers = stored("pykeen-race", lambda: measure(*command, limit, env=env).json)
    arrived = [each["seconds"] for each in peers.values() if each["mrr"] >= GOAL]
    ratio = min(arrived or [each["seconds"] for each in peers.values()]) / ours["seconds"]
    theirs = "PyKEEN: " + ", ".join(said(*each) for each in peers.items())
    what = f"FB15k-237: training to an MRR of {GOAL:.2f}"
    record(
        "knowledge_graph_race",
        [Row(what, said("ComplEx", ours), theirs, ratio, "10x", ratio >= 10)],
    )


if __name__ == "__main__":
    print(json.dumps(time_xp(Path(sys.argv[1])))) if sys.argv[1:] else main()
