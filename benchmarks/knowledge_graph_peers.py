"""The peers' side of knowledge_graph_speed.py. It runs in their environment, without xp.

Usage: knowledge_graph_peers.py pykeen|torchkge|metrics FOLDER MODEL..., or race FOLDER SECONDS
"""

import json
import resource
import sys
import time
import timeit
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

SIZE, BATCH, RATE = 100, 1024, 0.03
GOAL, RACE_SIZE = 0.30, 128
QUERY_BATCHES = (2, 8, 32)


def seconds(work, *arguments):
    return min(timeit.repeat(lambda: work(*arguments), timer=time.process_time, repeat=3, number=1))


def megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


class TorchKGE:
    def __init__(self, graph):
        import torchkge

        self.library, self.graph, self.imported = torchkge, graph, megabytes()
        self.tails, self.heads = defaultdict(set), defaultdict(set)
        for split in ("train", "valid", "test"):
            for head, relation, tail in graph[split].tolist():
                self.tails[head, relation].add(tail)
                self.heads[tail, relation].add(head)

    def of(self, facts):
        return self.library.KnowledgeGraph(
            kg=dict(zip(("heads", "relations", "tails"), facts.T.contiguous(), strict=True)),
            ent2ix={n: n for n in range(self.graph["entities"])},
            rel2ix={n: n for n in range(self.graph["relations"])},
            dict_of_heads=self.heads,
            dict_of_tails=self.tails,
            dict_of_rels=defaultdict(set),
        )

    def build(self, name):
        models, counts = self.library.models, (self.graph["entities"], self.graph["relations"])
        counts = [int(count) for count in counts]
        self.model = {
            "TransE L2": lambda: models.TransEModel(SIZE, *counts, "L2"),
            "TransE L1": lambda: models.TransEModel(SIZE, *counts, "L1"),
            "TransH": lambda: models.TransHModel(SIZE, *counts),
            "TransR": lambda: models.TransRModel(SIZE, SIZE, *counts),
            "TransD": lambda: models.TransDModel(SIZE, SIZE, *counts),
            "ComplEx": lambda: models.ComplExModel(SIZE, *counts),
        }[name]()
        trained = [each for each in self.model.parameters() if each.requires_grad]
        self.optimizer = torch.optim.Adagrad(trained, RATE)

    def train(self, facts, negatives):
        sampler = self.library.sampling.UniformNegativeSampler(self.of(facts[:1]), n_neg=negatives)
        loss = self.library.utils.MarginLoss(1.0)
        for batch in facts.split(BATCH):
            heads, relations, tails = batch.T.contiguous()
            self.optimizer.zero_grad()
            corrupted = sampler.corrupt_batch(heads, tails, relations)
            loss(*self.model(heads, tails, relations, *corrupted)).backward()
            self.optimizer.step()

    @torch.no_grad()
    def rank(self, facts, size):
        self.library.LinkPredictionEvaluator(self.model, self.of(facts)).evaluate(size, False)


class PyKEEN:
    def __init__(self, graph):
        sys.modules["torchvision"] = None  # optional to PyKEEN, and another peer's to install
        import pykeen.evaluation
        import pykeen.models
        import pykeen.training

        self.library, self.graph, self.imported = pykeen, graph, megabytes()

    def of(self, facts, **options):
        counts = int(self.graph["entities"]), int(self.graph["relations"])
        return self.library.triples.CoreTriplesFactory(facts, *counts, **options)

    def build(self, name, **more):
        kind, _, norm = name.partition(" L")
        more |= {"relation_dim": SIZE} if kind in ("TransR", "TransD") else {}
        more |= {"scoring_fct_norm": int(norm or 2)} if kind in ("TransE", "TransR") else {}
        self.model = getattr(self.library.models, kind)(
            triples_factory=self.of(self.graph["train"]),
            embedding_dim=SIZE,
            loss="marginranking",
            random_seed=0,
            **more,
        )

    def train(self, facts, negatives):
        self.library.training.SLCWATrainingLoop(
            model=self.model,
            triples_factory=self.of(facts),
            optimizer=torch.optim.Adagrad(self.model.parameters(), RATE),
            negative_sampler_kwargs={"num_negs_per_pos": negatives},
            automatic_memory_optimization=False,
        ).train(self.of(facts), num_epochs=1, batch_size=BATCH, use_tqdm=False, pin_memory=False)

    def rank(self, facts, size):
        known = [self.graph[split] for split in ("train", "valid", "test")]
        return self.library.evaluation.RankBasedEvaluator().evaluate(
            self.model, facts, batch_size=size, use_tqdm=False, additional_filter_triples=known
        )


def time_model(peer, graph, name):
    """Seconds for an epoch and for 1,000 facts' ranks, each without the fixed cost of a call."""
    peer.build(name)
    train, test, found = graph["train"], graph["sample"], {}
    peer.train(train[:BATCH], 1)
    for negatives in (1, 10) if name.startswith("TransE") else (1,):
        steps = {"TransR": 8}.get(name, 60 // negatives**0.5)
        short, long = (
            seconds(peer.train, train[: BATCH * int(count)], negatives) for count in (1, steps + 1)
        )
        found[f"train {negatives}"] = (long - short) / steps * len(train) / BATCH
    peer.rank(test[:2], 2)
    fixed = seconds(peer.rank, test[:2], 2)
    by_size = {}
    for size in QUERY_BATCHES:  # stop once a larger batch is no faster
        by_size[size] = (seconds(peer.rank, test[:66], size) - fixed) / 64 * len(test)
        if by_size[size] > min(by_size.values()):
            break
        found |= {"rank": by_size[size], "query batch": size, "megabytes": megabytes()}
    return found | {"working": found["megabytes"] - peer.imported}


def metrics(graph, folder):
    """PyKEEN's figures for the vectors that xp trained."""
    peer, vectors = PyKEEN(graph), np.load(folder / "vectors.npz")
    peer.build("TransE L2", entity_constrainer=None)
    tables = peer.model.entity_representations[0], peer.model.relation_representations[0]
    for table, name in zip(tables, ("entities", "relations"), strict=True):
        next(table.parameters()).data.copy_(torch.from_numpy(vectors[name]))
    results = peer.rank(graph["sample"], 8)
    names = {"mrr": "mrr", "mean_rank": "mr"} | {f"hits_at_{k}": f"hits@{k}" for k in (1, 3, 10)}
    return {ours: results.get_metric(f"both.realistic.{theirs}") for ours, theirs in names.items()}


def race(graph, name, most_seconds):
    """Epochs until the goal or the time is reached, with a ranking after each quarter of it."""
    peer, seconds, ranked_at, mrr, epochs = PyKEEN(graph), 0.0, 0.0, 0.0, 0
    models, training = peer.library.models, peer.library.training
    facts = peer.of(graph["train"], create_inverse_triples=name == "ComplEx")
    shared = {"triples_factory": facts, "automatic_memory_optimization": False}
    start = dict.fromkeys(["entity_initializer", "relation_initializer"], "xavier_normal")
    start |= {"triples_factory": facts, "regularizer": None, "random_seed": 0}
    if name == "ComplEx":
        peer.model = models.ComplEx(embedding_dim=RACE_SIZE // 2, loss="crossentropy", **start)
        optimizer = torch.optim.Adagrad(peer.model.parameters(), 0.1)
        loop = training.LCWATrainingLoop(model=peer.model, optimizer=optimizer, **shared)
    else:
        loss = {"loss": "nssa", "loss_kwargs": {"margin": 9}, "entity_constrainer": None}
        peer.model = models.TransE(embedding_dim=RACE_SIZE, **loss, **start)
        optimizer = torch.optim.Adam(peer.model.parameters(), 0.002)
        shared["negative_sampler_kwargs"] = {"num_negs_per_pos": 16}
        loop = training.SLCWATrainingLoop(model=peer.model, optimizer=optimizer, **shared)

    class Deadline(training.TrainingCallback):
        def on_batch(self, *_, **__):
            if seconds + time.process_time() - started > most_seconds:
                raise TimeoutError

    while mrr < GOAL and seconds < most_seconds:
        started, epochs = time.process_time(), epochs + 1
        options = {"batch_size": BATCH, "use_tqdm": False, "callbacks": Deadline()}
        with suppress(TimeoutError):
            loop.train(facts, epochs, continue_training=epochs > 1, pin_memory=False, **options)
        seconds += time.process_time() - started
        if seconds >= min(most_seconds, ranked_at + most_seconds / 4):
            ranked_at = seconds
            mrr = peer.rank(graph["validation"], 8).get_metric("both.realistic.mrr")
            print(name, epochs, seconds, mrr, file=sys.stderr)
    return {"seconds": seconds, "epochs": epochs, "mrr": mrr}


def main(job, folder, *names):
    torch.set_num_threads(1)
    graph = {name: torch.tensor(each) for name, each in np.load(Path(folder, "graph.npz")).items()}
    if job == "metrics":
        return metrics(graph, Path(folder))
    if job == "race":
        return {name: race(graph, name, float(names[0])) for name in ("TransE", "ComplEx")}
    peer = {"pykeen": PyKEEN, "torchkge": TorchKGE}[job](graph)
    return {name: time_model(peer, graph, name) for name in names}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
