"""What the trainer needs of a network: its settings, its module and its loss."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from xp.core import Array
from xp.core.component import Amount, Count, Share, learnt
from xp.features.blocks import Blocks
from xp.features.sequences import Sequences
from xp.models.model import Model
from xp.models.muon import Muon

_OPTIMIZERS: dict[str, Any] = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "adagrad": torch.optim.Adagrad,
    "sgd": torch.optim.SGD,
    "muon": Muon,
}


class Trainable(Model):
    """A network's training settings, and the methods that the trainer calls.

    Parameters
    ----------
    epochs : int
        The most passes over the training rows.
    batch_size : int
        Rows in a batch.
    learning_rate : float
        The peak learning rate.
    weight_decay : float
        The optimiser's weight decay.
    optimizer : {'adamw', 'adam', 'adagrad', 'sgd', 'muon'}
        The optimiser.
    schedule : {'cosine', 'constant'}
        How the learning rate moves after the warm-up.
    warmup : float
        The share of training over which the learning rate rises.
    gradient_clip : float, optional
        The largest norm of a gradient.
    patience : int, optional
        Epochs without a gain before stopping, with the best epoch kept. By default all epochs run.
    holdout : float
        The share of training rows that early stopping watches.
    averaging : float
        The share of training, at its end, over whose epochs the weights are averaged.
    device : str
        `cpu`, `cuda`, `cuda:N`, `mps`, or `auto` for CUDA where there is one.
    random_state : int, optional
        The seed. By default the run's.
    """

    _: KW_ONLY
    epochs: Count = 30
    batch_size: Count = 64
    learning_rate: Amount = 3e-3
    weight_decay: Amount = 1e-2
    optimizer: Literal["adamw", "adam", "adagrad", "sgd", "muon"] = "adamw"
    schedule: Literal["cosine", "constant"] = "cosine"
    warmup: Share = 0.05
    gradient_clip: Amount | None = None
    patience: Count | None = None
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.1
    averaging: Share = 0.0
    device: str = "auto"
    random_state: int | None = None
    module_: nn.Module = learnt()

    mixed_precision: ClassVar[bool] = False  # bfloat16 while training, where the device has it
    prediction_batches: ClassVar[int] = 4  # how many batches are joined where nothing is learnt
    distributed: ClassVar[bool] = False  # its trainer shares the work between torchrun's processes

    def build(self, X: Blocks, y: Array) -> nn.Module:
        """A new module for this data. torch is seeded already."""
        raise NotImplementedError

    def inputs(self, X: Blocks) -> tuple[Array, ...]:
        """The arrays of one batch, which reach `loss` and `outputs` as tensors on the device."""
        raise NotImplementedError

    def loss(self, inputs: tuple[Tensor, ...], y: Tensor) -> Tensor:
        """One value for each row. Augment here, while `self.module_.training`."""
        raise NotImplementedError

    def outputs(self, inputs: tuple[Tensor, ...]) -> Tensor:
        """What `predict` gives for each row: a value, or the classes' logits or probabilities."""
        raise NotImplementedError

    def prepare(self, X: Blocks) -> Blocks:
        """Work to do once for all rows rather than for each batch. It follows `build`."""
        return X

    def lengths(self, X: Blocks) -> Array | None:
        """What batches are sorted by: the longest sequence of each row."""
        found = [block.lengths for block in X.named.values() if isinstance(block, Sequences)]
        return np.max(found, axis=0) if found else None

    def make_optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        settings = {"lr": self.learning_rate, "weight_decay": self.weight_decay}
        fused = {} if self.optimizer == "adagrad" else {"fused": True}
        optimizer: torch.optim.Optimizer = _OPTIMIZERS[self.optimizer](
            parameters, **settings, **fused
        )
        return optimizer
