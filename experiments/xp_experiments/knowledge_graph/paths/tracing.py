"""Finds the paths that did most to lift one answer."""

from collections import defaultdict

import numpy as np
import torch

from xp_experiments.knowledge_graph.paths.links import Links
from xp_experiments.knowledge_graph.paths.network import Reached
from xp_experiments.knowledge_graph.paths.sending import rows

Route = tuple[int, ...]  # links, from the query's entity onward


def strongest_paths(
    reached: Reached, links: Links, answer: int, count: int
) -> list[tuple[Route, float]]:
    """For one query. A link weighs what its message adds to the answer's lift, to first order,
    and a path weighs as much as its weakest link."""
    if not len(found := np.flatnonzero(reached.cells.entities == answer)):
        return []
    source, layers = int(reached.cells.entities[0]), reached.layers
    gradients = torch.autograd.grad(reached.lifts[found[0]], [each.states for each in layers])
    paths: defaultdict[int, dict[Route, float]] = defaultdict(dict, {source: {(): np.inf}})
    for layer, gradient in zip(layers, gradients, strict=True):
        factors = map(rows, (*layer.tables, gradient), layer.routes)
        weights = torch.stack(list(factors)).prod(dim=0).sum(dim=1).tolist()
        starts = links.starts.searchsorted(layer.hop.links, "right") - 1
        longer = [
            (int(links.targets[link]), (*path, int(link)), min(weight, so_far))
            for link, start, weight in zip(layer.hop.links, starts, weights, strict=True)
            for path, so_far in _best(paths[start], count)
            if weight > 0 and links.targets[link] not in (source, *links.targets[list(path)])
        ]
        for end, path, weight in longer:
            paths[end][path] = max(weight, paths[end].get(path, 0.0))
    return [(path, weight) for path, weight in _best(paths[answer], count) if path]


def _best(paths: dict[Route, float], count: int) -> list[tuple[Route, float]]:
    return sorted(paths.items(), key=lambda each: -each[1])[:count]
