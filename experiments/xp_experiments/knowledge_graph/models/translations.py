"""The TransX family: a relation moves the head to near the tail."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

import xp
from xp_experiments.knowledge_graph.embedding import Embedding
from xp_experiments.knowledge_graph.scoring.model import EmbeddingTable
from xp_experiments.knowledge_graph.similarity import Euclidean, Manhattan, Similarity
from xp_experiments.knowledge_graph.training.fused import FusedTrainer
from xp_experiments.knowledge_graph.training.trainer import GraphTrainer

_POINTS_AND_MOVES = ("entities", "relations", "times")
_MOST_FUSED_NEGATIVES = 64  # with more, matrix products are faster


class TransE(Embedding):
    """-|h + r - t| (Bordes et al., 2013).

    Parameters
    ----------
    distance : {'l1', 'l2'}
        The norm.
    inverse : bool
        Give head queries a vector of their own in place of -r.
    normalise : {'nothing', 'entities', 'all'}
        The vectors that are scaled to length one as they are looked up. With `entities`, the
        translations too start at that length.
    """

    distance: Literal["l1", "l2"] = "l2"
    inverse: bool = True
    normalise: Literal["nothing", "entities", "all"] = "nothing"

    @property
    def has_inverses(self) -> bool:
        """A side that is never corrupted would leave its vectors untrained."""
        return self.inverse and self.corrupt in ("both", "either")

    @property
    def relation_width(self) -> int:
        return self.width_

    def tables(self) -> dict[str, EmbeddingTable]:
        relations = self.table(
            "direction" if self.has_inverses else "relation", self.relation_width
        )
        return {"entities": self.table("entity"), "relations": relations}

    def build(self, X: xp.Blocks, y: xp.Array) -> nn.Module:
        module = super().build(X, y)
        for name, table in module.named_children() if self.normalise == "entities" else ():
            if isinstance(table, EmbeddingTable) and name in _POINTS_AND_MOVES:
                table.weight.data = functional.normalize(table.weight.data, dim=-1)
        return module

    def is_normalised(self, table: str) -> bool:
        tables = {"nothing": (), "entities": ("entities",), "all": _POINTS_AND_MOVES}
        return table == "normals" or table in tables[self.normalise]

    def lookup(self, table: str, ids: Tensor) -> Tensor:
        return self.scaled(table, super().lookup(table, ids))

    def exported(self, table: str, count: int) -> Tensor:
        return self.scaled(table, super().exported(table, count))

    def scaled(self, table: str, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors, dim=-1) if self.is_normalised(table) else vectors

    def relate(self, relations: Tensor, sides: Tensor, times: Tensor) -> Tensor:
        if self.has_inverses:
            return self.translation(2 * relations + sides, times) * (1 - 2 * sides)[..., None]
        return self.translation(relations, times) * (1 - 2 * sides)[..., None]

    def translation(self, relations: Tensor, times: Tensor) -> Tensor:
        """From head to tail, given rows of the table of relations."""
        return self.lookup("relations", relations)

    def move(self, given: Tensor, relation: Tensor) -> Tensor:
        return given + relation

    @property
    def similarity(self) -> Similarity:
        return Manhattan() if self.distance == "l1" else Euclidean()

    def trainer_class(self) -> type[GraphTrainer]:
        is_fusable = (
            type(self) in (TransE, TTransE, TransH, TransD)  # a subclass has its own score
            and self.relation_width == self.width_
            and self.objective == "margin"
            and self.negatives <= _MOST_FUSED_NEGATIVES
            and not (self.regularisation or self.weight_decay or self.gradient_clip)
            and xp.devices.world_size() == 1
            and xp.devices.select(self.device).type == "cpu"
        )
        return FusedTrainer if is_fusable else GraphTrainer


class TTransE(TransE):
    """-|h + r + time - t| (Leblay and Chekol, 2018)."""

    learning_rate = 0.2
    usual_visits = 2_000_000
    needs_dates = True

    def tables(self) -> dict[str, EmbeddingTable]:
        return super().tables() | {"times": self.table("time")}

    def translation(self, relations: Tensor, times: Tensor) -> Tensor:
        return super().translation(relations, times) + self.lookup("times", times)


class TransH(TransE):
    """Entities are projected onto the relation's hyperplane (Wang et al., 2014)."""

    negatives = 256
    projects = True

    def tables(self) -> dict[str, EmbeddingTable]:
        return super().tables() | {"normals": self.table("relation", scale=1)}

    def embed(self, entities: Tensor, relations: Tensor) -> Tensor:
        vectors, normal = self.lookup("entities", entities), self.lookup("normals", relations)
        return torch.addcmul(vectors, torch.einsum("rnd,rkd->rnk", vectors, normal), -normal)


class _InRelationSpace(TransE):
    """A translation in a space of the relation's own.

    Parameters
    ----------
    relation_dimensions : int, optional
        The size of that space. By default, that of an entity's vector.
    """

    relation_dimensions: xp.Count | None = None
    negatives = 256
    projects = True

    @property
    def relation_width(self) -> int:
        return self.relation_dimensions or self.width_


class TransR(_InRelationSpace):
    """Entities go through the relation's matrix (Lin et al., 2015), at first the identity."""

    popular = 0.3
    regularisation = 2e-3
    learning_rate = 0.35
    usual_dimensions = 128

    def tables(self) -> dict[str, EmbeddingTable]:
        start = torch.eye(self.width_, self.relation_width).flatten()
        matrices = EmbeddingTable(
            "relation", start.repeat(self.sizes_["relation"] + 1, 1), lr_scale=0.03
        )
        return super().tables() | {"matrices": matrices}

    def embed(self, entities: Tensor, relations: Tensor) -> Tensor:
        matrices = self.lookup("matrices", relations).view(-1, self.width_, self.relation_width)
        return self.scaled("entities", self.lookup("entities", entities) @ matrices)


class TransD(_InRelationSpace):
    """Entities go through I + r' e'ᵀ, of a second vector for each (Ji et al., 2015)."""

    def tables(self) -> dict[str, EmbeddingTable]:
        return super().tables() | {
            "entity_projections": self.table("entity", lr_scale=0.3),
            "relation_projections": self.table("relation", self.relation_width, lr_scale=0.3),
        }

    def embed(self, entities: Tensor, relations: Tensor) -> Tensor:
        vectors = self.lookup("entities", entities)
        amounts = (vectors * self.lookup("entity_projections", entities)).sum(dim=2, keepdim=True)
        if self.relation_width != self.width_:
            vectors = functional.pad(vectors, (0, self.relation_width - self.width_))
        direction = self.lookup("relation_projections", relations)
        return self.scaled("entities", torch.addcmul(vectors, amounts, direction))
