"""The one training loop: schedules, early stopping, weight averaging and checkpoints."""

import copy
import math
import time
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xp.core import Array, InputError, XpError, current, devices, memory
from xp.core.progress import show_progress
from xp.features.blocks import Blocks
from xp.models.batches import batches
from xp.models.precision import mixed_precision
from xp.models.trainable import Trainable

SECONDS_BETWEEN_CHECKPOINTS = 5.0


@dataclass(frozen=True)
class Examples:
    """What a trainer trains on.

    Parameters
    ----------
    X : Blocks
        The features, as the network's `prepare` gave them.
    y : array
        The labels.
    weights : array, optional
        A weight for each row.
    """

    X: Blocks
    y: Array
    weights: Array | None


@dataclass
class _History:
    train: list[float] = field(default_factory=list)
    inner: list[float] = field(default_factory=list)
    best: dict[str, Tensor] | None = None
    average: dict[str, Tensor] = field(default_factory=dict)
    averaged_epochs: int = 0

    @property
    def epochs_since_best(self) -> int:
        return len(self.inner) - 1 - int(np.argmin(self.inner)) if self.inner else 0


class Trainer:
    """Trains a network's module in place.

    Each epoch has its own seed, so a resumed fit ends with the same weights as an unbroken one.

    Parameters
    ----------
    network : Network
        The network, with its `module_` built.
    examples : Examples
        What it trains on.
    """

    training_loss_tells = True  # whether a search may end a trial for its training loss

    def __init__(self, network: Trainable, examples: Examples) -> None:
        self.network, self.module, self.examples = network, network.module_, examples
        self.device = devices.select(network.device)
        self.lengths = network.lengths(examples.X)
        self.training, self.stopping = self.split()
        self.epochs = network.epochs  # fewer where a time budget demands it
        self.module.to(self.device)
        self.optimizer = network.make_optimizer(self.module.parameters())
        self.peak_rates = [group["lr"] for group in self.optimizer.param_groups]

    def split(self) -> tuple[Array, Array]:
        """The rows to train on and the rows to stop on."""
        if self.network.patience is None:
            return np.arange(len(self.examples.y)), np.arange(0)
        return current().inner_split(self.examples.y, self.network.holdout)

    def train_epoch(self, epoch: int, rng: np.random.Generator) -> float:
        """One pass over the training rows, giving their mean loss."""
        network, total = self.network, torch.zeros((), device=self.device)
        order = batches(self.training, network.batch_size, self.lengths, rng)
        for step, rows in enumerate(order):
            self.set_rate((epoch + (step + 0.5) / len(order)) / self.epochs)
            halved = mixed_precision(self.module, self.device)
            with halved if network.mixed_precision else nullcontext():
                loss = self.batch_loss(rows)
            self.optimizer.zero_grad()
            loss.backward()
            if network.gradient_clip:
                torch.nn.utils.clip_grad_norm_(self.module.parameters(), network.gradient_clip)
            self.optimizer.step()
            total += loss.detach()
        return float(total) / len(order)

    def inner_loss(self) -> float:
        """What early stopping watches; less is better."""
        size = self.network.prediction_batches * self.network.batch_size
        order = batches(self.stopping, size, self.lengths)
        return float(sum(self.batch_loss(rows) * len(rows) for rows in order)) / len(self.stopping)

    def batch_loss(self, rows: Array) -> Tensor:
        X, y, weights = self.examples.X, self.examples.y, self.examples.weights
        *inputs, labels = devices.to_tensors([*self.network.inputs(X[rows]), y[rows]], self.device)
        losses = self.network.loss(tuple(inputs), labels)
        is_crossed = y.ndim == 1 and len(rows) > 1 and losses.shape == (len(rows), len(rows))
        if is_crossed or (losses.ndim == 0 and weights is not None):
            raise InputError(
                f"`loss` must give one value for each of the {len(rows)} rows, not the shape "
                f'{tuple(losses.shape)}. Use reduction="none", on outputs of the shape of `y`.'
            )
        if losses.ndim > 1:
            losses = losses.flatten(1).mean(dim=1)
        if weights is not None:
            losses = losses * devices.to_tensors([weights[rows].astype(np.float32)], self.device)[0]
        return losses.mean()

    def set_rate(self, done: float) -> None:
        """Follow the schedule, given the share of training that is done."""
        network, factor = self.network, 1.0
        if done < network.warmup:
            factor = done / network.warmup
        elif network.schedule == "cosine":
            factor = (1 + math.cos(math.pi * (done - network.warmup) / (1 - network.warmup))) / 2
        for group, peak in zip(self.optimizer.param_groups, self.peak_rates, strict=True):
            group["lr"] = peak * factor

    def train(self) -> None:
        context, network = current(), self.network
        memory.reuse_freed()
        control, saved_at = context.control, time.monotonic()
        checkpoint = control.checkpoints() if control.checkpoints else None
        state = checkpoint.load() if checkpoint else None
        history = self._restore(devices.broadcast(state) if network.distributed else state)
        for epoch in range(len(history.train), network.epochs):
            if history.epochs_since_best >= (network.patience or math.inf):
                break
            if epoch >= self.epochs:
                break
            started = time.monotonic()
            self._advance(history, epoch)
            if not network.distributed:
                self._fit_schedule_to_budget(epoch + 1, time.monotonic() - started)
            is_due = time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS
            if checkpoint and is_due and epoch + 1 < self.epochs:
                checkpoint.save((self.module.state_dict(), self.optimizer.state_dict(), history))
                saved_at = time.monotonic()
            show_progress(epoch + 1, self.epochs)
            if control.on_epoch and (history.inner or self.training_loss_tells):
                control.on_epoch(epoch + 1, (history.inner or history.train)[-1])
        for name, losses in [("train_loss", history.train), ("inner_loss", history.inner)]:
            for step, loss in enumerate(losses, start=1):
                context.report.curve(name, step, loss)
        if history.averaged_epochs and history.epochs_since_best < history.averaged_epochs:
            self.module.load_state_dict(history.average)
        elif history.best:
            self.module.load_state_dict(history.best)
        self.module.zero_grad()
        self.module.cpu().eval()

    def _fit_schedule_to_budget(self, done: int, seconds_an_epoch: float) -> None:
        """A schedule that is only cut off would end at a high learning rate."""
        deadline = current().control.deadline
        needed = (self.epochs - done) * seconds_an_epoch
        if needed and current().is_out_of_time(deadline - needed):
            self.epochs = done + max(0, int((deadline - time.monotonic()) / seconds_an_epoch))

    def _advance(self, history: _History, epoch: int) -> None:
        rng = np.random.default_rng([self.network.random_state or 0, epoch])
        torch.manual_seed(int(rng.integers(2**62)))
        self.module.train()
        history.train.append(self.train_epoch(epoch, rng))
        if not math.isfinite(history.train[-1]):
            cause = f"The training loss became {history.train[-1]} in epoch {epoch + 1}."
            raise XpError(f"{cause} Try a lower model.learning_rate.")
        self.module.eval()
        if len(self.stopping):
            with torch.no_grad():
                history.inner.append(self.inner_loss())
            if history.epochs_since_best == 0:
                history.best = copy.deepcopy(self.module.state_dict())
        if epoch + 1 > self.epochs * (1 - self.network.averaging):
            history.averaged_epochs += 1
            for name, now in self.module.state_dict().items():
                if name in history.average and now.is_floating_point():
                    history.average[name].lerp_(now, 1 / history.averaged_epochs)
                else:
                    history.average[name] = now.clone()

    def _restore(self, state: Any) -> _History:
        if state is None:
            return _History()
        weights, optimizer, history = state
        self.module.load_state_dict(weights)
        self.optimizer.load_state_dict(optimizer)
        assert isinstance(history, _History)
        return history
