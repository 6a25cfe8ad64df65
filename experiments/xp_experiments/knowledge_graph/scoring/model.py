"""An embedding model's tables, its loss, and its scores of all entities."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

import xp
from xp_experiments.knowledge_graph.data.graph import TIMES
from xp_experiments.knowledge_graph.network import GraphNetwork
from xp_experiments.knowledge_graph.scoring.batch import Batch
from xp_experiments.knowledge_graph.scoring.losses import Scores, hinge, sampled_softmax
from xp_experiments.knowledge_graph.similarity import Dot, Similarity

Per = Literal["entity", "relation", "direction", "time"]

_MOST_NUMBERS = 64_000_000  # in the entity table, unless `dimensions` is given: 256 MB
_ENTITIES_AT_ONCE = 1 << 16
_TIMES_IN_A_SPAN = 5  # a query with a start and an end gets their mean relation vector


class EmbeddingTable(nn.Embedding):
    """A vector for each entity, relation, direction of a relation, or time. Direction
    `2 * relation + side` is that relation when the side is asked for. `lr_scale` scales its
    learning rate."""

    def __init__(self, per: Per, start: Tensor, lr_scale: float = 1.0) -> None:
        super().__init__(len(start), start.shape[1], sparse=True, _weight=start)
        self.per, self.lr_scale = per, lr_scale


class ScoringModel(GraphNetwork):
    """A fact scores `similarity(move(embed(given), relate(relation)), embed(answer))`.

    A subclass adds to `tables` and overrides some of those four, and perhaps `judge` or
    `penalty`. If its `embed` depends on the relation, it sets `projects`. A size that is
    left as None follows the graph.

    Parameters
    ----------
    dimensions : int, optional
        Real numbers in a vector. The default shrinks to keep the entity table within 256 MB.
    objective : {'softmax', 'margin'}
        A softmax over sampled negatives, or the hinge against their mean score.
    margin : float
        The hinge's margin.
    corrupt : {'both', 'head', 'tail', 'either'}
        Which end of a fact is replaced by negatives. `either` draws one for each batch.
    negatives : int
        How many are drawn for each side.
    sharing : int, optional
        How many facts share their negatives. By default the whole batch.
    popular : float
        The share of negatives that is drawn by how many facts an entity has.
    regularisation : float, optional
        The weight of `penalty`.
    initial_scale : float
        Vectors start uniform within plus and minus this.
    epochs : int, optional
        Passes over the facts. By default 3 to 100, fewer on a larger graph.
    length : float
        What the default number of epochs is multiplied by.
    batch_size : int
        Facts in a batch, and at most a sixteenth of them.
    optimizer : {'adagrad', 'sgd'}
        The sparse optimiser.
    """

    _: KW_ONLY
    dimensions: xp.Count | None = None
    objective: Literal["softmax", "margin"] = "softmax"
    margin: xp.Amount = 1.0
    corrupt: Literal["both", "head", "tail", "either"] = "both"
    negatives: xp.Count = 1024
    sharing: xp.Count | None = None
    popular: xp.Share = 0.5
    regularisation: xp.Amount | None = 1e-3
    initial_scale: xp.Amount = 0.1
    epochs: xp.Count | None = None  # type: ignore[assignment]
    length: xp.Amount = 1.0
    batch_size: xp.Count = 1024
    optimizer: Literal["adagrad", "sgd"] = "adagrad"
    learning_rate = 0.3
    weight_decay = 0.0
    warmup = 0.0
    width_: int = xp.learnt()
    sizes_: dict[str, int] = xp.learnt()
    times_: xp.Array = xp.learnt()

    usual_dimensions: ClassVar[int] = 256
    usual_visits: ClassVar[int] = 3_200_000  # epochs times facts
    projects: ClassVar[bool] = False
    needs_dates: ClassVar[bool] = False
    distributed = True

    def tables(self) -> dict[str, EmbeddingTable]:
        return {"entities": self.table("entity"), "relations": self.table("direction")}

    def embed(self, entities: Tensor, relations: Tensor) -> Tensor:
        """Ids of shape (1 or runs, n) and (runs, 1) give vectors: (1 or runs, n, width)."""
        return self.lookup("entities", entities)

    def relate(self, relations: Tensor, sides: Tensor, times: Tensor) -> Tensor:
        """A vector for each query. The three arguments broadcast together."""
        return self.lookup("relations", 2 * relations + sides)

    def move(self, given: Tensor, relation: Tensor) -> Tensor:
        """Where the answer is expected."""
        raise NotImplementedError

    @property
    def similarity(self) -> Similarity:
        return Dot()

    def judge(self, scores: Scores, batch: Batch) -> Tensor:
        """The loss of each fact."""
        if self.objective == "margin":
            return hinge(scores, self.margin)
        return sampled_softmax(scores, batch, self.sizes_["entity"])

    def penalty(self, ends: Tensor, relation: Tensor, batch: Batch) -> Tensor:
        """What `regularisation` weighs, as (runs, length)."""
        return ends.square().sum(dim=(2, 3)) + relation.square().sum(dim=3).mean(dim=2)

    def table(
        self, per: Per, width: int | None = None, scale: float | None = None, lr_scale: float = 1.0
    ) -> EmbeddingTable:
        """Uniform within ± `scale`. The last entity and relation stand for all unknown ones."""
        relations = self.sizes_["relation"] + 1
        scale = self.initial_scale if scale is None else scale
        rows = {"entity": self.sizes_["entity"] + 1, "relation": relations}
        rows |= {"direction": 2 * relations, "time": len(self.times_)}
        return EmbeddingTable(
            per, torch.empty(rows[per], width or self.width_).uniform_(-scale, scale), lr_scale
        )

    def lookup(self, table: str, ids: Tensor) -> Tensor:
        vectors: Tensor = self.module_.get_submodule(table)(ids)
        return vectors

    def losses(self, batch: Batch) -> Tensor:
        """The loss of each fact. Each entity is looked up once for both sides."""
        of_run, sides = batch.relations[:, :1], torch.arange(2, device=batch.ends.device)
        ends = self.embed(batch.ends.flatten(1), of_run).unflatten(1, (-1, 2))
        negatives = self.embed(batch.negatives.flatten(1), of_run)
        negatives = negatives.reshape(-1, batch.negatives.shape[2], negatives.shape[2])
        relation = self.relate(
            batch.relations[..., None], sides[batch.sides], batch.times[..., None]
        )
        given, answers = batch.given_and_answers(ends)
        queries, similarity = self.move(given, relation), self.similarity
        negative = similarity.crossed(
            queries.reshape(len(negatives), -1, queries.shape[3]), negatives
        )
        positive = similarity.paired(queries, answers).flatten(0, 1)
        loop = similarity.paired(queries, given) if self.objective == "softmax" else positive
        scores = Scores(positive, negative.view(*positive.shape, -1), loop.view_as(positive))
        losses = self.judge(scores, batch)
        if self.regularisation:
            losses = losses + self.regularisation * self.penalty(ends, relation, batch).flatten()
        return losses

    def build(self, X: xp.Blocks, y: xp.Array) -> nn.Module:
        rows = X["rows"]
        if self.needs_dates and "time" not in rows:
            raise xp.InputError(f"{type(self).__name__} needs a date as each fact's fourth column.")
        entities = int(max(rows["entity"].max(), y.max())) + 1
        self.sizes_ = {"entity": entities, "relation": int(rows["relation"].max()) + 1}
        self.times_ = np.unique(rows.filter(TIMES)) if self.needs_dates else np.zeros(1)
        affordable = max(32, _MOST_NUMBERS // entities // 32 * 32)
        self.width_ = self.dimensions or min(self.usual_dimensions, affordable)
        return nn.ModuleDict(self.tables())

    @torch.no_grad()
    def average_unknown(self) -> None:
        """An entity that no training fact names is taken for an average one."""
        for _, table in self.named_tables():
            if table.per == "entity":
                table.weight[-1] = table.weight[:-1].mean(dim=0)

    def time_codes(self, rows: pd.DataFrame) -> xp.Array:
        """A column of the nearest times that training has, and another for any ends."""
        if not self.needs_dates:
            return np.zeros((len(rows), 1), dtype=np.int32)
        middles = (self.times_[1:] + self.times_[:-1]) / 2
        return np.asarray(np.searchsorted(middles, rows.filter(TIMES)))

    def predict(self, X: Any) -> xp.Array:
        device = xp.devices.select(self.device, for_training=False)
        with xp.devices.deterministic(0), xp.devices.on_device(self.module_, device):
            return self.score_all(X["rows"], device)

    @torch.no_grad()
    def score_all(self, rows: pd.DataFrame, device: torch.device) -> xp.Array:
        """A score for each query and each entity that training has."""
        count = self.sizes_["entity"]
        columns = [known(rows[name], size) for name, size in self.sizes_.items()]
        codes = self.time_codes(rows)
        if codes.shape[1] > 1:
            codes = np.linspace(codes[:, 0], codes[:, 1], _TIMES_IN_A_SPAN, axis=1, dtype=np.int64)
        columns += [rows["side"].to_numpy(np.int64), codes]
        entities, relations, sides, times = xp.devices.to_tensors(columns, device)
        # Consecutive queries of one relation share the projection of the entities.
        lengths = relations.unique_consecutive(return_counts=True)[1].tolist()
        runs = []
        for run in torch.arange(len(rows), device=device).split(
            lengths if self.projects else len(rows)
        ):
            of_run = relations[None, run[:1]]
            relation = torch.stack(
                [self.relate(relations[run], sides[run], each) for each in times[run].T]
            ).mean(dim=0)
            queries = self.move(self.embed(entities[None, run], of_run), relation)
            blocks = [
                self.similarity.crossed(queries, self.embed(some[None], of_run))[0]
                for some in torch.arange(count, device=device).split(_ENTITIES_AT_ONCE)
            ]
            runs.append(_joined(blocks, dim=1))
        return _joined(runs, dim=0).cpu().numpy()

    def named_tables(self) -> list[tuple[str, EmbeddingTable]]:
        children = self.module_.named_children()
        return [(name, child) for name, child in children if isinstance(child, EmbeddingTable)]


def _joined(parts: list[Tensor], dim: int) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim)


def known(codes: pd.Series, count: int) -> xp.Array:
    """Codes below `count` as they are, and `count` for any name that training lacks."""
    return np.where((codes < 0) | (codes >= count), count, codes).astype(np.int64)
