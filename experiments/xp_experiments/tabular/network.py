"""The torch side of `Mlp`."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import xp

_MOST_WAVES, _MOST_RAMPS = 512, 768
_RAMP_HEIGHT = 0.45


class TableLayers(nn.Module):
    """h = W [s x, cos(w x + b)] + sum of the categories' vectors, then dense layers.

    The waves are the periodic embeddings of Gorishniy, Rubachev and Babenko, 2022. The scales s
    let the network mute a column.
    """

    def __init__(self, numbers: xp.Array, levels: list[int], outputs: int, shape: Any) -> None:
        super().__init__()
        count = numbers.shape[1]
        self.scales = nn.Parameter(torch.ones(count))
        plain = torch.randn(count, shape.width)
        first = torch.cat([plain, self.build_embedding(numbers, shape)])
        self.first = nn.Parameter(first / (count + len(levels)) ** 0.5 / 2)
        self.vectors = nn.Parameter(torch.randn(sum(levels) + 1, shape.width) * 0.05)
        self.offsets = nn.Buffer(torch.tensor(np.cumsum([0, *levels])[:-1]))
        hidden = [
            layer
            for _ in range(shape.depth - 1)
            for layer in (nn.SiLU(), nn.Dropout(shape.dropout), nn.Linear(shape.width, shape.width))
        ]
        self.rest = nn.Sequential(*hidden, nn.SiLU(), nn.Linear(shape.width, outputs))

    def build_embedding(self, numbers: xp.Array, shape: Any) -> Tensor:
        """Gives the first layer's starting weights for the embedded numbers."""
        count = numbers.shape[1]
        waves = min(shape.frequencies, _MOST_WAVES // max(1, count))
        self.frequencies = nn.Parameter(torch.randn(count, waves) * 1.5)
        self.phases = nn.Parameter(torch.rand(count, waves) * 2 * torch.pi)
        self.gains = nn.Parameter(torch.full((count, waves), 0.1))
        return torch.randn(count * waves, shape.width)

    def embedded(self, numbers: Tensor) -> Tensor:
        waves = self.gains * torch.cos(self.phases.addcmul(numbers[:, :, None], self.frequencies))
        return waves.flatten(1)

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        inputs = torch.cat([numbers * self.scales, self.embedded(numbers)], dim=1)
        hidden = self.vectors[-1].addmm(inputs, self.first)
        if len(self.offsets):
            rows = codes + self.offsets
            hidden = hidden + functional.embedding_bag(rows, self.vectors, mode="sum")
        *layers, last = self.rest
        for layer in layers:
            hidden = layer(hidden)
        with torch.autocast(hidden.device.type, enabled=False):  # bfloat16 has three digits
            outputs: Tensor = last(hidden.float())
        return outputs


class BinnedLayers(TableLayers):
    """The same paper's piecewise-linear embeddings: a ramp between each two quantiles.

    Their weights start at zero, so the network starts smooth.
    """

    def build_embedding(self, numbers: xp.Array, shape: Any) -> Tensor:
        levels = np.linspace(0, 1, min(shape.bins, _MOST_RAMPS // max(1, numbers.shape[1])) + 1)
        knots = [np.unique(np.quantile(each, levels, method="nearest")) for each in numbers.T]
        ramps = [(n, *pair) for n, each in enumerate(knots) for pair in pairwise(each)]
        table = torch.tensor([each for each in ramps if len(knots[each[0]]) > 2]).float()
        origins, starts, ends = table.reshape(-1, 3).T
        self.origins = nn.Buffer(origins.long())
        self.slopes = nn.Buffer(_RAMP_HEIGHT / (ends - starts).clamp(min=1e-6))
        self.middles = nn.Buffer((starts + ends) / 2)
        return torch.zeros(len(origins), shape.width)

    def embedded(self, numbers: Tensor) -> Tensor:
        ramps = numbers.index_select(1, self.origins).sub_(self.middles).mul_(self.slopes)
        return ramps.clamp_(-_RAMP_HEIGHT / 2, _RAMP_HEIGHT / 2)


class TableNetwork(xp.Network):
    """`shape` is the `Mlp` that it is fitted for."""

    shape: Any
    mixed_precision = True

    def build(self, X: xp.Blocks, y: xp.Array) -> nn.Module:
        outputs = int(y.max()) + 1 if xp.is_classification(y) else 1
        layers = BinnedLayers if self.shape.bins else TableLayers
        return layers(X["numbers"], self.shape.scaler_.levels, outputs, self.shape)

    def make_optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        """Muon takes the dense layers. Weight decay would flatten the waves."""
        layers: Any = self.module_
        optimizer = super().make_optimizer([layers.first, *layers.rest.parameters()])
        for name, each in layers.named_parameters(recurse=False):
            if name != "first":
                decay = self.weight_decay if name in ("vectors", "gains") else 0.0
                optimizer.add_param_group({"params": [each], "weight_decay": decay})
        for group in optimizer.param_groups:
            group["betas"] = 0.9, 0.95
        return optimizer

    def inputs(self, X: xp.Blocks) -> tuple[xp.Array, ...]:
        return X["numbers"], X["codes"]

    def loss(self, inputs: tuple[Tensor, ...], y: Tensor) -> Tensor:
        outputs = self.module_(*inputs)
        if y.is_floating_point():
            return functional.mse_loss(outputs[:, 0], y.float(), reduction="none")
        smoothing = self.shape.label_smoothing
        return functional.cross_entropy(outputs, y, reduction="none", label_smoothing=smoothing)

    def outputs(self, inputs: tuple[Tensor, ...]) -> Tensor:
        outputs: Tensor = self.module_(*inputs)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs.softmax(dim=1)
