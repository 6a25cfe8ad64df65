"""The network: dense layers over the features, and a convolution over any block of words."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

import xp
from xp_experiments.reply_ranking.features.embeddings import Lookup
from xp_experiments.reply_ranking.task import GRADES


class _Scaling(nn.Module):
    centre: Tensor
    spread: Tensor
    weight: Tensor

    def __init__(self, tables: list[xp.Array], settings: "ReplyNetwork") -> None:
        super().__init__()
        widths = np.array([table.shape[1] for table in tables])
        weights = np.sqrt(np.minimum(1, (settings.block_weight or np.inf) / widths))
        means, stds = (np.hstack(each) for each in zip(*map(xp.mean_and_std, tables), strict=True))
        spreads = stds.clip(settings.least_spread)
        buffers = {"centre": means, "spread": spreads, "weight": np.repeat(weights, widths)}
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.limit = settings.most_deviations or np.inf

    def forward(self, numbers: Tensor) -> Tensor:
        return ((numbers - self.centre) / self.spread).clamp(-self.limit, self.limit) * self.weight


class _ReplyLayers(nn.Module):
    def __init__(self, X: xp.Blocks, settings: "ReplyNetwork") -> None:
        super().__init__()
        self.scaling = _Scaling(_tables(X), settings)
        width = len(self.scaling.centre)
        if (words := _words(X)) is not None:
            _, texts, _, size = words.shape
            self.convolution = nn.Conv1d(size, settings.filters, kernel_size=3, padding=1)
            width += texts * settings.filters
        self.heads = nn.ModuleList(_dense(width, settings) for _ in range(settings.heads))

    def forward(self, numbers: Tensor, words: Tensor | None = None) -> Tensor:
        parts = [self.scaling(numbers)]
        if words is not None:  # (rows, texts, words, size)
            windows = self.convolution(words.flatten(0, 1).transpose(1, 2))
            parts.append(windows.relu().amax(dim=2).reshape(len(words), -1))
        joined = torch.cat(parts, dim=1)
        return torch.stack([head(joined) for head in self.heads], dim=2)  # (rows, grades, heads)


def _dense(width: int, settings: "ReplyNetwork") -> nn.Module:
    layers: list[nn.Module] = [nn.Dropout(settings.input_dropout)]
    for hidden in settings.hidden:
        layers += [nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(settings.dropout)]
        width = hidden
    return nn.Sequential(*layers, nn.Linear(width, len(GRADES)))


class ReplyNetwork(xp.Network):
    """Tells the three grades apart. The score is P(good) - P(bad).

    Parameters
    ----------
    hidden : tuple of int
        The sizes of the hidden layers.
    heads : int
        How many networks are trained together and averaged.
    filters : int
        The convolution's channels, for a block of words.
    dropout, input_dropout : float
        The dropout rates after hidden layers and on the input.
    least_spread : float
        The smallest deviation that a column is divided by, so that a rare grammeme is not blown up.
    most_deviations : float, optional
        Standardised values are clipped here.
    block_weight : int, optional
        A block of more columns is scaled down to weigh as much as so many, so that vectors do not
        drown the counters.
    """

    hidden: tuple[int, ...] = (128,)
    heads: int = 3
    filters: int = 32
    dropout: float = 0.4
    input_dropout: float = 0.1
    least_spread: float = 0.05
    most_deviations: float | None = 5
    block_weight: int | None = 24
    epochs = 7
    batch_size = 128
    learning_rate = 2e-3
    weight_decay = 0.1

    def build(self, X: xp.Blocks, y: xp.Array) -> nn.Module:
        if all(isinstance(block, Lookup) for block in X.named.values()):
            raise xp.InputError("The network needs a feature set besides the rarest words.")
        return _ReplyLayers(X, self)

    def prepare(self, X: xp.Blocks) -> xp.Blocks:
        return xp.Blocks({"numbers": np.hstack(_tables(X)), "words": _words(X)})

    def inputs(self, X: xp.Blocks) -> tuple[Any, ...]:
        return (X["numbers"], X["words"].vectors()) if "words" in X else (X["numbers"],)

    def loss(self, inputs: tuple[Tensor, ...], y: Tensor) -> Tensor:
        grades = y.long()[:, None].expand(-1, self.heads)
        return functional.cross_entropy(self.module_(*inputs), grades, reduction="none").mean(dim=1)

    def outputs(self, inputs: tuple[Tensor, ...]) -> Tensor:
        bad, _, good = torch.softmax(self.module_(*inputs), dim=1).mean(dim=2).unbind(dim=1)
        return good - bad


def _words(X: xp.Blocks) -> Lookup | None:
    return next((block for block in X.named.values() if isinstance(block, Lookup)), None)


def _tables(X: xp.Blocks) -> list[xp.Array]:
    blocks = (block for block in X.named.values() if not isinstance(block, Lookup))
    return [
        np.ascontiguousarray(each.toarray() if sparse.issparse(each) else each, dtype=np.float32)
        for each in blocks
    ]
