"""What the training facts say about a query: its entity's other facts, and who is active."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

import xp
from xp_experiments.knowledge_graph import graph
from xp_experiments.knowledge_graph.embedding import known

_GAP_EDGES = np.array([0.5, 1.5, 2.5, 4.5, 7.5, 14.5, 30.5, 60.5, 120.5, 240.5])  # in time steps
GAP_BINS = 2 * len(_GAP_EDGES) + 1  # before, at the same time, and after
_ACTIVE_WITHIN = (0.5, 3.5)  # time steps
COUNTS = 2 + len(_ACTIVE_WITHIN)


class Evidence(NamedTuple):
    """For a batch of queries. A cell is `query * entities + candidate`."""

    directions: xp.Array  # of each query
    counts: xp.Array  # (COUNTS, cells): how often each candidate occurs, as logarithms
    voted: xp.Array  # the cells that have votes
    settled: xp.Array  # the cells of other true answers
    # One entry for each vote:
    ballots: xp.Array  # its place in `voted`
    pairs: xp.Array  # the query's direction and its own
    gaps: xp.Array  # whether those are equal, inverse or neither, and its bin of time
    same_day: xp.Array  # the places of the votes at the query's time


class History:
    """Facts in both directions, by entity and then by time."""

    def __init__(self, facts: pd.DataFrame, most_votes: int) -> None:
        self.entities = int(facts[list(graph.SIDES)].max(axis=None)) + 1
        self.relations, self.most_votes = int(facts["relation"].max()) + 1, most_votes
        self.directions = 2 * self.relations + 2
        self.times = np.unique(facts["time"]) if "time" in facts else np.zeros(1)
        self.step = float(np.median(np.diff(self.times))) if len(self.times) > 1 else 1.0
        both = graph.both_ways(facts)
        entities, directions, times = self._coded(both)
        moments, answers = self.times.searchsorted(times), both["answer"].to_numpy()
        keys = entities * len(self.times) + moments
        order = np.argsort(keys, kind="stable")
        self.keys, self.answers = keys[order], answers[order]
        self.vote_directions, self.vote_times = directions[order], times[order]
        self.by_direction = self._counted(directions, answers, self.directions)
        self.by_time = self._counted(moments, answers, len(self.times))
        self.overall = self.by_direction.sum(axis=0)

    def evidence(self, queries: pd.DataFrame) -> Evidence:
        """A query that comes with its answer is a training fact, and is hidden from itself."""
        entities, directions, times = self._coded(queries)
        votes, asker = graph.spans(*self._window(entities, times))
        theirs, ours = self.vote_directions[votes], directions[asker]
        gaps = (self.vote_times[votes] - times[asker]) / self.step
        cells = asker * self.entities + self.answers[votes]
        counts = self._counts(directions, times)
        settled = cells[:0]
        if "answer" in queries:
            own = np.arange(len(queries)) * self.entities + queries["answer"].to_numpy()
            counts[:, own] -= 1
            # Evaluation filters out the other true answers, so training need not push them down.
            is_true = (theirs == ours) & (gaps == 0)
            settled = cells[is_true & (cells != own[asker])]
            theirs, ours, gaps, cells = (each[~is_true] for each in (theirs, ours, gaps, cells))
        bins = np.concatenate([-_GAP_EDGES[::-1], _GAP_EDGES]).searchsorted(gaps)
        ballots, voted = pd.factorize(cells)
        return Evidence(
            directions,
            np.log1p(counts, out=counts),
            voted,
            settled,
            ballots,
            ours * self.directions + theirs,
            np.minimum(ours ^ theirs, 2) * GAP_BINS + bins,
            np.flatnonzero(bins == GAP_BINS // 2),
        )

    def _coded(self, queries: pd.DataFrame) -> tuple[xp.Array, xp.Array, xp.Array]:
        directions = 2 * known(queries["relation"], self.relations) + queries["side"].to_numpy()
        times = queries["time"].to_numpy() if "time" in queries else np.zeros(len(queries))
        return known(queries["entity"], self.entities), directions, times

    def _counted(self, rows: xp.Array, answers: xp.Array, height: int) -> sparse.csr_array:
        ones = np.ones(len(rows), dtype=np.float32)
        return sparse.csr_array((ones, (rows, answers)), shape=(height, self.entities))

    def _window(self, entities: xp.Array, times: xp.Array) -> tuple[xp.Array, xp.Array]:
        """Where each entity's facts start and stop, cut down to those around the time."""
        first = entities * len(self.times)
        start, now, stop = (
            self.keys.searchsorted(first + moment)
            for moment in (0, self.times.searchsorted(times), len(self.times))
        )
        start = np.maximum(start, np.minimum(now - self.most_votes // 2, stop - self.most_votes))
        return start, np.minimum(stop, start + self.most_votes)

    def _counts(self, directions: xp.Array, times: xp.Array) -> xp.Array:
        counts = np.zeros((COUNTS, len(times), self.entities), dtype=np.float32)
        counts[0] = self.overall
        self.by_direction[directions].toarray(out=counts[1])
        for table, steps in zip(counts[2:], _ACTIVE_WITHIN, strict=True):
            edges = (self.times.searchsorted(times + way * steps * self.step) for way in (-1, 1))
            moments, asker = graph.spans(*edges)
            entries = np.ones(len(asker), dtype=np.float32), (asker, moments)
            near = sparse.csr_array(entries, shape=(len(times), len(self.times)))
            (near @ self.by_time).toarray(out=table)
        return counts.reshape(COUNTS, -1)
