"""What the training facts say about a query: its entity's facts, its partners', and activity."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

import xp
from xp_experiments.knowledge_graph.data import graph
from xp_experiments.knowledge_graph.data.gaps import GAP_BINS, gap_bins, gaps_between, usual_step
from xp_experiments.knowledge_graph.scoring.model import known

_SAME_DAY, _NEAR = 0.5, 3.5  # in time steps
_MOST_ONWARD = 256  # facts followed from one partner
COUNTS = 9
COMMON_DIRECTIONS = 512  # each pair of these has weights of its own


class VoteFeatures(NamedTuple):
    """For a batch of queries. A cell is `query * entities + candidate`."""

    directions: xp.Array  # of each query
    counts: xp.Array  # (COUNTS, cells): see `_activity` and `_paths`; as logarithms
    voted: xp.Array  # the cells that have votes, or a path at that time
    settled: xp.Array  # the cells of other true answers
    # One entry for each vote:
    ballots: xp.Array  # its place in `voted`
    pairs: xp.Array  # the query's direction and its own
    gaps: xp.Array  # whether those are equal, inverse or neither, and its bin of time
    same_day: xp.Array  # the places of the votes at the query's time


class History:
    """Facts in both directions, by entity and then by time.

    With `until`, it holds only the facts up to that time, numbered as if it held them all.
    """

    places: xp.Array | None = None  # of each relation, the commonest first, if there are many
    vote_ends: xp.Array | None = None

    def __init__(self, facts: pd.DataFrame, most_votes: int, until: float | None = None) -> None:
        self.entities = int(facts[list(graph.SIDES)].max(axis=None)) + 1
        self.relations, self.most_votes = int(facts["relation"].max()) + 1, most_votes
        self.directions, self.step = 2 * self.relations + 2, usual_step(facts)
        if self.directions > COMMON_DIRECTIONS:
            counts = np.bincount(facts["relation"], minlength=self.relations + 1)
            self.places = np.argsort(np.argsort(-counts, kind="stable"))
        facts = facts if until is None else facts[facts["time"] <= until]
        self.times = np.unique(facts["time"]) if "time" in facts else np.zeros(1)
        both = graph.both_ways(facts)
        entities, directions, times = self._coded(both)
        moments, answers = self.times.searchsorted(times), both["answer"].to_numpy()
        keys = entities * len(self.times) + moments
        order = np.argsort(keys, kind="stable")
        self.keys, self.answers = keys[order], answers[order]
        self.vote_directions, self.vote_times = directions[order], times[order]
        if "end" in both:
            self.vote_ends = both["end"].to_numpy()[order]
        self.by_direction = self._counted(directions, answers, self.directions)
        self.by_time = self._counted(moments, answers, len(self.times))
        self.overall = self.by_direction.sum(axis=0)
        self.events = np.unique(directions * len(self.times) + moments)
        event = self.events.searchsorted(directions * len(self.times) + moments)
        self.by_event = self._counted(event, answers, len(self.events) + 1)
        self.partners = _as_shares(self._counted(entities, answers, self.entities))

    def features(self, queries: pd.DataFrame) -> VoteFeatures:
        """A query that comes with its answer is a training fact, and is hidden from itself."""
        entities, directions, times = self._coded(queries)
        votes, asker = xp.concatenate_ranges(*self._window(entities, times))
        theirs, ours = self.vote_directions[votes], directions[asker]
        starts = ends = self.vote_times[votes]
        first = last = times[asker]
        if self.vote_ends is not None:
            ends, last = self.vote_ends[votes], queries["end"].to_numpy()[asker]
        gaps = gaps_between(starts, ends, first, last) / self.step
        cells = asker * self.entities + self.answers[votes]
        counts = np.zeros((COUNTS, len(queries), self.entities), dtype=np.float32)
        self._activity(directions, times, counts[:5])
        settled = cells[:0]
        if "answer" in queries:
            answers = queries["answer"].to_numpy()
            counts[:5, np.arange(len(queries)), answers] -= 1
            is_true = (theirs == ours) & (gaps == 0)
            is_answer = self.answers[votes] == answers[asker]
            # Evaluation filters out the other true answers, so training need not push them down.
            settled, others = cells[is_true & ~is_answer], ~(is_true & is_answer)
            theirs, ours, gaps, cells = (each[others] for each in (theirs, ours, gaps, cells))
        reached = self._paths(cells, gaps, times, counts[5:])
        bins = gap_bins(gaps)
        ballots, voted = pd.factorize(np.append(cells, reached))
        return VoteFeatures(
            directions,
            np.log1p(counts, out=counts).reshape(COUNTS, -1),
            voted,
            settled,
            ballots[: len(cells)],
            ours * self.directions + theirs,
            np.minimum(ours ^ theirs, 2) * GAP_BINS + bins,
            np.flatnonzero(bins == GAP_BINS // 2),
        )

    def _coded(self, queries: pd.DataFrame) -> tuple[xp.Array, xp.Array, xp.Array]:
        relations = known(queries["relation"], self.relations)
        places = relations if self.places is None else self.places[relations]
        directions = 2 * places + queries["side"].to_numpy()
        times = queries["time"].to_numpy() if "time" in queries else np.zeros(len(queries))
        return known(queries["entity"], self.entities), directions, times

    def _counted(
        self, rows: xp.Array, columns: xp.Array, height: int, width: int = 0
    ) -> sparse.csr_array:
        ones = np.ones(len(rows), dtype=np.float32)
        return sparse.csr_array((ones, (rows, columns)), shape=(height, width or self.entities))

    def _window(self, entities: xp.Array, times: xp.Array) -> tuple[xp.Array, xp.Array]:
        """Where each entity's facts start and stop, cut down to those around the time."""
        first = entities * len(self.times)
        start, now, stop = (
            self.keys.searchsorted(first + moment)
            for moment in (0, self.times.searchsorted(times), len(self.times))
        )
        start = np.maximum(start, np.minimum(now - self.most_votes // 2, stop - self.most_votes))
        return start, np.minimum(stop, start + self.most_votes)

    def _around(self, times: xp.Array, steps: float) -> list[xp.Array]:
        """The first of the training times within so many steps, and the one after the last."""
        return [self.times.searchsorted(times + way * steps * self.step) for way in (-1, 1)]

    def _activity(self, directions: xp.Array, times: xp.Array, out: xp.Array) -> None:
        """How often each entity occurs: overall, in that direction, in it at that very time, on
        that day, and near it."""
        out[0] = self.overall
        self.by_direction[directions].toarray(out=out[1])
        moments = self.times.searchsorted(times).clip(max=len(self.times) - 1)
        keys = directions * len(self.times) + moments
        events = self.events.searchsorted(keys).clip(max=len(self.events) - 1)
        is_known = (self.events[events] == keys) & (self.times[moments] == times)
        self.by_event[np.where(is_known, events, len(self.events))].toarray(out=out[2])
        for table, steps in zip(out[3:], (_SAME_DAY, _NEAR), strict=True):
            moments, asker = xp.concatenate_ranges(*self._around(times, steps))
            near = self._counted(asker, moments, len(times), len(self.times))
            (near @ self.by_time).toarray(out=table)

    def _paths(self, cells: xp.Array, gaps: xp.Array, times: xp.Array, out: xp.Array) -> xp.Array:
        """How strongly each entity is a partner's partner: ever, with both facts on that day, both
        near it, and only the second on that day. It gives the cells of the paths on that day."""

        def partners(steps: float) -> sparse.csr_array:
            return self._counted(*np.divmod(cells[abs(gaps) < steps], self.entities), len(times))

        usual, reached = _as_shares(partners(np.inf)), []
        (usual * np.float32(self.entities) @ self.partners).toarray(out=out[0])
        if len(self.times) == 1:
            return cells[:0]
        firsts = partners(_SAME_DAY).sqrt(), partners(_NEAR).sqrt(), 10 * usual
        for table, first, steps in zip(out[1:], firsts, (_SAME_DAY, _NEAR, _SAME_DAY), strict=True):
            links = first.tocoo()
            firsts_of = links.col.astype(np.int64) * len(self.times)
            edges = self._around(times, steps)
            starts, stops = (self.keys.searchsorted(firsts_of + edge[links.row]) for edge in edges)
            facts, link = xp.concatenate_ranges(starts, np.minimum(stops, starts + _MOST_ONWARD))
            reached.append(links.row[link].astype(np.int64) * self.entities + self.answers[facts])
            weights = 3 * links.data / np.sqrt(stops - starts + 1, dtype=np.float32)
            np.add.at(table.reshape(-1), reached[-1], weights[link])
        return np.concatenate([reached[0], reached[2]])


def _as_shares(counts: sparse.csr_array) -> sparse.csr_array:
    """Rows that sum to one, in which repeats count by their square root."""
    roots = counts.sqrt()
    roots.data /= np.repeat(roots.sum(axis=1), np.diff(roots.indptr))
    return roots
