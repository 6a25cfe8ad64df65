"""Follows links from the entities that some queries have reached, and sends vectors along them.

A cell is one entity that one query has reached. The cells of query `q` are those from
`offsets[q]` up to `offsets[q + 1]`.
"""

from typing import Any

import numpy as np

from xp_experiments.knowledge_graph.kernels.compiling import compiled

WIDTH = 32  # of every vector: a constant, so that the loops over it are unrolled


@compiled
def best_cells(states: Any, offsets: Any, tastes: Any, beam: int) -> Any:
    """For each query, the cells whose state has the greatest product with its taste."""
    chosen, count = np.empty(len(tastes) * beam, np.int64), 0
    for query in range(len(tastes)):
        cells = np.arange(offsets[query], offsets[query + 1])
        if len(cells) > beam:
            distaste = np.zeros(len(cells), np.float32)
            for place in range(len(cells)):
                total = np.float32(0)
                for k in range(WIDTH):
                    total -= states[cells[0] + place, k] * tastes[query, k]
                distaste[place] = total
            cells = cells[np.argpartition(distaste, beam)[:beam]]
        for cell in cells:
            chosen[count] = cell
            count += 1
    return chosen[:count]


@compiled
def first_links(keys: Any, starts: Any, entities: Any, wanted: Any) -> Any:
    """`keys.searchsorted(wanted)`, which looks among each entity's own links alone."""
    found = np.empty_like(entities)
    for place, entity in enumerate(entities):
        start = starts[entity]
        found[place] = start + np.searchsorted(keys[start : starts[entity + 1]], wanted[place])
    return found


@compiled
def receivers(
    entities: Any, offsets: Any, targets: Any, askers: Any, places: Any
) -> tuple[Any, Any, Any]:
    """The cell of each link's target, and the entities and offsets with the new cells added.

    `askers` has each link's query, in order. `places` is -1 for every entity, and is left so.
    """
    cells = np.empty(len(targets), np.int64)
    reached, starts = np.empty(len(entities) + len(targets), np.int64), np.zeros_like(offsets)
    link = count = 0
    for query in range(len(offsets) - 1):
        for entity in entities[offsets[query] : offsets[query + 1]]:
            places[entity], reached[count] = count, entity
            count += 1
        while link < len(targets) and askers[link] == query:
            if places[targets[link]] < 0:
                places[targets[link]], reached[count] = count, targets[link]
                count += 1
            cells[link] = places[targets[link]]
            link += 1
        for entity in reached[starts[query] : count]:
            places[entity] = -1
        starts[query + 1] = count
    return cells, reached[:count], starts


@compiled
def send(out: Any, vectors: Any, routes: Any) -> None:
    """Add to each link's receiver the product of three vectors, one row of each table."""
    (first, second, third), (firsts, seconds, thirds, cells) = vectors, routes
    for link in range(len(cells)):
        a, b, c, cell = firsts[link], seconds[link], thirds[link], cells[link]
        for k in range(WIDTH):
            out[cell, k] += first[a, k] * second[b, k] * third[c, k]


@compiled
def send_back(gradient: Any, vectors: Any, routes: Any, gradients: Any) -> None:
    """Add up the gradients of `send` for its three tables."""
    (first, second, third), (firsts, seconds, thirds, cells) = vectors, routes
    of_first, of_second, of_third = gradients
    for link in range(len(cells)):
        a, b, c, cell = firsts[link], seconds[link], thirds[link], cells[link]
        for k in range(WIDTH):
            of_first[a, k] += gradient[cell, k] * second[b, k] * third[c, k]
        for k in range(WIDTH):
            of_second[b, k] += gradient[cell, k] * first[a, k] * third[c, k]
        for k in range(WIDTH):
            of_third[c, k] += gradient[cell, k] * first[a, k] * second[b, k]
