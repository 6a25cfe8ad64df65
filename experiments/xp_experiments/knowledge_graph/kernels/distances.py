"""Numba's versions of the distances between all queries and all entities."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import xp
from xp_experiments.knowledge_graph.kernels.compiling import compiled

_ENTITIES_IN_CACHE = 64


@compiled
def negate_roots(squares: Any) -> None:
    for position in range(len(squares)):
        squares[position] = -np.sqrt(abs(squares[position]))


def negated_manhattan(queries: xp.Array, entities: xp.Array) -> xp.Array:
    """(sets, m, width) and (sets, n, width) give (sets, m, n)."""
    scores = np.empty((*queries.shape[:2], entities.shape[1]), np.float32)
    threads = xp.current().threads
    with ThreadPoolExecutor(threads) as pool:
        for asked, among, filled in zip(queries, entities, scores, strict=True):
            ours, theirs = np.array_split(asked, threads), np.array_split(filled, threads)
            list(pool.map(_fill_manhattan, ours, [among] * threads, theirs))
    return scores


@compiled
def negated_manhattan_gradients(gradient: Any, queries: Any, entities: Any) -> tuple[Any, Any]:
    of_queries, of_entities = np.zeros_like(queries), np.zeros_like(entities)
    for s in range(len(queries)):
        for start in range(0, entities.shape[1], _ENTITIES_IN_CACHE):
            for query in range(queries.shape[1]):
                for entity in range(start, min(start + _ENTITIES_IN_CACHE, entities.shape[1])):
                    weight = gradient[s, query, entity]
                    for k in range(queries.shape[2]):
                        derivative = weight * sign_of(queries[s, query, k] - entities[s, entity, k])
                        of_queries[s, query, k] -= derivative
                        of_entities[s, entity, k] += derivative
    return of_queries, of_entities


@compiled
def _fill_manhattan(queries: Any, entities: Any, scores: Any) -> None:
    """A block of entities is turned on its side, so that one instruction serves many."""
    block = np.zeros((entities.shape[1], _ENTITIES_IN_CACHE), np.float32)
    totals = np.empty(_ENTITIES_IN_CACHE, np.float32)
    for start in range(0, len(entities), _ENTITIES_IN_CACHE):
        count = min(_ENTITIES_IN_CACHE, len(entities) - start)
        block[:, :count] = entities[start : start + count].T
        for query in range(len(queries)):
            totals[:] = 0
            for k in range(len(block)):
                value = queries[query, k]
                for entity in range(len(totals)):
                    totals[entity] -= abs(value - block[k, entity])
            for entity in range(count):
                scores[query, start + entity] = totals[entity]


@compiled
def sign_of(value: Any) -> Any:
    return np.float32(value > 0) - np.float32(value < 0)
