"""A model without embeddings: events recur, so an entity's other facts vote for the answer."""

from dataclasses import field
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

import xp
from xp_experiments.knowledge_graph.data import graph
from xp_experiments.knowledge_graph.data.gaps import GAP_BINS
from xp_experiments.knowledge_graph.models.history import COMMON_DIRECTIONS, COUNTS, History
from xp_experiments.knowledge_graph.network import GraphNetwork

_MOST_ENTITIES = 100_000
_MOST_CUTOFFS = 8
_KINDS = 3  # a vote's relation is the query's, its inverse, or neither
_FACTORS = 16
_NEVER = -1e4


class PairTerm(nn.Module):
    """A number for each pair of directions and each poll. Most pairs are rare, so it is mainly a
    product of factors, which pairs share. The rarest directions also share their `own` part."""

    def __init__(self, directions: int, polls: int) -> None:
        super().__init__()
        common = min(directions, COMMON_DIRECTIONS)
        self.asking = nn.Parameter(torch.randn(directions, _FACTORS) / 10)
        self.voting = nn.Parameter(torch.randn(_FACTORS, directions * polls) / 10)
        self.shared = nn.Parameter(torch.zeros(directions * polls))
        self.own = nn.Parameter(torch.zeros(common, common * polls))
        self.polls = polls

    def forward(self, pairs: Tensor) -> Tensor:
        if len(self.own) < len(self.asking):
            distinct, places = pairs.unique(return_inverse=True)
            return self.of_pairs(distinct).index_select(0, places)
        # With few directions, one product for all pairs is quicker than finding those in use.
        table = torch.addmm(self.own, self.asking, self.voting, beta=0.3, alpha=0.5)
        table += self.shared
        return table.view(-1, self.polls).index_select(0, pairs)

    def of_pairs(self, pairs: Tensor) -> Tensor:
        ours, theirs, last = pairs // len(self.asking), pairs % len(self.asking), len(self.own) - 1
        voting = self.voting.view(_FACTORS, -1, self.polls).permute(1, 2, 0).index_select(0, theirs)
        product = (voting * self.asking.index_select(0, ours)[:, None]).sum(dim=2)
        common = ours.clamp_max(last) * len(self.own) + theirs.clamp_max(last)
        own = self.own.view(-1, self.polls).index_select(0, common)
        return 0.3 * own + 0.5 * product + self.shared.view(-1, self.polls).index_select(0, theirs)


class Votes(nn.Module):
    """Each poll sums a candidate's votes under weights of its own."""

    def __init__(self, directions: int, polls: int, hidden: int) -> None:
        super().__init__()
        self.pair, self.same_day = PairTerm(directions, polls), PairTerm(directions, polls)
        self.gap = nn.Parameter(torch.randn(_KINDS * GAP_BINS, polls) / 2)
        self.direct = nn.Parameter(torch.full((polls,), 2 / polls))
        self.background = nn.Parameter(torch.full((COUNTS,), 0.2))
        self.hidden, self.output = nn.Linear(polls + COUNTS, hidden), nn.Linear(hidden, 1)
        self.of_direction = nn.Parameter(torch.zeros(directions, hidden))

    def forward(self, *features: Tensor) -> Tensor:
        directions, counts, voted, settled, ballots, pairs, gaps, same_day = features
        weights = self.pair(pairs) + self.gap.index_select(0, gaps)
        weights.index_add_(0, same_day, self.same_day(pairs[same_day]))
        polls = weights.new_zeros(len(voted), weights.shape[1])
        polls = polls.index_add_(0, ballots, weights.clamp_max(30).exp()).log1p()
        askers = voted // (counts.shape[1] // len(directions))
        hidden = self.hidden(torch.cat([polls, counts[:, voted].T], dim=1))
        hidden = (hidden + self.of_direction.index_select(0, directions[askers])).relu()
        lift = polls @ self.direct + self.output(hidden)[:, 0]
        scores: Tensor = (self.background @ counts).index_add_(0, voted, lift)
        return scores.index_fill_(0, settled, _NEVER).view(len(directions), -1)


class ForecastTrainer(xp.Trainer):
    """Leaves out the facts up to the first cutoff, which have no past to be answered from."""

    def split(self) -> tuple[xp.Array, xp.Array]:
        assert self.lengths is not None
        training, stopping = (rows[self.lengths[rows] > 0] for rows in super().split())
        return training, stopping


class Recurrence(GraphNetwork):
    """For (s, r, ?, t), each training fact (s, r', o, t') votes for o, in either direction.

    A vote's log-weight is a sum of learnt terms: for (r, r'), for (r, r') on the same day, and
    for the gap in time. The score mixes the log of o's votes with the logs of how often o occurs:
    overall, under r, around t, and as a partner of the partners of s. In training, each fact is
    hidden from its own query. To forecast, it is answered from the facts up to an earlier cutoff.

    Parameters
    ----------
    polls : int
        How many sums of the votes there are, each with weights of its own.
    hidden : int
        The size of the layer that mixes them.
    most_votes : int
        The most facts that vote on one query: those nearest in time.
    """

    polls: xp.Count = 4
    hidden: xp.Count = 48
    most_votes: xp.Count = 4096
    epochs = 2
    batch_size = 128
    learning_rate = 0.03
    weight_decay = 0.03
    history_: History = xp.learnt()
    pasts_: dict[float, History] | None = field(default=None, init=False)  # while it trains

    def suits(self, rows: int) -> bool:
        return super().suits(rows) and len(graph.outline().entities) <= _MOST_ENTITIES

    def fit(self, X: Any, y: Any, sample_weight: xp.Array | None = None) -> Self:
        super().fit(X, y, sample_weight)
        self.pasts_ = None
        return self

    def build(self, X: xp.Blocks, y: xp.Array) -> nn.Module:
        facts = graph.facts_of(X["rows"], y).drop_duplicates()
        if (entities := facts[list(graph.SIDES)].max(axis=None) + 1) > _MOST_ENTITIES:
            raise xp.InputError(
                f"Recurrence takes up to {_MOST_ENTITIES:,} entities. This graph has {entities:,}."
            )
        self.history_, self.pasts_ = History(facts, self.most_votes), None
        if horizon := graph.outline().horizon:
            cutoffs = _cutoffs(facts["time"], horizon)
            self.pasts_ = {each: History(facts, self.most_votes, each) for each in cutoffs}
        return Votes(self.history_.directions, self.polls, self.hidden)

    def make_trainer(self, examples: xp.Examples) -> xp.Trainer:
        return (ForecastTrainer if self.pasts_ else xp.Trainer)(self, examples)

    def lengths(self, X: xp.Blocks) -> xp.Array | None:
        """How many cutoffs lie before each fact, so that a batch shares the latest one."""
        return np.searchsorted(list(self.pasts_), X["rows"]["time"]) if self.pasts_ else None

    def inputs(self, X: xp.Blocks) -> tuple[xp.Array, ...]:
        rows = X["rows"]
        if "answer" not in rows:
            return self.history_.features(rows)
        queries = graph.both_ways(graph.facts_of(rows, rows["answer"].to_numpy()))
        answers = queries["answer"].to_numpy("int64")
        if self.pasts_:
            past = self.pasts_[max(each for each in self.pasts_ if each < rows["time"].min())]
            return *past.features(queries.drop(columns="answer")), answers
        return *self.history_.features(queries), answers

    def loss(self, inputs: tuple[Tensor, ...], y: Tensor) -> Tensor:
        losses = functional.cross_entropy(self.module_(*inputs[:-1]), inputs[-1], reduction="none")
        return losses.view(-1, 2).mean(dim=1)

    def outputs(self, inputs: tuple[Tensor, ...]) -> Tensor:
        scores: Tensor = self.module_(*inputs)
        return scores


def _cutoffs(times: pd.Series, horizon: float) -> list[float]:
    """Times a horizon apart, going back from the last. A quarter of the facts come before all."""
    earlier = times[times < times.max()]
    if earlier.empty:
        return []
    first = min(times.quantile(0.25), earlier.max())
    cutoffs = times.max() - horizon * np.arange(_MOST_CUTOFFS, 0, -1)
    return [float(each) for each in cutoffs[cutoffs >= first]] or [float(first)]
