"""Ranks answers among all entities, with and without the other true answers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

import xp
from xp_experiments.knowledge_graph.data.graph import HEAD, SIDES, TAIL, TIMES, queries_of
from xp_experiments.knowledge_graph.kernels.compiling import compiled

_SCORES_IN_CACHE = 1 << 22
_MOST_SCORES = 1 << 26
_SCORES_PER_CHUNK = 64


def batches(queries: pd.DataFrame, entities: int) -> list[xp.Array]:
    """Enough queries to make a pass over the entities worth while, in bounded memory.

    They go by relation, so that a model projects the entities once for each.
    """
    size = max(1, _SCORES_IN_CACHE // entities, min(64, _MOST_SCORES // entities))
    return xp.batched(np.argsort(queries["relation"].to_numpy(), kind="stable"), size)


@dataclass(frozen=True)
class KnownAnswers:
    """Every known answer to some queries: the query's position, the entity, and the first fact
    that says so."""

    queries: xp.Array
    entities: xp.Array
    facts: xp.Array

    def only(self, wanted: xp.Array) -> Self:
        return type(self)(self.queries[wanted], self.entities[wanted], self.facts[wanted])


class AnswerIndex:
    """The facts that answer some queries, at a time that they share in a temporal graph."""

    def __init__(self, facts: pd.DataFrame, queries: pd.DataFrame) -> None:
        columns = [name for name in ("entity", "relation", "side", "time") if name in queries]
        self.spans = queries[list(TIMES)].to_numpy() if "end" in queries else None
        if self.spans is not None:
            columns.remove("time")
        self.query_keys = np.zeros(len(queries), dtype=np.int64)
        facts = facts.reset_index(drop=True)
        known = pd.concat(
            queries_of(facts[facts[SIDES[1 - side]].isin(queries["entity"])], side)
            for side in (TAIL, HEAD)
        )
        keys = np.zeros(len(known), dtype=np.int64)
        for name in columns:  # one column at a time, so that keys stay small and facts few
            values = pd.Index(queries[name].unique())
            codes = values.get_indexer(known[name])
            self.query_keys, distinct = pd.factorize(
                self.query_keys * len(values) + values.get_indexer(queries[name])
            )
            keys = pd.Index(distinct).get_indexer(keys * len(values) + codes)
            is_asked = (codes >= 0) & (keys >= 0)
            known, keys = known[is_asked], keys[is_asked]
        answers = known["answer"].to_numpy()
        if self.spans is None:
            _, firsts = np.unique(keys << 32 | answers, return_index=True)
        else:  # which fact is the first to give an answer depends on the query's span
            firsts = np.argsort(keys, kind="stable")
            self.fact_spans = known[list(TIMES)].to_numpy()[firsts]
        self.keys, self.entities = keys[firsts], answers[firsts]
        self.facts = known.index.to_numpy()[firsts]

    def of(self, positions: xp.Array) -> KnownAnswers:
        keys = self.query_keys[positions]
        starts, stops = self.keys.searchsorted(keys), self.keys.searchsorted(keys, "right")
        found, queries = xp.concatenate_ranges(starts, stops)
        if self.spans is not None:
            ours, theirs = self.spans[positions][queries], self.fact_spans[found]
            overlaps = (ours[:, 0] <= theirs[:, 1]) & (theirs[:, 0] <= ours[:, 1])
            found, queries = found[overlaps], queries[overlaps]
            _, firsts = np.unique(queries << 32 | self.entities[found], return_index=True)
            found, queries = found[firsts], queries[firsts]
        return KnownAnswers(queries, self.entities[found], self.facts[found])


def ranks(
    scores: xp.Array, answers: xp.Array, known_answers: KnownAnswers
) -> tuple[xp.Array, xp.Array]:
    """Each answer's filtered and raw rank. A tie takes the mean of the places that it shares."""
    own = scores[np.arange(len(scores)), answers]
    raw = _places(scores, own)
    others = known_answers.only(known_answers.entities != answers[known_answers.queries])
    places = (np.sign(scores[others.queries, others.entities] - own[others.queries]) + 1) / 2
    return raw - np.bincount(others.queries, places, len(scores)), raw


@compiled
def best(scores: Any, count: int) -> tuple[Any, Any]:
    """The highest scores of each row, in order, and their columns. The earlier wins a tie."""
    values = np.full((len(scores), min(count, scores.shape[1])), -np.inf, scores.dtype)
    columns = np.zeros(values.shape, np.int64)
    for row in range(len(scores)):
        kept, where = values[row], columns[row]
        for start in range(0, scores.shape[1], _SCORES_PER_CHUNK):
            some = scores[row, start : start + _SCORES_PER_CHUNK]
            if _count_above(some, kept[-1]):
                for offset in range(len(some)):
                    _insert(kept, where, some[offset], start + offset)
    return values, columns


@compiled
def _insert(values: Any, columns: Any, value: float, column: int) -> None:
    place = len(values) - 1
    if value > values[place]:
        while place and value > values[place - 1]:
            values[place], columns[place] = values[place - 1], columns[place - 1]
            place -= 1
        values[place], columns[place] = value, column


@compiled
def _places(scores: Any, own: Any) -> Any:
    places = np.empty(len(scores))
    for row in range(len(scores)):
        above = _count_above(scores[row], own[row])
        level_or_above = _count_above(scores[row], np.nextafter(own[row], np.float32(-np.inf)))
        places[row] = (above + level_or_above + 1) / 2
    return places


@compiled
def _count_above(scores: Any, bar: float) -> int:
    count = np.int32(0)  # as wide as a score, so that one instruction serves many
    for position in range(len(scores)):
        count = np.int32(count + (scores[position] > bar))
    return int(count)
