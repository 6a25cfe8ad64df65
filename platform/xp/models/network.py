"""The base of every torch model: a subclass says what the network is, not how to loop."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from xp import devices
from xp.arrays import Array
from xp.component import Amount, Count, Share, learnt
from xp.features.blocks import Blocks
from xp.features.sequences import Sequences
from xp.models.batches import batches
from xp.models.model import Model
from xp.models.muon import Muon
from xp.models.trainer import Examples, Trainer

_OPTIMIZERS: dict[str, Any] = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "adagrad": torch.optim.Adagrad,
    "sgd": torch.optim.SGD,
    "muon": Muon,
}


class Network(Model):
    """Supply `build`, `inputs`, `loss` and `outputs`; the trainer does the rest.

    With `patience`, training stops on `holdout` of the training rows and keeps the best epoch.
    `averaging` is the share of training, at its end, over whose epochs weights are averaged.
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

    mixed_precision: ClassVar[bool] = False  # bfloat16 while training on a GPU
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
        """What `predict` gives for each row."""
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

    def make_trainer(self, examples: Examples) -> Trainer:
        """A subclass of `Trainer` can change how an epoch runs or what it is judged by."""
        return Trainer(self, examples)

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        blocks, y = Blocks.of(X), np.asarray(y)
        with devices.repeatable(self.random_state or 0):
            self.module_ = self.build(blocks, y)
            self.make_trainer(Examples(self.prepare(blocks), y, sample_weight)).train()
        return self

    def predict(self, X: Any) -> Array:
        blocks, device = self.prepare(Blocks.of(X)), devices.choose(self.device, for_training=False)
        size = self.prediction_batches * self.batch_size
        order = batches(np.arange(len(blocks)), size, self.lengths(blocks))
        with devices.repeatable(0), torch.inference_mode(), devices.moved(self.module_, device):
            parts = [
                self.outputs(devices.send(self.inputs(blocks[rows]), device)) for rows in order
            ]
        return np.asarray(torch.cat(parts).cpu().numpy()[np.argsort(np.concatenate(order))])
