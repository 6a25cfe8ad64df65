"""Sends messages outward from each query's entity, by way of the entities that look most useful."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import xp
from xp_experiments.knowledge_graph.data.gaps import GAP_BINS
from xp_experiments.knowledge_graph.kernels.messages import WIDTH, best_cells
from xp_experiments.knowledge_graph.paths.links import (
    COUNT_BINS,
    WINDOWS,
    Cells,
    Hop,
    Links,
    Queries,
)
from xp_experiments.knowledge_graph.paths.sending import Routes, placed, rows, send

_FACTORS = 16  # through which a query changes the vectors of the directions
_MOST_DIRECTIONS = 2048  # further ones share a vector with an earlier one


@dataclass(frozen=True)
class Sent:
    """One layer's messages, and the states of all cells once they have arrived."""

    hop: Hop
    tables: tuple[Tensor, Tensor, Tensor]
    routes: Routes
    states: Tensor


@dataclass(frozen=True)
class Reached:
    """An entity scores the prior of its role, plus the softplus of its lift if it was reached."""

    priors: Tensor  # (queries, roles)
    cells: Cells
    lifts: Tensor
    layers: list[Sent]


@dataclass(frozen=True)
class Asked:
    """A batch of queries, with a vector for each of them and for each role."""

    links: Links
    queries: Queries
    vectors: Tensor
    roles: Tensor


class Describer(nn.Module):
    """A cell's vector, from its state, its query, and its entity's role and activity."""

    def __init__(self) -> None:
        super().__init__()
        self.state, self.role, self.query = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(3))
        self.activity = nn.Parameter(torch.zeros(len(WINDOWS) * (COUNT_BINS + 1), WIDTH))

    def forward(self, asked: Asked, states: Tensor, entities: xp.Array, askers: xp.Array) -> Tensor:
        roles = asked.links.roles[entities]
        if len(roles) < len(asked.roles):
            total = self.role(rows(asked.roles, roles))
        else:
            total = rows(self.role(asked.roles), roles)
        total = total + self.state(states) + rows(self.query(asked.vectors), askers)
        if asked.links.spans is not None:
            bins = asked.links.activity(entities, askers, asked.queries)
            bins += np.arange(len(WINDOWS)) * (COUNT_BINS + 1)
            total += functional.embedding_bag(torch.from_numpy(bins), self.activity, mode="sum")
        return functional.layer_norm(total, (WIDTH,)).relu_()


class Layer(nn.Module):
    """One hop. A message is its sender's vector, times one for the link's direction under that
    query, times one for the link's kind. A gate both scales it and says which cells send."""

    def __init__(self, directions: int) -> None:
        super().__init__()
        self.directions, self.describer = min(directions, _MOST_DIRECTIONS), Describer()
        self.gate, self.factors = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, _FACTORS)
        self.shared = nn.Parameter(0.3 + torch.randn(self.directions * WIDTH) / 2)
        self.varying = nn.Parameter(torch.randn(_FACTORS, self.directions * WIDTH) / 8)
        distances = torch.cat([torch.arange(COUNT_BINS), torch.arange(GAP_BINS) - GAP_BINS // 2])
        self.kinds = nn.Parameter(0.8 ** distances.abs()[:, None].repeat(1, WIDTH))
        # At first, the cells that have received the most are those that send.
        nn.init.normal_(self.gate.weight, std=0.01)
        nn.init.constant_(self.gate.bias, 0.2)

    def forward(self, asked: Asked, cells: Cells, states: Tensor, budget: int) -> Sent:
        links, tastes = asked.links, self.gate(asked.vectors)
        beam = max(1, int(budget / links.usual_links))
        senders = best_cells(states.detach().numpy(), cells.offsets, tastes.detach().numpy(), beam)
        hop, askers = links.follow(cells, senders, asked.queries, budget), cells.askers[senders]
        own = rows(states, senders)
        gates = (own * rows(tastes, askers)).sum(dim=1, keepdim=True).sigmoid()
        tables = (
            self.describer(asked, own, cells.entities[senders], askers) * gates,
            torch.addmm(self.shared, self.factors(asked.vectors), self.varying).view(-1, WIDTH),
            self.kinds,
        )
        ways = hop.askers * self.directions + links.ways[hop.links] % self.directions
        routes = hop.senders, ways, links.kinds(hop, asked.queries), hop.receivers
        states = send(placed(states, hop.earlier, len(hop.cells.entities)), routes, *tables)
        return Sent(hop, tables, routes, states)


class PathNetwork(nn.Module):
    def __init__(self, directions: int, hops: int) -> None:
        super().__init__()
        self.directions = nn.Parameter(torch.randn(directions, WIDTH))
        self.has = nn.Parameter(torch.randn(directions, WIDTH) / 4)
        self.how_many = nn.Parameter(1 + torch.randn(COUNT_BINS + 1, WIDTH) / 4)
        self.likes = nn.Parameter(torch.zeros(directions, WIDTH))
        self.popularity = nn.Parameter(torch.tensor([2.0, 0.5]).repeat(directions, 1))
        self.start, self.describer = nn.Linear(WIDTH, WIDTH), Describer()
        self.layers = nn.ModuleList(Layer(directions) for _ in range(hops))
        self.lift, self.usual_lift = nn.Linear(WIDTH, WIDTH), nn.Parameter(torch.tensor(3.0))

    def forward(self, links: Links, queries: Queries, budget: int) -> Reached:
        roles = self._roles(links)
        vectors = rows(self.directions, queries.directions)
        vectors = vectors + rows(roles, links.roles[queries.entities])
        asked, layers = Asked(links, queries, vectors, roles), []
        cells, states = Cells(queries.entities, np.arange(len(vectors) + 1)), self.start(vectors)
        for layer in self.layers:
            layers.append(layer(asked, cells, states, budget))
            cells, states = layers[-1].hop.cells, layers[-1].states
        described = self.describer(asked, states, cells.entities, cells.askers)
        lifts = (described * rows(self.lift(vectors), cells.askers)).sum(dim=1) + self.usual_lift
        return Reached(self._priors(asked), cells, lifts, layers)

    def _roles(self, links: Links) -> Tensor:
        counts = links.role_counts.tocoo()
        ways, bins, roles = np.array([counts.row, counts.data, counts.col], dtype=np.int64)
        tables = torch.ones(1, WIDTH), self.has, self.how_many
        routes = np.zeros_like(ways), ways, bins, roles
        totals = send(torch.zeros(counts.shape[1], WIDTH), routes, *tables)
        return functional.layer_norm(totals, (WIDTH,), eps=1.0)

    def _priors(self, asked: Asked) -> Tensor:
        """From each role's vector, and from how often it answers in the query's direction."""
        directions = asked.queries.directions
        counts = torch.from_numpy(asked.links.role_counts[directions ^ 1].toarray())
        has, many = rows(self.popularity, directions).split(1, dim=1)
        popularity = torch.addcmul(has * counts.sign(), many, counts)
        return popularity.addmm(rows(self.likes, directions), asked.roles.T, alpha=0.5)
