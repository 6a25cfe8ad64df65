"""Divides facts into steps and draws their negatives."""

from collections.abc import Iterator

import numpy as np

import xp
from xp_experiments.knowledge_graph.data.graph import HEAD, TAIL
from xp_experiments.knowledge_graph.scoring.batch import BOTH_SIDES, Batch
from xp_experiments.knowledge_graph.scoring.model import ScoringModel

_LONGEST_RUN = 64  # facts of one relation, for which negatives are projected once
_FEWEST_STEPS = 16  # in an epoch
_PADDING = -1


class BatchSampler:
    """Every process makes the same plan for an epoch, and takes its own partition of the facts.

    `facts` has the columns head, tail, relation, time and perhaps end. Negatives come from them
    alone. A fact with an end is shown at a random time of its span.
    """

    def __init__(self, model: ScoringModel, facts: xp.Array, weights: xp.Array | None) -> None:
        self.model, self.facts, self.weights = model, facts, weights
        self.process, self.processes = xp.devices.rank(), xp.devices.world_size()
        self.entities = model.sizes_["entity"]
        size = max(1, min(model.batch_size, len(facts) // _FEWEST_STEPS) // self.processes)
        self.length = sharing = min(model.sharing or size, size)
        if model.projects:
            usual = max(1, min(_LONGEST_RUN, size, len(facts) // model.sizes_["relation"]))
            sharing = min(sharing, usual)
            self.length = usual // sharing * sharing
        self.runs = size // self.length
        is_by_run = model.sharing or model.projects
        self.sets = (self.runs, self.length // sharing) if is_by_run else (1, 1)
        self.is_exhaustive = model.objective == "softmax" and model.negatives >= self.entities
        self.popular = round(model.popular * model.negatives)
        if self.popular:
            keys = self._pools(facts[:, 2:3]) + facts[:, :2]
            self.uses = np.sort(keys, axis=None)  # one for each end of each fact

    def epoch(self, rng: np.random.Generator) -> Iterator[tuple[float, Batch]]:
        """Each of this process's batches, after the share of the epoch that it stands at."""
        plan = self._plan(rng)[:, self.process]
        sides = self._sides(rng, len(plan))
        own = rng.spawn(self.processes)[self.process]
        for step, rows in enumerate(plan):
            facts = self.facts.take(rows, axis=0)
            weights = (rows != _PADDING).astype(np.float32)
            if self.weights is not None:
                weights *= self.weights[rows]
            negatives = self._negatives(facts[: self.sets[0], :1, 2:3], own)
            times = facts[..., 3]
            if facts.shape[2] > 4:
                times = own.integers(times, facts[..., 4], endpoint=True, dtype=np.int32)
            parts = facts[..., :2], facts[..., 2], times, weights
            yield (step + 0.5) / len(plan), Batch(sides[step], *parts, *negatives)

    def _plan(self, rng: np.random.Generator) -> xp.Array:
        """Positions of facts, as (steps, processes, runs, length)."""
        order = rng.permutation(len(self.facts))
        if self.model.projects:
            relations = self.facts[order, 2]
            counts = np.bincount(relations)
            room = -(-counts // self.length) * self.length
            starts = np.cumsum(room) - room
            runs = np.full(room.sum(), _PADDING)
            runs[xp.concatenate_ranges(starts, starts + counts)[0]] = order[
                np.argsort(relations, kind="stable")
            ]
            order = rng.permutation(runs.reshape(-1, self.length)).ravel()
        shape = (self.processes, self.runs, self.length)
        padded = np.pad(order, (0, -len(order) % int(np.prod(shape))), constant_values=_PADDING)
        return padded.reshape(-1, *shape)

    def _sides(self, rng: np.random.Generator, steps: int) -> list[slice]:
        tail, head = slice(TAIL, TAIL + 1), slice(HEAD, HEAD + 1)
        choices = {"both": [BOTH_SIDES], "tail": [tail], "head": [head], "either": [tail, head]}
        among = choices[self.model.corrupt]
        return [among[choice] for choice in rng.integers(len(among), size=steps)]

    def _pools(self, relations: xp.Array) -> xp.Array:
        """Where runs have one relation, popular entities are those of that relation."""
        return relations.astype(np.int64) * (self.entities if self.model.projects else 0)

    def _negatives(self, relations: xp.Array, rng: np.random.Generator) -> tuple[xp.Array, ...]:
        if self.is_exhaustive:
            everyone = np.arange(self.entities, dtype=np.int32).reshape(1, 1, -1)
            return everyone, np.zeros(everyone.shape, dtype=np.float32)
        drawn = rng.integers(self.entities, size=(*self.sets, self.model.negatives), dtype=np.int32)
        expected = np.full(drawn.shape, (drawn.shape[2] - self.popular) / self.entities, np.float32)
        if self.popular:
            pools = self._pools(relations)
            starts, stops = (self.uses.searchsorted(pools + end) for end in (0, self.entities))
            picks = rng.integers(starts, stops, size=(*self.sets, self.popular))
            drawn[..., : self.popular] = self.uses[picks] - pools
            firsts, lasts = (self.uses.searchsorted(pools + drawn + end) for end in (0, 1))
            expected += self.popular * (lasts - firsts) / (stops - starts)
        return drawn, -np.log(expected)
