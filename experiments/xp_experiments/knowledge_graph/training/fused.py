"""Takes a translation model's steps under the hinge loss with Numba's kernels.

With few negatives, a step is so little arithmetic that torch's passes over memory dominate.
"""

from typing import Any

import numpy as np

from xp_experiments.knowledge_graph.kernels import steps
from xp_experiments.knowledge_graph.scoring.batch import Batch
from xp_experiments.knowledge_graph.training.trainer import GraphTrainer


class FusedTrainer(GraphTrainer):
    network: Any
    module: Any

    def step(self, batch: Batch) -> float:
        model, sides = self.network, np.arange(2, dtype=np.int32)[batch.sides]
        relations, facts = batch.relations.reshape(-1, 1), batch.relations.size
        runs, negatives = len(batch.ends), batch.negatives.reshape(len(batch.negatives), -1)
        entities = np.concatenate([batch.ends.ravel(), negatives.ravel()])
        wanted = {
            "entities": entities,
            "entity_projections": entities,
            "relations": (2 * relations + sides if model.has_inverses else relations).ravel(),
            "times": batch.times.ravel(),
            "normals": batch.relations[:, 0].copy(),
            "relation_projections": batch.relations[:, 0].copy(),
        }
        tables = {name: self.optimizer.arrays[table.weight] for name, table in self.module.items()}
        read = {n: steps.gather(tables[n], model.is_normalised(n), wanted[n]) for n in tables}
        placed = read["entities"]
        if model.projects:
            of_run = np.arange(runs, dtype=np.int32)
            run = np.append(of_run.repeat(2 * facts // runs), of_run.repeat(negatives.shape[1]))
            if normals := read.get("normals"):
                projection = normals, normals.slots[run], normals, normals.slots[run], -1.0, False
            else:
                own, along = read["entity_projections"], read["relation_projections"]
                is_scaled = model.is_normalised("entities")
                projection = own, own.slots, along, along.slots[run], 1.0, is_scaled
            placed = steps.project(read["entities"], *projection)
        times, count = read.get("times", read["relations"]), batch.negatives.shape[2]
        settings = sides, batch.weights.ravel(), model.margin, model.distance == "l1"
        loss = steps.hinge_gradients(
            placed, read["relations"], times, model.needs_dates, count, *settings
        )
        if model.projects:
            steps.unproject(placed, read["entities"], *projection)
        for name, table in tables.items():
            rate = self.optimizer.param_groups[0]["lr"] * self.module[name].lr_scale
            steps.descend(table, model.is_normalised(name), read[name], rate)
        return float(loss)
