"""Numba's versions of the L1 distance and of the translation step. Tests hold them to torch."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np

import xp
from xp_experiments.knowledge_graph.optimizer import EPSILON

# Sums may be reordered for vector instructions, but NaN must still spread.
_compiled: Any = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz", "arcp"}
)
_ENTITIES_IN_CACHE = 64
_ZERO, _ONE = np.float32(0), np.float32(1)


class Rows(NamedTuple):
    """The distinct rows of a table that a batch reads."""

    ids: xp.Array
    slots: xp.Array  # for each id that was asked for, its place among these
    vectors: xp.Array  # after any normalisation
    scales: xp.Array  # by which they were normalised
    slopes: xp.Array


def negated_manhattan(queries: xp.Array, entities: xp.Array) -> xp.Array:
    scores, threads = np.empty((len(queries), len(entities)), np.float32), xp.current().threads
    parts = np.array_split(queries, threads), [entities] * threads, np.array_split(scores, threads)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(_fill_manhattan, *parts))
    return scores


@_compiled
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


@_compiled
def gather(table: Any, sums: Any, is_normalised: bool, slot_of: Any, wanted: Any) -> Rows:
    ids, slots, count = np.empty_like(wanted), np.empty_like(wanted), 0
    for position, row in enumerate(wanted):
        if slot_of[row] < 0:
            slot_of[row], ids[count] = count, row
            count += 1
        slots[position] = slot_of[row]
    vectors, scales = np.empty((count, table.shape[1]), np.float32), np.ones(count, np.float32)
    for slot, row in enumerate(ids[:count]):
        slot_of[row] = -1
        if is_normalised:
            scales[slot] = 1 / np.sqrt(_dot(table, row, table, row) + 1e-24)
        scale = scales[slot]
        for k in range(table.shape[1]):
            vectors[slot, k] = table[row, k] * scale
    return Rows(ids[:count], slots, vectors, scales, np.zeros_like(vectors))


@_compiled
def hinge_slopes(
    vectors: Any,
    slopes: Any,
    ends: Any,
    relations: Any,
    times: Any,
    negatives: Any,
    sides: Any,
    weights: Any,
    margin: float,
    is_l1: bool,
) -> float:
    """Add the gradient of the summed loss to `slopes`. Every id is a slot of its table."""
    entity_vectors, relation_vectors, time_vectors = vectors
    entity_slopes, relation_slopes, time_slopes = slopes
    width, count, sharing = entity_vectors.shape[1], negatives.shape[1], len(ends) // len(negatives)
    queries, pull = np.empty((2, width), np.float32), np.empty(width, np.float32)
    distances, total = np.empty((2, count + 1), np.float32), 0.0
    for fact in range(len(ends)):
        loss, drawn = np.float32(margin), fact // sharing
        for n, side in enumerate(sides):
            given, sign = ends[fact, side], np.float32(1 - 2 * side)
            relation = relations[fact, min(n, relations.shape[1] - 1)]
            for k in range(width):
                queries[n, k] = entity_vectors[given, k] + sign * relation_vectors[relation, k]
            if len(times):
                time = times[fact]
                for k in range(width):
                    queries[n, k] += sign * time_vectors[time, k]
            for rival in range(count + 1):
                entity = negatives[drawn, rival] if rival < count else ends[fact, 1 - side]
                distances[n, rival] = _distance(queries, n, entity_vectors, entity, is_l1)
                loss += distances[n, rival] * _share(rival, count, len(sides))
        if loss <= 0:
            continue
        total += weights[fact] * loss
        for n, side in enumerate(sides):
            pull[:] = 0
            for rival in range(count + 1):
                entity = negatives[drawn, rival] if rival < count else ends[fact, 1 - side]
                share = weights[fact] * _share(rival, count, len(sides))
                if not is_l1:
                    share /= max(distances[n, rival], np.float32(1e-30))
                for k in range(width):
                    gap = queries[n, k] - entity_vectors[entity, k]
                    slope = share * (np.float32(gap > 0) - np.float32(gap < 0) if is_l1 else gap)
                    pull[k] += slope
                    entity_slopes[entity, k] -= slope
            sign = np.float32(1 - 2 * side)
            _add(entity_slopes, ends[fact, side], pull, _ONE)
            _add(relation_slopes, relations[fact, min(n, relations.shape[1] - 1)], pull, sign)
            if len(times):
                _add(time_slopes, times[fact], pull, sign)
    return total


@_compiled
def descend(
    table: Any, sums: Any, is_normalised: bool, rows: Any, rate: float, adaptive: bool
) -> None:
    """`RowOptimizer.step`, after taking the slopes back through the normalisation."""
    vectors, slopes, width = rows.vectors, rows.slopes, table.shape[1]
    for slot, row in enumerate(rows.ids):
        squares, step = _dot(slopes, slot, slopes, slot), np.float32(rate)
        if squares == 0:
            continue
        if is_normalised:
            outward, scale, squares = _dot(slopes, slot, vectors, slot), rows.scales[slot], _ZERO
            for k in range(width):
                slopes[slot, k] = (slopes[slot, k] - outward * vectors[slot, k]) * scale
                squares += slopes[slot, k] * slopes[slot, k]
        if adaptive:
            sums[row] += squares / width
            step /= np.sqrt(sums[row]) + np.float32(EPSILON)
        for k in range(width):
            table[row, k] -= step * slopes[slot, k]


@_compiled
def _share(rival: int, negatives: int, sides: int) -> Any:
    """Of a distance in the loss. The answer comes after the negatives."""
    return np.float32(-1 / negatives / sides if rival < negatives else 1 / sides)


@_compiled
def _distance(left: Any, i: int, right: Any, j: int, is_l1: bool) -> Any:
    total = _ZERO
    for k in range(left.shape[1]):
        gap = left[i, k] - right[j, k]
        total += abs(gap) if is_l1 else gap * gap
    return total if is_l1 else np.sqrt(total)


@_compiled
def _dot(left: Any, i: int, right: Any, j: int) -> Any:
    total = _ZERO
    for k in range(left.shape[1]):
        total += left[i, k] * right[j, k]
    return total


@_compiled
def _add(table: Any, row: int, vector: Any, factor: Any) -> None:
    for k in range(len(vector)):
        table[row, k] += factor * vector[k]
