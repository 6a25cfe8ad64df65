"""The torch module that `FineTuner` trains: a backbone's upper blocks under a linear head."""

from typing import Any

import torch
from torch import Tensor, nn

from xp.pretrained.backbone import Backbone, Upper

_NORM = 4.0  # of the vector that the head gets


class TunedLayers(nn.Module):
    """It is pickled as the backbone's name and the weights that training changes."""

    def __init__(self, backbone: Backbone, texts: int, dropout: float) -> None:
        super().__init__()
        self.arguments = backbone, texts, dropout
        self.upper = Upper(backbone, dropout)
        if texts > 1:  # which tells the tuned blocks whose each token is
            self.sides = nn.Parameter(torch.randn(texts, backbone.network.config.hidden_size) / 50)

    def add_head(self, vectors: Tensor, outputs: int) -> None:
        """Its inputs are standardised as these vectors would be."""
        spread = vectors.std(dim=0, correction=0)
        spread = spread + spread.mean() / 10 + 1e-6
        self.centre = nn.Buffer(vectors.mean(dim=0))
        self.scale = nn.Buffer(_NORM / len(spread) ** 0.5 / spread)
        self.head = nn.Linear(len(spread), outputs, device=vectors.device)

    def pooled(self, *batch: Tensor) -> Tensor:
        if hasattr(self, "sides"):
            states, parts = batch
            batch = states.float() + parts.mT @ self.sides, parts
        return self.upper.backbone.pooled(self.upper, *batch)

    def standardised(self, vectors: Tensor) -> Tensor:
        return (vectors - self.centre) * self.scale

    def forward(self, *batch: Tensor) -> Tensor:
        vectors = self.pooled(*batch)
        with torch.autocast(vectors.device.type, enabled=False):
            outputs: Tensor = self.head(self.standardised(vectors))
        return outputs

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_tuned_layers, (self.arguments, dict(self.state_dict()))


def restore_tuned_layers(arguments: tuple[Any, ...], weights: dict[str, Tensor]) -> TunedLayers:
    with torch.random.fork_rng([]):
        layers = TunedLayers(*arguments)
        layers.add_head(weights["centre"][None], len(weights["head.bias"]))
    layers.load_state_dict(weights)
    return layers.eval()
