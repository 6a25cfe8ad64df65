"""An epoch of sampled steps, inside the platform's trainer."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed

import xp
from xp_experiments.knowledge_graph.data import graph
from xp_experiments.knowledge_graph.evaluation import ranking
from xp_experiments.knowledge_graph.scoring.batch import Batch
from xp_experiments.knowledge_graph.scoring.model import ScoringModel
from xp_experiments.knowledge_graph.training.sampling import BatchSampler

_MOST_STOPPING_FACTS = 2000


class GraphTrainer(xp.Trainer):
    network: ScoringModel
    optimizer: Any
    training_loss_tells = False  # the least regularised model has the lowest

    def split(self) -> tuple[xp.Array, xp.Array]:
        rows = self.examples.X["rows"]
        # A validation fact that a refit trains on is two rows, of which one is enough.
        facts = np.flatnonzero(rows["side"] == graph.TAIL)
        if self.network.patience is None:
            return facts, facts[:0]
        count = min(int(self.network.holdout * len(facts)), _MOST_STOPPING_FACTS)
        stopping = np.random.default_rng(self.network.random_state or 0).choice(facts, count, False)
        return np.setdiff1d(facts, stopping, assume_unique=True), stopping

    @cached_property
    def batches(self) -> BatchSampler:
        rows, weights = self.examples.X["rows"], self.examples.weights
        columns = (
            rows["entity"],
            self.examples.y,
            rows["relation"],
            *self.network.time_codes(rows).T,
        )
        facts = np.empty((len(self.training), len(columns)), dtype=np.int32)
        for position, column in enumerate(columns):
            facts[:, position] = np.asarray(column)[self.training]
        return BatchSampler(self.network, facts, xp.take(weights, self.training))

    def train_epoch(self, epoch: int, rng: np.random.Generator) -> float:
        total: Any = 0.0
        for done, batch in self.batches.epoch(rng):
            self.set_rate((epoch + done) / (self.epochs or 1))
            total += self.step(batch)
        self.network.average_unknown()
        total = torch.tensor(float(total))
        if xp.devices.world_size() > 1:
            distributed.all_reduce(total)
        return float(total) / len(self.training)

    def step(self, batch: Batch) -> Tensor | float:
        """Learn from a batch, giving the sum of its losses."""
        batch = batch.to(self.device)
        loss: Tensor = (self.network.losses(batch) * batch.weights.flatten()).sum()
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def inner_loss(self) -> float:
        """The negated filtered MRR of the facts that are held out of training."""
        facts = graph.facts_of(self.examples.X["rows"], self.examples.y)
        queries = graph.both_ways(facts.iloc[self.stopping])
        index, total = ranking.AnswerIndex(facts, queries), 0.0
        for batch in ranking.batches(queries, self.batches.entities):
            asked = queries.iloc[batch]
            scores = self.network.score_all(asked, self.device)
            ranks, _ = ranking.ranks(scores, asked["answer"].to_numpy(), index.of(batch))
            total += (1 / ranks).sum()
        # Machines may round differently, and all must stop together.
        return float(xp.devices.broadcast(-total / len(queries)))
