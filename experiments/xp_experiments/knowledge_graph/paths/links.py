"""A graph's facts as links out of each entity, and the cells that queries reach along them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

import xp
from xp_experiments.knowledge_graph.data.gaps import GAP_BINS, gap_bins, gaps_between
from xp_experiments.knowledge_graph.data.graph import HEAD, TAIL
from xp_experiments.knowledge_graph.kernels import messages

COUNT_BINS = 12  # for 1, 2, 3 to 4, 5 to 8, and so on
KINDS = COUNT_BINS + GAP_BINS
WINDOWS = (0.5, 3.5, 30.5)  # time steps around a query, in which an entity's links are counted
_FEWEST_LINKS = 32  # that a sender may follow, however many others send


@dataclass(frozen=True)
class Queries:
    """Direction `2 * relation + side` leads from a query's entity to its answer."""

    entities: xp.Array
    directions: xp.Array
    spans: xp.Array  # (queries, 2): the start and the end


@dataclass(frozen=True)
class Cells:
    """The entities that a batch of queries has reached, as `kernels.messages` lays them out."""

    entities: xp.Array
    offsets: xp.Array

    @cached_property
    def askers(self) -> xp.Array:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


@dataclass(frozen=True)
class Hop:
    """The links that some cells follow, and the cells that there are afterwards."""

    links: xp.Array
    askers: xp.Array  # the query of each link
    senders: xp.Array  # its place among the cells that send
    receivers: xp.Array  # its place in `cells`
    cells: Cells
    earlier: xp.Array  # the places of the cells that were reached before


class Links:
    """Facts in both directions, by entity. An entity's undated links come first, with those that
    have the fewest siblings last, and then its dated links in order of time.

    Entities with about as many links in each direction have the same role.
    """

    def __init__(self, facts: pd.DataFrame, entities: int, directions: int, step: float) -> None:
        self.entities, self.directions, self.step = entities, directions, step
        heads, relations, tails = facts[["head", "relation", "tail"]].to_numpy(np.int64).T
        sources, ways = np.r_[heads, tails], np.r_[2 * relations + TAIL, 2 * relations + HEAD]
        counts = sparse.csr_array(
            (np.ones(len(sources), np.float32), (sources, ways)), (entities, directions)
        )
        counts.data = _count_bins(counts.data).astype(np.float32)
        siblings = counts[sources, ways].astype(np.int64) - 1
        spans = np.tile(spans_of(facts), (2, 1))
        is_dated = ~np.isnan(spans[:, 0])
        self.times, moments = np.unique(spans[is_dated, 0], return_inverse=True)
        keys = self._first_key(sources) - 1 - siblings
        keys[is_dated] = self._first_key(sources[is_dated]) + moments
        order = np.argsort(keys, kind="stable")
        self.keys, self.targets = keys[order], np.r_[tails, heads][order]
        self.ways, self.siblings = ways[order], siblings[order].astype(np.int8)
        self.spans = spans[order] if len(self.times) else None
        self.starts = self.keys.searchsorted(self._first_key(np.arange(entities + 1)) - COUNT_BINS)
        self.usual_links = float(np.diff(self.starts)[sources].clip(max=_FEWEST_LINKS).mean())
        digests = counts @ np.random.default_rng(0).random(directions)
        _, firsts, self.roles = np.unique(digests, return_index=True, return_inverse=True)
        self.role_counts = counts[firsts].T.tocsr()  # (directions, roles), as bins

    def follow(self, cells: Cells, senders: xp.Array, queries: Queries, budget: int) -> Hop:
        """A query's senders share its budget. Each takes its links that are nearest in time, or
        else those with the fewest siblings."""
        askers, entities = cells.askers[senders], cells.entities[senders]
        most = np.maximum(_FEWEST_LINKS, budget // np.bincount(askers))[askers]
        now = self._first_link(entities, askers, queries.spans[:, 0])
        stops = self.starts[entities + 1]
        starts = np.maximum(self.starts[entities], np.minimum(now - most // 2, stops - most))
        links, of_link = xp.concatenate_ranges(starts, np.minimum(stops, starts + most))
        askers, places = askers[of_link], np.full(self.entities, -1, np.int32)
        receivers, reached, offsets = messages.receivers(
            cells.entities, cells.offsets, self.targets[links], askers, places
        )
        earlier, _ = xp.concatenate_ranges(offsets[:-1], offsets[:-1] + np.diff(cells.offsets))
        return Hop(links, askers, of_link, receivers, Cells(reached, offsets), earlier)

    def kinds(self, hop: Hop, queries: Queries) -> xp.Array:
        """The bin of a dated link's distance in time, and of an undated one's siblings."""
        siblings: xp.Array = self.siblings[hop.links].astype(np.int64)
        if self.spans is None:
            return siblings
        gaps = gaps_between(*self.spans[hop.links].T, *queries.spans[hop.askers].T)
        return np.where(np.isnan(gaps), siblings, COUNT_BINS + gap_bins(gaps / self.step))

    def activity(self, entities: xp.Array, askers: xp.Array, queries: Queries) -> xp.Array:
        """(entities, windows): the bin of how many links each has around its query's time."""
        starts, ends = queries.spans.T
        counts = [
            self._first_link(entities, askers, ends + steps * self.step)
            - self._first_link(entities, askers, starts - steps * self.step)
            for steps in WINDOWS
        ]
        return _count_bins(np.column_stack(counts))

    def _first_key(self, entities: xp.Array) -> xp.Array:
        """Of their dated links."""
        return np.asarray(entities * (COUNT_BINS + len(self.times)) + COUNT_BINS)

    def _first_link(self, entities: xp.Array, askers: xp.Array, times: xp.Array) -> xp.Array:
        """Of each entity, from the time that `times` has for its query."""
        wanted = self._first_key(entities) + self.times.searchsorted(times)[askers]
        return np.asarray(messages.first_links(self.keys, self.starts, entities, wanted))


def spans_of(rows: pd.DataFrame) -> xp.Array:
    """Each row's start and end, which are NaN where it has no date."""
    starts = rows["time"] if "time" in rows else np.full(len(rows), np.nan)
    return np.column_stack([starts, rows.get("end", starts)]).astype(np.float64)


def _count_bins(counts: xp.Array) -> xp.Array:
    """0 for none, and from 1 up to `COUNT_BINS` for more."""
    return np.asarray(np.frexp(2 * counts - 1)[1] * (counts > 0), np.int64).clip(max=COUNT_BINS)
