"""Graph searches that arrays cannot express, compiled by numba.

A graph comes as CSR arrays: node `v` has the sorted `neighbours[starts[v] : starts[v + 1]]`.
A search for one pair follows a bounded number of edges, so that neither a hub nor a giant
component can make the whole job quadratic.
"""

import numpy as np

import xp

EDGES_PER_SEARCH = 1000


@xp.jit
def row_dots(
    starts: xp.Array, columns: xp.Array, values: xp.Array, first: xp.Array, second: xp.Array
) -> xp.Array:
    """The dot product of each two rows of a CSR matrix, at the cost of the shorter row."""
    dots = np.zeros(len(first))
    for pair in range(len(first)):
        short, long = first[pair], second[pair]
        if starts[short + 1] - starts[short] > starts[long + 1] - starts[long]:
            short, long = long, short
        at, end = starts[long], starts[long + 1]
        for entry in range(starts[short], starts[short + 1]):
            stride = 1
            while at < end and columns[at] < columns[entry]:  # gallops over a long row
                can_leap = at + stride < end and columns[at + stride] <= columns[entry]
                at, stride = (at + stride, 2 * stride) if can_leap else (at + 1, 1)
            if at < end and columns[at] == columns[entry]:
                dots[pair] += values[entry] * values[at]
    return dots


@xp.jit
def path_lengths(
    starts: xp.Array, neighbours: xp.Array, first: xp.Array, second: xp.Array, far: int
) -> xp.Array:
    """The shortest path of each pair besides an edge of its own, searched from both ends.

    It is `far` where none that is shorter was found.
    """
    lengths = np.full(len(first), far)
    reached_by = np.full(len(starts), -1)  # 2 * pair + side
    queues = np.empty((2, EDGES_PER_SEARCH + 1), np.int64)
    for pair in range(len(first)):
        a, b = first[pair], second[pair]
        if a == b:
            lengths[pair] = 0
            continue
        queues[0, 0], queues[1, 0], reached_by[a], reached_by[b] = a, b, 2 * pair, 2 * pair + 1
        heads, tails = [0, 0], [1, 1]
        costs = [starts[a + 1] - starts[a], starts[b + 1] - starts[b]]
        length, budget = 1, EDGES_PER_SEARCH
        while length < lengths[pair] and budget > 0 and min(costs) > 0:
            side = 0 if costs[0] <= costs[1] else 1
            frontier = queues[side, heads[side] : tails[side]]
            heads[side], costs[side] = tails[side], 0
            for node in frontier:
                for other in neighbours[starts[node] : starts[node + 1]][:budget]:
                    budget -= 1
                    if reached_by[other] < 2 * pair:
                        reached_by[other] = 2 * pair + side
                        queues[side, tails[side]] = other
                        tails[side] += 1
                        costs[side] += starts[other + 1] - starts[other]
                    elif reached_by[other] != 2 * pair + side and not (
                        node in (a, b) and other in (a, b)
                    ):
                        lengths[pair], budget = length, 0
                        break
            length += 1
    return lengths


@xp.jit
def core_numbers(starts: xp.Array, neighbours: xp.Array) -> xp.Array:
    """For each node, the largest k such that it is in a subgraph where all have k neighbours."""
    degrees = starts[1:] - starts[:-1]
    cores, left, k = np.full(len(degrees), -1), np.arange(len(degrees)), 0
    while len(left):
        peeled = list(left[degrees[left] <= k])
        while peeled:
            node = peeled.pop()
            cores[node] = k
            for other in neighbours[starts[node] : starts[node + 1]]:
                degrees[other] -= 1
                if degrees[other] == k:
                    peeled.append(other)
        left, k = left[cores[left] < 0], k + 1
    return cores


@xp.jit
def joins_next_core(
    starts: xp.Array,
    neighbours: xp.Array,
    cores: xp.Array,
    spare: xp.Array,
    first: xp.Array,
    second: xp.Array,
) -> xp.Array:
    """Whether each new edge, added alone, would lift its lower end from core k to core k + 1.

    Only nodes of core k around that end can rise with it (Sariyuce et al., 2013), and only those
    with a `spare` neighbour: more than k in core k or above. They are gathered, then peeled.
    """
    rises = np.zeros(len(first), np.bool_)
    region_of, support = np.full(len(cores), -1), np.zeros(len(cores), np.int64)
    for pair in range(len(first)):
        ends = first[pair], second[pair]
        k = min(cores[ends[0]], cores[ends[1]])
        region = [end for end in ends if cores[end] == k]
        lowest, budget = region[0], EDGES_PER_SEARCH
        for node in region:
            region_of[node], support[node] = pair, 1  # the new edge
            budget -= starts[node + 1] - starts[node]
        if budget < 0:
            continue
        for node in region:  # which grows as it is read
            for other in neighbours[starts[node] : starts[node + 1]]:
                degree = starts[other + 1] - starts[other]
                if cores[other] == k and spare[other] and region_of[other] < pair:
                    if degree > budget:
                        continue
                    region_of[other], support[other], budget = pair, 0, budget - degree
                    region.append(other)
                support[node] += cores[other] > k or region_of[other] == pair
            if node in ends and support[node] <= k:
                break
        else:
            peeled = [node for node in region if support[node] <= k]
            for node in peeled:
                for other in neighbours[starts[node] : starts[node + 1]]:
                    if region_of[other] == pair:
                        support[other] -= 1
                        if support[other] == k:
                            peeled.append(other)
            # An edge between two nodes of core k lifts both or neither.
            rises[pair] = support[lowest] > k and (cores[ends[1]] > k or support[ends[1]] > k)
    return rises
