"""Takes the steps of TransE and TTransE under the hinge loss with Numba's kernels.

With few negatives, a step is so little arithmetic that torch's passes over memory dominate.
"""

from functools import cached_property
from typing import Any

import numpy as np

import xp
from xp_experiments.knowledge_graph.batches import Batch
from xp_experiments.knowledge_graph.training import GraphTrainer


class FusedTrainer(GraphTrainer):
    network: Any

    @cached_property
    def tables(self) -> dict[str, tuple[xp.Array, xp.Array, bool, xp.Array]]:
        """Each table's vectors, sums of squares, whether it is normalised, and scratch slots."""
        pairs = zip(self.module.named_children(), self.optimizer.sums, strict=True)
        return {
            name: (
                table.get_parameter("weight").detach().numpy(),
                sums.numpy(),
                self.network.is_normalised(name),
                np.full(len(sums), -1, dtype=np.int32),
            )
            for (name, table), sums in pairs
        }

    def step(self, batch: Batch) -> float:
        from xp_experiments.knowledge_graph import kernels

        model, sides = self.network, np.arange(2, dtype=np.int32)[batch.sides]
        relations = batch.relations.reshape(-1, 1)
        wanted = {
            "entities": np.concatenate([batch.ends.ravel(), batch.negatives.ravel()]),
            "relations": (2 * relations + sides if model.has_inverses else relations).ravel(),
            "times": batch.times.ravel(),
        }
        read = {name: kernels.gather(*table, wanted[name]) for name, table in self.tables.items()}
        facts, entities = len(relations), read["entities"]
        times = read.get("times", read["relations"])
        loss = kernels.hinge_slopes(
            (entities.vectors, read["relations"].vectors, times.vectors),
            (entities.slopes, read["relations"].slopes, times.slopes),
            entities.slots[: 2 * facts].reshape(facts, 2),
            read["relations"].slots.reshape(facts, -1),
            times.slots[: facts * model.needs_dates],
            entities.slots[2 * facts :].reshape(-1, batch.negatives.shape[2]),
            sides,
            batch.weights.ravel(),
            model.margin,
            model.distance == "l1",
        )
        rate = self.optimizer.param_groups[0]["lr"]
        for name, (vectors, sums, is_normalised, _) in self.tables.items():
            kernels.descend(vectors, sums, is_normalised, read[name], rate, self.optimizer.adaptive)
        return float(loss)
