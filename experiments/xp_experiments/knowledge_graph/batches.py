"""Deals facts into steps and draws their negatives."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

import xp
from xp_experiments.knowledge_graph.graph import HEAD, TAIL, spans

if TYPE_CHECKING:
    from xp_experiments.knowledge_graph.embedding import Embedding

_LONGEST_RUN = 64  # facts of one relation, for which negatives are projected once
_FEWEST_STEPS = 16  # in an epoch
_PADDING = -1


@dataclass(frozen=True)
class Batch:
    """Facts in runs of equal length: arrays as drawn, and tensors once sent to a device.

    Where a model projects entities, the facts of a run have the same relation.
    """

    sides: slice  # of (tail, head): what is asked of each fact
    ends: Any  # (runs, length, 2): head and tail, so a side's number picks what is given
    relations: Any  # (runs, length)
    times: Any  # (runs, length)
    weights: Any  # (runs, length): 0 for padding
    negatives: Any  # (1 or runs, sets, negatives): consecutive facts share a set
    log_weights: Any  # as `negatives`: of how many entities each one stands for

    def to(self, device: torch.device) -> "Batch":
        arrays = [getattr(self, field.name) for field in fields(self)[1:]]
        return Batch(self.sides, *xp.devices.send(arrays, device))


class Batches:
    """Every process makes the same plan for an epoch, and takes its own partition of the facts.

    `facts` has the columns head, tail, relation and time. Negatives come from them alone.
    """

    def __init__(self, model: "Embedding", facts: xp.Array, weights: xp.Array | None) -> None:
        self.model, self.facts, self.weights = model, facts, weights
        self.process, self.processes = xp.devices.team()
        self.entities = model.sizes_["entity"]
        size = max(1, min(model.batch_size, len(facts) // _FEWEST_STEPS) // self.processes)
        self.length = sharing = min(model.sharing or size, size)
        if model.projects:
            usual = max(1, min(_LONGEST_RUN, size, len(facts) // model.sizes_["relation"]))
            sharing = min(sharing, usual)
            self.length = usual // sharing * sharing
        self.runs = size // self.length
        self.is_exhaustive = model.objective == "softmax" and model.negatives >= self.entities
        self.sets = (self.runs, self.length // sharing) if model.sharing else (1, 1)
        degrees = sum(np.bincount(facts[:, end], minlength=self.entities) for end in (0, 1))
        self.popular = round(model.popular * model.negatives)
        draws = (model.negatives - self.popular) / self.entities
        draws = draws + self.popular * degrees / (2 * len(facts))
        self.log_weights = (-np.log(np.maximum(draws, 1e-30)) + (1-model.correction)*np.log(model.negatives/self.entities)).astype(np.float32)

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
            parts = facts[..., :2], facts[..., 2], facts[..., 3], weights, *self._negatives(own)
            yield (step + 0.5) / len(plan), Batch(sides[step], *parts)

    def _plan(self, rng: np.random.Generator) -> xp.Array:
        """Positions of facts, as (steps, processes, runs, length)."""
        order = rng.permutation(len(self.facts))
        if self.model.projects:
            relations = self.facts[order, 2]
            counts = np.bincount(relations)
            room = -(-counts // self.length) * self.length
            starts = np.cumsum(room) - room
            runs = np.full(room.sum(), _PADDING)
            runs[spans(starts, starts + counts)[0]] = order[np.argsort(relations, kind="stable")]
            order = rng.permutation(runs.reshape(-1, self.length)).ravel()
        shape = (self.processes, self.runs, self.length)
        padded = np.pad(order, (0, -len(order) % int(np.prod(shape))), constant_values=_PADDING)
        return padded.reshape(-1, *shape)

    def _sides(self, rng: np.random.Generator, steps: int) -> list[slice]:
        tail, head = slice(TAIL, TAIL + 1), slice(HEAD, HEAD + 1)
        choices = {"both": [slice(0, 2)], "tail": [tail], "head": [head], "either": [tail, head]}
        among = choices[self.model.corrupt]
        return [among[choice] for choice in rng.integers(len(among), size=steps)]

    def _negatives(self, rng: np.random.Generator) -> tuple[xp.Array, xp.Array]:
        if self.is_exhaustive:
            everyone = np.arange(self.entities, dtype=np.int32).reshape(1, 1, -1)
            return everyone, np.zeros(everyone.shape, dtype=np.float32)
        drawn = rng.integers(self.entities, size=(*self.sets, self.model.negatives), dtype=np.int32)
        if self.popular:
            rows, ends = np.divmod(rng.integers(2 * len(self.facts), size=(*self.sets, self.popular)), 2)
            drawn[..., : self.popular] = self.facts[rows, ends]
        return drawn, self.log_weights[drawn]
