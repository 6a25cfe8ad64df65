"""The path model, and the rounds in which it learns to find hidden facts."""

import copy
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

import xp
from xp_experiments.knowledge_graph.data import graph
from xp_experiments.knowledge_graph.data.gaps import usual_step
from xp_experiments.knowledge_graph.network import GraphNetwork
from xp_experiments.knowledge_graph.paths.links import Links, Queries, spans_of
from xp_experiments.knowledge_graph.paths.network import PathNetwork, Reached
from xp_experiments.knowledge_graph.paths.sending import placed, rows
from xp_experiments.knowledge_graph.paths.tracing import Route, strongest_paths
from xp_experiments.knowledge_graph.paths.words import shared_words
from xp_experiments.knowledge_graph.scoring.model import known

_MOST_FACTS = 5_000_000
_MOST_HIDDEN, _HIDDEN_SHARE = 2048, 0.1  # of the facts, in one round
_FEWEST_STEPS = 8  # in a round
_FEWEST_HOPS, _MOST_HOPS = 3, 6
_PATHS_SHOWN = 5


class Paths(GraphNetwork):
    """Scores an answer by the paths that lead to it from the query's entity.

    As in NBFNet and A*Net (Zhu et al., 2021 and 2023), vectors travel outward along the facts,
    and only the most promising entities pass them on. A query's cost does not grow with the facts.

    Parameters
    ----------
    hops : int, optional
        The most links in a path. By default 3, and up to 6 in a sparse graph.
    links : int
        About how many links a query follows at each hop.
    words : bool
        Also link entities to the words that their names share.
    epochs : int
        Rounds of training. Each hides up to 2,048 facts, and learns to find them from the rest.
    device : {'cpu'}
        Its kernels run on the CPU alone.
    """

    hops: xp.Count | None = None
    links: xp.Count = 1024
    words: bool = True
    epochs: xp.Count = 72
    batch_size = 32
    learning_rate = 0.01
    device: Literal["cpu"] = "cpu"
    module_: PathNetwork = xp.learnt()
    entities_: int = xp.learnt()  # then comes one that stands for any other, and then the words
    relations_: int = xp.learnt()  # likewise, and then the relation of an entity to a word
    words_: pd.Series = xp.learnt()
    step_: float = xp.learnt()
    links_: Links = xp.learnt()

    prediction_batches = 8

    def suits(self, rows: int) -> bool:
        return super().suits(rows) and rows <= _MOST_FACTS

    def fit(self, X: Any, y: Any, sample_weight: xp.Array | None = None) -> Self:
        super().fit(X, y, sample_weight)
        self.links_ = self.linked(graph.facts_of(X["rows"], y).drop_duplicates())
        return self

    def build(self, X: xp.Blocks, y: xp.Array) -> nn.Module:
        facts, outline = graph.facts_of(X["rows"], y), graph.outline()
        if len(facts) > _MOST_FACTS:
            limit = f"Paths takes up to {_MOST_FACTS:,} facts."
            raise xp.InputError(f"{limit} This graph has {len(facts):,}.")
        trained = int(facts[list(graph.SIDES)].max(axis=None)) + 1
        self.entities_ = max(trained, len(outline.entities))
        self.relations_, self.step_ = int(facts["relation"].max()) + 1, usual_step(facts)
        self.words_ = shared_words(outline.entities[: None if self.words else 0])
        to_reach_all = np.log(trained) / np.log(max(2, 2 * len(facts) / trained))
        hops = self.hops or int(np.clip(round(to_reach_all), _FEWEST_HOPS, _MOST_HOPS))
        xp.current().report.numbers |= {"hops": hops}
        return PathNetwork(self._directions, hops)

    def make_trainer(self, examples: xp.Examples) -> xp.Trainer:
        hidden = _hidden_count(len(examples.y))
        sized = copy.copy(self)
        sized.batch_size = min(self.batch_size, -(-hidden // _FEWEST_STEPS))
        return RoundTrainer(sized, examples)

    def linked(self, facts: pd.DataFrame) -> Links:
        first_word, words = self.entities_ + 1, self.words_.cat
        tails = first_word + words.codes.astype(np.int64)
        naming = {"head": self.words_.index, "relation": self.relations_ + 1, "tail": tails}
        facts = pd.concat([facts, pd.DataFrame(naming)])
        return Links(facts, first_word + len(words.categories), self._directions, self.step_)

    def inputs(self, X: xp.Blocks) -> tuple[xp.Array, ...]:
        queries = X["rows"]
        directions = 2 * known(queries["relation"], self.relations_) + queries["side"].to_numpy()
        return known(queries["entity"], self.entities_), directions, spans_of(queries)

    def loss(self, inputs: tuple[Tensor, ...], y: Tensor) -> Tensor:
        """Cross-entropy over all entities, with each fact asked from both ends."""
        given, directions, spans = (each.numpy() for each in inputs)
        entities, answers = np.r_[given, y.numpy()], np.r_[y.numpy(), given]
        reached = self._reach(entities, np.r_[directions, directions ^ 1], np.r_[spans, spans])
        cells, roles, count = reached.cells, self.links_.roles, len(answers)
        sizes = torch.from_numpy(np.bincount(roles)).log()
        priors = (reached.priors + sizes).log_softmax(dim=1) - sizes

        def prior(askers: xp.Array, entities: xp.Array) -> Tensor:
            return rows(priors.flatten(), askers * len(sizes) + roles[entities])

        lifted = (prior(cells.askers, cells.entities) + reached.lifts).clamp_max(40).exp()
        found = np.flatnonzero(cells.entities == answers[cells.askers])
        lifts = placed(functional.softplus(rows(reached.lifts, found)), cells.askers[found], count)
        own = prior(np.arange(count), answers) + lifts
        return (placed(lifted, cells.askers, count).log1p() - own).view(2, -1).mean(dim=0)

    def outputs(self, inputs: tuple[Tensor, ...]) -> Tensor:
        """Queries often repeat, and each is answered once."""
        entities, directions, spans = (each.numpy() for each in inputs)
        keys = np.column_stack([entities, directions, np.nan_to_num(spans)])
        _, distinct, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        reached = self._reach(entities[distinct], directions[distinct], spans[distinct])
        scores = reached.priors.numpy().take(self.links_.roles, axis=1)
        lifts = functional.softplus(reached.lifts).numpy()
        scores[reached.cells.askers, reached.cells.entities] += lifts
        return torch.from_numpy(scores[places, : self.entities_])

    def paths(self, query: pd.DataFrame, answer: int, names: graph.Names) -> list[str]:
        """The strongest paths from one query to an answer, in words."""
        reached = self._reach(*self.inputs(xp.Blocks({"rows": query})))
        found = strongest_paths(reached, self.links_, answer, _PATHS_SHOWN)
        given = int(query["entity"].iloc[0])
        return [f"Path {gain:+.2f}: {self._written(given, path, names)}" for path, gain in found]

    def _written(self, given: int, path: Route, names: graph.Names) -> str:
        links, text = self.links_, str(names.entities[given])
        nodes = [*names.entities, "", *(f"'{word}'" for word in self.words_.cat.categories)]
        for link in path:
            relation, side = divmod(links.ways[link], 2)
            label = names.relations[relation] if relation < self.relations_ else "is named with"
            if links.spans is not None and relation < self.relations_:
                label += ", " + " to ".join(names.dates(np.unique(links.spans[link])))
            arrow = f"-[{label}]->" if side == graph.TAIL else f"<-[{label}]-"
            text += f" {arrow} {nodes[links.targets[link]]}"
        return text

    def _reach(self, entities: xp.Array, directions: xp.Array, spans: xp.Array) -> Reached:
        reached: Reached = self.module_(
            self.links_, Queries(entities, directions, spans), self.links
        )
        return reached

    @property
    def _directions(self) -> int:
        return 2 * (self.relations_ + 2)


class RoundTrainer(xp.Trainer):
    """An epoch hides some facts from the links, and trains on those. To forecast, it hides all
    that follow a cutoff, and trains on some that lie within the horizon."""

    network: Paths

    def __init__(self, network: Paths, examples: xp.Examples) -> None:
        super().__init__(network, examples)
        facts = graph.facts_of(examples.X["rows"], examples.y)
        self.facts = facts.iloc[self.training].drop_duplicates()

    def train_epoch(self, epoch: int, rng: np.random.Generator) -> float:
        asked = shown = facts = self.facts
        if (horizon := graph.outline().horizon) and facts["time"].nunique() > 1:
            earlier = facts["time"][facts["time"] < facts["time"].max()]
            cutoff = earlier.quantile(rng.uniform(0.5, 1), interpolation="lower")
            shown, later = facts[facts["time"] <= cutoff], facts[facts["time"] > cutoff]
            asked = later[later["time"] <= max(cutoff + horizon, later["time"].min())]
        count = min(_hidden_count(len(facts)), len(asked))
        self.training = rng.choice(asked.index, count, replace=False)
        self.network.links_ = self.network.linked(shown.drop(self.training, errors="ignore"))
        return super().train_epoch(epoch, rng)


def _hidden_count(facts: int) -> int:
    return max(1, min(_MOST_HIDDEN, int(facts * _HIDDEN_SHARE)))
