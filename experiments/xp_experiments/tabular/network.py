"""The torch side of `Mlp`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import xp

_MOST_WAVES = 512


class TableLayers(nn.Module):
    """h = W [s x, cos(w x + b)] + sum of the categories' vectors, then dense layers.

    The waves are the periodic embeddings of Gorishniy, Rubachev and Babenko, 2022. The scales s
    let the network mute a column.
    """

    def __init__(self, numbers: int, levels: list[int], outputs: int, shape: Any) -> None:
        super().__init__()
        waves = min(shape.frequencies, _MOST_WAVES // max(1, numbers))
        self.scales = nn.Parameter(torch.ones(numbers))
        self.frequencies = nn.Parameter(torch.randn(numbers, waves) * 1.5)
        self.phases = nn.Parameter(torch.rand(numbers, waves) * 2 * torch.pi)
        self.gains = nn.Parameter(torch.full((numbers, waves), 0.1))
        inputs = numbers * (1 + waves)
        self.first = nn.Parameter(
            torch.randn(inputs, shape.width) / (numbers + len(levels)) ** 0.5 / 2
        )
        self.vectors = nn.Parameter(torch.randn(sum(levels) + 1, shape.width) * 0.05)
        self.offsets = nn.Buffer(torch.tensor(np.cumsum([0, *levels])[:-1]))
        hidden = [
            layer
            for _ in range(shape.depth - 1)
            for layer in (nn.SiLU(), nn.Dropout(shape.dropout), nn.Linear(shape.width, shape.width))
        ]
        self.rest = nn.Sequential(*hidden, nn.SiLU(), nn.Linear(shape.width, outputs))

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        waves = self.gains * torch.cos(self.phases.addcmul(numbers[:, :, None], self.frequencies))
        inputs = torch.cat([numbers * self.scales, waves.flatten(1)], dim=1)
        hidden = self.vectors[-1].addmm(inputs, self.first)
        if len(self.offsets):
            rows = codes + self.offsets
            hidden = hidden + functional.embedding_bag(rows, self.vectors, mode="sum")
        outputs: Tensor = self.rest(hidden)
        return outputs


class TableNetwork(xp.Network):
    """`shape` is the `Mlp` that it is fitted for."""

    shape: Any

    def build(self, X: xp.Blocks, y: xp.Array) -> nn.Module:
        outputs = int(y.max()) + 1 if xp.is_classification(y) else 1
        return TableLayers(X["numbers"].shape[1], self.shape.scaler_.levels, outputs, self.shape)

    def make_optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        """Weight decay would flatten the waves."""
        waves = [self.module_.frequencies, self.module_.phases, self.module_.scales]
        others = [each for each in parameters if not any(each is wave for wave in waves)]
        groups: Any = [{"params": others}, {"params": waves, "weight_decay": 0.0}]
        return super().make_optimizer(groups)

    def inputs(self, X: xp.Blocks) -> tuple[xp.Array, ...]:
        return X["numbers"], X["codes"]

    def loss(self, inputs: tuple[Tensor, ...], y: Tensor) -> Tensor:
        outputs = self.module_(*inputs)
        if y.is_floating_point():
            return functional.mse_loss(outputs[:, 0], y.float(), reduction="none")
        return functional.cross_entropy(outputs, y, reduction="none")

    def outputs(self, inputs: tuple[Tensor, ...]) -> Tensor:
        outputs: Tensor = self.module_(*inputs)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs.softmax(dim=1)
