"""The base of every torch model. A subclass defines the network, and the trainer runs the loop."""

from typing import Any, Self

import numpy as np
import torch

from xp.core import Array, devices
from xp.features.blocks import Blocks
from xp.models.batches import batches
from xp.models.trainable import Trainable
from xp.models.trainer import Examples, Trainer


class Network(Trainable):
    """Supply `build`, `inputs`, `loss` and `outputs`; the trainer does the rest."""

    def make_trainer(self, examples: Examples) -> Trainer:
        """A subclass of `Trainer` can change how an epoch runs or what it is judged by."""
        return Trainer(self, examples)

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        blocks, y = Blocks.of(X), np.asarray(y)
        with devices.deterministic(self.random_state or 0):
            self.module_ = self.build(blocks, y)
            self.make_trainer(Examples(self.prepare(blocks), y, sample_weight)).train()
        return self

    def predict(self, X: Any) -> Array:
        blocks, device = self.prepare(Blocks.of(X)), devices.select(self.device, for_training=False)
        size = self.prediction_batches * self.batch_size
        order = batches(np.arange(len(blocks)), size, self.lengths(blocks))
        with (
            devices.deterministic(0),
            torch.inference_mode(),
            devices.on_device(self.module_, device),
        ):
            inputs = (devices.to_tensors(self.inputs(blocks[rows]), device) for rows in order)
            parts = [self.outputs(batch) for batch in inputs]
        return np.asarray(torch.cat(parts).cpu().numpy()[np.argsort(np.concatenate(order))])
