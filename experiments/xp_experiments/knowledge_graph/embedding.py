"""The base of embedding models: a scoring model with its trainer and its export."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

from torch import Tensor, nn

import xp
from xp_experiments.knowledge_graph.data.graph import Names
from xp_experiments.knowledge_graph.scoring.model import EmbeddingTable, ScoringModel
from xp_experiments.knowledge_graph.training.optimizer import RowOptimizer
from xp_experiments.knowledge_graph.training.trainer import GraphTrainer

_FEWEST_EPOCHS, _MOST_EPOCHS = 3, 100


class Embedding(ScoringModel):
    """The base of embedding models, which samples negatives, trains, ranks and exports.

    A fact scores `similarity(move(embed(given), relate(relation)), embed(answer))`. A subclass
    needs `move`, and may override the others, `tables`, `judge` and `penalty`.
    """

    def make_optimizer(self, parameters: Iterable[nn.Parameter]) -> Any:
        lr_scales = {table.weight: table.lr_scale for _, table in self.named_tables()}
        return RowOptimizer(
            {parameter: lr_scales.get(parameter, 1.0) for parameter in parameters},
            self.learning_rate,
            adaptive=self.optimizer == "adagrad",
            weight_decay=self.weight_decay,
            clip=self.gradient_clip,
        )

    def trainer_class(self) -> type[GraphTrainer]:
        return GraphTrainer

    def make_trainer(self, examples: xp.Examples) -> xp.Trainer:
        sized, facts = copy.copy(self), len(examples.y)
        if self.epochs is None:
            usual = min(max(self.usual_visits / facts, _FEWEST_EPOCHS), _MOST_EPOCHS)
            sized.epochs = max(1, round(self.length * usual))
        if self.regularisation is None:
            sized.regularisation = self.usual_regularisation(facts / self.sizes_["entity"])
        chosen = {"epochs": sized.epochs or 0, "regularisation": sized.regularisation or 0}
        xp.current().report.numbers |= chosen | {"dimensions": self.width_}
        return sized.trainer_class()(sized, examples)

    def usual_regularisation(self, facts_per_entity: float) -> float:
        return 0.0

    def embeddings(self, names: Names) -> Iterator[tuple[str, Sequence[str], xp.Array]]:
        """Each table with the names of its rows."""
        relations = names.relations[: self.sizes_["relation"]].tolist()
        labels = {
            "entity": names.entities[: self.sizes_["entity"]].tolist(),
            "relation": relations,
            "direction": [name + mark for name in relations for mark in ("", " (inverse)")],
            "time": names.dates(self.times_) if self.needs_dates else [],
        }
        for name, table in self.named_tables():
            yield name, labels[table.per], self.exported(name, len(labels[table.per])).numpy()

    def exported(self, table: str, count: int) -> Tensor:
        return cast(EmbeddingTable, self.module_.get_submodule(table)).weight.detach()[:count]
