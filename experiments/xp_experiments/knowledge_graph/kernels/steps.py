"""Numba's versions of the translation step and of the update of rows.

Tests hold them to torch. A `table` is its vectors, its sums of squares (none under SGD) and a
scratch slot for each row.
"""

from typing import Any, NamedTuple

import numpy as np

import xp
from xp_experiments.knowledge_graph.kernels.compiling import compiled
from xp_experiments.knowledge_graph.kernels.distances import sign_of

EPSILON = 1e-10  # under Adagrad's root
_ZERO, _ONE = np.float32(0), np.float32(1)


class Rows(NamedTuple):
    """The distinct rows of a table that a batch reads."""

    ids: xp.Array
    slots: xp.Array  # for each id that was asked for, its place among these
    vectors: xp.Array  # after any normalisation
    scales: xp.Array  # by which they were normalised
    gradients: xp.Array


@compiled
def gather(table: Any, is_normalised: bool, wanted: Any) -> Rows:
    ids, slots = _distinct(table, wanted)
    stored, width = table[0], table[0].shape[1]
    vectors, scales = np.empty((len(ids), width), np.float32), np.ones(len(ids), np.float32)
    for slot, row in enumerate(ids):
        scale = _inverse_length(stored, row) if is_normalised else _ONE
        for k in range(width):
            vectors[slot, k] = stored[row, k] * scale
        scales[slot] = scale
    return Rows(ids, slots, vectors, scales, np.zeros_like(vectors))


@compiled
def project(
    entities: Rows, own: Rows, owns: Any, along: Rows, alongs: Any, sign: float, is_scaled: bool
) -> Rows:
    """e + sign (e · own) along, for each use of an entity: TransH's projection and TransD's."""
    count, width = len(entities.slots), entities.vectors.shape[1]
    vectors, scales = np.empty((count, width), np.float32), np.ones(count, np.float32)
    given, directions = entities.vectors, along.vectors
    for use, entity in enumerate(entities.slots):
        amount, way = np.float32(sign) * _dot(given, entity, own.vectors, owns[use]), alongs[use]
        for k in range(width):
            vectors[use, k] = given[entity, k] + amount * directions[way, k]
        if is_scaled:
            scales[use] = scale = _inverse_length(vectors, use)
            for k in range(width):
                vectors[use, k] *= scale
    slots = np.arange(count, dtype=np.int32)
    return Rows(slots, slots, vectors, scales, np.zeros_like(vectors))


@compiled
def unproject(
    placed: Rows,
    entities: Rows,
    own: Rows,
    owns: Any,
    along: Rows,
    alongs: Any,
    sign: float,
    is_scaled: bool,
) -> None:
    """Take the gradients back through `project`."""
    gradients = placed.gradients
    for use, entity in enumerate(entities.slots):
        if _dot(gradients, use, gradients, use) == 0:
            continue
        if is_scaled:
            _unscale(placed.vectors, placed.scales[use], gradients, use)
        amount = np.float32(sign) * _dot(entities.vectors, entity, own.vectors, owns[use])
        pull = np.float32(sign) * _dot(gradients, use, along.vectors, alongs[use])
        _add(entities.gradients, entity, gradients, use, _ONE)
        _add(entities.gradients, entity, own.vectors, owns[use], pull)
        _add(own.gradients, owns[use], entities.vectors, entity, pull)
        _add(along.gradients, alongs[use], gradients, use, amount)


@compiled
def hinge_gradients(
    entities: Rows,
    moves: Rows,
    dates: Rows,
    is_dated: bool,
    count: int,
    sides: Any,
    weights: Any,
    margin: float,
    is_l1: bool,
) -> float:
    """Add the gradient of the summed loss to the gradients.

    `entities` were asked for as each fact's two ends, then as sets of `count` negatives.
    """
    entity_vectors, relation_vectors, time_vectors = entities.vectors, moves.vectors, dates.vectors
    entity_gradients, relation_gradients = entities.gradients, moves.gradients
    time_gradients = dates.gradients
    ends = entities.slots[: 2 * len(weights)].reshape(-1, 2)
    negatives = entities.slots[2 * len(weights) :].reshape(-1, count)
    relations, times = moves.slots.reshape(len(ends), -1), dates.slots
    width, sharing = entity_vectors.shape[1], len(ends) // len(negatives)
    queries, pull = np.empty((2, width), np.float32), np.empty((1, width), np.float32)
    distances, total = np.empty((2, count + 1), np.float32), 0.0
    for fact in range(len(ends)):
        loss, drawn = np.float32(margin), fact // sharing
        for n, side in enumerate(sides):
            given, sign = ends[fact, side], np.float32(1 - 2 * side)
            relation = relations[fact, min(n, relations.shape[1] - 1)]
            for k in range(width):
                queries[n, k] = entity_vectors[given, k] + sign * relation_vectors[relation, k]
            if is_dated:
                time = times[fact]
                for k in range(width):
                    queries[n, k] += sign * time_vectors[time, k]
            for candidate in range(count + 1):
                entity = negatives[drawn, candidate] if candidate < count else ends[fact, 1 - side]
                distances[n, candidate] = _distance(queries, n, entity_vectors, entity, is_l1)
                loss += distances[n, candidate] * _share(candidate, count, len(sides))
        if loss <= 0:
            continue
        total += weights[fact] * loss
        for n, side in enumerate(sides):
            pull[:] = 0
            for candidate in range(count + 1):
                entity = negatives[drawn, candidate] if candidate < count else ends[fact, 1 - side]
                share = weights[fact] * _share(candidate, count, len(sides))
                if not is_l1:
                    share /= max(distances[n, candidate], np.float32(1e-30))
                for k in range(width):
                    gap = queries[n, k] - entity_vectors[entity, k]
                    derivative = share * (sign_of(gap) if is_l1 else gap)
                    pull[0, k] += derivative
                    entity_gradients[entity, k] -= derivative
            sign = np.float32(1 - 2 * side)
            _add(entity_gradients, ends[fact, side], pull, 0, _ONE)
            _add(relation_gradients, relations[fact, min(n, relations.shape[1] - 1)], pull, 0, sign)
            if is_dated:
                _add(time_gradients, times[fact], pull, 0, sign)
    return total


@compiled
def descend(table: Any, is_normalised: bool, rows: Rows, rate: float) -> None:
    for slot, row in enumerate(rows.ids):
        if _dot(rows.gradients, slot, rows.gradients, slot) != 0:
            if is_normalised:
                _unscale(rows.vectors, rows.scales[slot], rows.gradients, slot)
            _update(table[0], table[1], row, rows.gradients, slot, np.float32(rate))


@compiled
def apply(table: Any, wanted: Any, gradients: Any, rate: float) -> None:
    """`RowOptimizer.step` for a gradient in which rows repeat. It overwrites `gradients`."""
    vectors, sums, first_use = table
    for use, row in enumerate(wanted):
        if first_use[row] < 0:
            first_use[row] = use
        else:
            _add(gradients, first_use[row], gradients, use, _ONE)
    for use, row in enumerate(wanted):
        if first_use[row] >= 0:
            first_use[row] = -1
            _update(vectors, sums, row, gradients, use, np.float32(rate))


@compiled
def _update(vectors: Any, sums: Any, row: int, gradients: Any, slot: int, rate: Any) -> None:
    if len(sums) == 0:
        _add(vectors, row, gradients, slot, -rate)
    else:
        for k in range(vectors.shape[1]):
            total = sums[row, k] + gradients[slot, k] * gradients[slot, k]
            sums[row, k] = total
            vectors[row, k] -= rate * gradients[slot, k] / (np.sqrt(total) + np.float32(EPSILON))


@compiled
def _distinct(table: Any, wanted: Any) -> Any:
    ids, slots, slot_of, count = np.empty_like(wanted), np.empty_like(wanted), table[2], 0
    for position, row in enumerate(wanted):
        if slot_of[row] < 0:
            slot_of[row], ids[count] = count, row
            count += 1
        slots[position] = slot_of[row]
    slot_of[ids[:count]] = -1
    return ids[:count], slots


@compiled
def _inverse_length(vectors: Any, row: int) -> Any:
    return _ONE / max(np.sqrt(_dot(vectors, row, vectors, row)), np.float32(1e-12))


@compiled
def _unscale(vectors: Any, scale: Any, gradients: Any, slot: int) -> None:
    """Take a derivative back through the normalisation that gave the vector."""
    outward = _dot(gradients, slot, vectors, slot)
    for k in range(vectors.shape[1]):
        gradients[slot, k] = (gradients[slot, k] - outward * vectors[slot, k]) * scale


@compiled
def _share(candidate: int, negatives: int, sides: int) -> Any:
    """Of a distance in the loss. The answer comes after the negatives."""
    return np.float32(-1 / negatives / sides if candidate < negatives else 1 / sides)


@compiled
def _distance(left: Any, i: int, right: Any, j: int, is_l1: bool) -> Any:
    total = _ZERO
    for k in range(left.shape[1]):
        gap = left[i, k] - right[j, k]
        total += abs(gap) if is_l1 else gap * gap
    return total if is_l1 else np.sqrt(total)


@compiled
def _dot(left: Any, i: int, right: Any, j: int) -> Any:
    total = _ZERO
    for k in range(left.shape[1]):
        total += left[i, k] * right[j, k]
    return total


@compiled
def _add(into: Any, i: int, source: Any, j: int, factor: Any) -> None:
    for k in range(into.shape[1]):
        into[i, k] += factor * source[j, k]
