"""The model. Its defaults are the fast recipe, and the preset `original` resizes the same parts."""

import copy
import math
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

import xp
from xp_experiments.lipreading import augmentation, network
from xp_experiments.lipreading.heads import Head, SlotHead, StepHead, VaryingHead
from xp_experiments.lipreading.slots import NO_SYMBOL
from xp_experiments.lipreading.timeline import Timeline

_FEWEST_EPOCHS, _FEWEST_CLIPS_IN_A_BATCH = 4, 8
_EPOCHS_AT_STRENGTH_ONE, _GREATEST_STRENGTH = 15, 2.2
_LEAN = 6.0


class LipReader(xp.Network):
    """Labels clips. `y` is one class for each clip, or a row of symbols padded with -1.

    Parameters
    ----------
    appearance : float
        The share of a clip's mean frame that is kept before the clip is standardised.
    differences : bool
        Give a frame's two neighbours as their change from it.
    kernel : {3, 5, 7}
        The size of the first convolution.
    max_pool : tuple of int, optional
        Pooling after the first convolution.
    widths : tuple of int
        The channels of each stage.
    blocks : tuple of int, optional
        Residual blocks in each stage. By default a stage is one convolution.
    average_pool : bool
        Average the last feature map rather than flatten it.
    embedding : int
        The size of a time step.
    dropout : float
        The dropout rate after each stage.
    dilations : tuple of int, optional
        Residual convolutions over time. By default two, and more for long clips.
    gru : int, optional
        The size of a bidirectional GRU. Without one, each step is told its place in the clip.
    head : {'slots', 'steps'}
        `slots` attends once for each symbol, and `steps` sums every step's softmax over whole
        labels.
    side_weight : float
        The weight of a second loss before the GRU.
    budget : int, optional
        Frames to train on in each fold. It lowers `epochs`, to no fewer than 4.
    batch_frames : int, optional
        Lowers `batch_size` to about so many frames, but to no fewer than 8 clips.
    bucketed : bool
        Batch clips of like length.
    augment : float, optional
        The strength of random changes to a clip. By default 1 to 2.2, more with more epochs.
    mixup : float
        How much of another clip is blended in.
    label_smoothing : float
        The share of each label that is spread over the other classes.
    stride : int, optional
        The stride of the first convolution. By default half the kernel, rounded up.
    clock : bool
        Learn which frames are speech, so that silences do not shift the slots of a code.
    """

    appearance: xp.Share = 0.4
    differences: bool = True
    kernel: Literal[3, 5, 7] = 5
    max_pool: tuple[xp.Count, xp.Count] | None = None
    widths: Annotated[tuple[xp.Count, ...], Field(min_length=1)] = (32, 64, 96)
    blocks: tuple[Annotated[int, Field(ge=0)], ...] | None = None
    average_pool: bool = False
    embedding: xp.Count = 128
    dropout: xp.Share = 0.0
    dilations: tuple[xp.Count, ...] | None = None
    gru: xp.Count | None = None
    head: Literal["slots", "steps"] = "slots"
    side_weight: xp.Amount = 0.0

    budget: xp.Count | None = 380_000
    batch_frames: xp.Count | None = 256
    bucketed: bool = False
    augment: xp.Amount | None = None
    mixup: xp.Amount = 0.0
    label_smoothing: xp.Share = 0.2
    stride: xp.Count | None = None
    clock: bool = False
    epochs = 120
    batch_size = 32
    optimizer = "muon"
    learning_rate = 8e-3
    weight_decay = 0.15

    module_: network.LipNetwork = xp.learnt()
    strength_: float = xp.learnt()
    mixed_precision = True
    prediction_batches = 1

    def build(self, X: xp.Blocks, y: xp.Array) -> nn.Module:
        clips, labels = X["clips"], torch.tensor(y).reshape(len(y), -1)
        slots, symbols, usual_length = labels.shape[1], int(y.max()) + 1, clips.lengths.mean()
        if y.ndim == 1:
            self.classes_ = np.arange(symbols)
        spoken = (labels != NO_SYMBOL).sum(dim=1)
        image = self._image(*clips.steps.shape[1:])
        temporal = self._temporal(usual_length, float(spoken.float().mean()))
        size = 2 * self.gru if self.gru else self.embedding
        side = SlotHead(self.embedding, slots, symbols, lean=0) if self.side_weight else None
        if self.head == "steps":
            head: Head = StepHead(size, labels.unique(dim=0))
        elif spoken.min() < slots:
            head = VaryingHead(size, spoken.unique().tolist(), symbols, _LEAN, self.clock)
        else:
            head = SlotHead(size, slots, symbols, _LEAN, self.clock)
        stem = network.Neighbourhoods(self.appearance, self.differences)
        return network.LipNetwork(stem, image, temporal, side, head)

    def make_trainer(self, examples: xp.Examples) -> xp.Trainer:
        """Fewer clips are seen more often, and so are changed more each time."""
        lengths, sized = examples.X["clips"].lengths, copy.copy(self)
        if self.budget:
            affordable = max(_FEWEST_EPOCHS, round(self.budget / lengths.sum()))
            sized.epochs = min(self.epochs, affordable)
        if self.batch_frames:
            fitting = max(_FEWEST_CLIPS_IN_A_BATCH, round(self.batch_frames / lengths.mean()))
            sized.batch_size = min(self.batch_size, fitting)
        usual = np.clip(math.sqrt(sized.epochs / _EPOCHS_AT_STRENGTH_ONE), 1, _GREATEST_STRENGTH)
        self.strength_ = sized.strength_ = float(usual if self.augment is None else self.augment)
        chosen = {"epochs": sized.epochs, "batch_size": sized.batch_size, "augment": self.strength_}
        xp.current().report.numbers |= chosen
        return xp.Trainer(sized, examples)

    def lengths(self, X: xp.Blocks) -> xp.Array | None:
        return super().lengths(X) if self.bucketed else None

    def inputs(self, X: xp.Blocks) -> tuple[xp.Array, ...]:
        return X["clips"].flat(), X["clips"].lengths

    def loss(self, inputs: tuple[Tensor, ...], y: Tensor) -> Tensor:
        (frames, timeline), y = _unpacked(inputs), y.reshape(len(y), -1)
        targets: list[tuple[Tensor, Tensor | float]] = [(y, 1.0)]
        if self.module_.training:
            with torch.autocast(frames.device.type, enabled=False):
                frames, timeline, targets = self._augmented(frames, timeline, y)

        def judged(head: Head, steps: Tensor) -> Tensor:
            logits, smoothing = head(steps, timeline), self.label_smoothing
            losses = [head.loss(logits, timeline, y, smoothing) * share for y, share in targets]
            return torch.stack(losses).sum(dim=0)

        alone, steps = self.module_(frames, timeline)
        loss = judged(self.module_.head, steps)
        side = self.module_.side
        return loss if side is None else loss + self.side_weight * judged(side, alone)

    def outputs(self, inputs: tuple[Tensor, ...]) -> Tensor:
        (frames, timeline), head = _unpacked(inputs), self.module_.head
        views = [frames, frames.flip(3)] if self.strength_ else [frames]  # as it was trained
        logits = [head(self.module_(view, timeline)[1], timeline) for view in views]
        return torch.stack([head.probabilities(each, timeline) for each in logits]).mean(dim=0)

    def predict_proba(self, X: Any) -> xp.Array:
        """(clips, classes) for words, and (clips, slots, symbols) for codes."""
        probabilities = super().predict(X)
        return probabilities[:, 0] if hasattr(self, "classes_") else probabilities

    def predict(self, X: Any) -> xp.Array:
        probabilities = self.predict_proba(X)
        has_ended = 1 - probabilities.sum(axis=-1) > probabilities.max(axis=-1)
        return np.where(has_ended, NO_SYMBOL, probabilities.argmax(axis=-1))

    def _image(self, height: int, width: int, channels: int) -> nn.Sequential:
        blocks = [0] * len(self.widths) if self.blocks is None else self.blocks
        if len(blocks) != len(self.widths):
            raise xp.InputError(f"model.blocks needs a count for each of the widths {self.widths}.")
        stride = self.stride or (self.kernel + 1) // 2
        layers = network.image_layers(
            channels, self.kernel, stride, self.max_pool, self.widths, blocks, self.dropout
        )
        layers.append(network.AveragePool() if self.average_pool else network.Flatten())
        features = layers.eval()(torch.zeros(1, 3 * channels, height, width)).shape[1]
        layers.append(nn.Linear(features, self.embedding))
        if not self.gru:  # which has gates of its own
            layers.extend([nn.BatchNorm1d(self.embedding), nn.ReLU(inplace=True)])
        return layers.append(nn.Dropout(self.dropout))

    def _temporal(self, usual_length: float, slots: float) -> list[nn.Module]:
        """By default, convolutions are added until a step sees most of one symbol."""
        dilations = [1, 1] if self.dilations is None else list(self.dilations)
        while self.dilations is None and 3 + 2 * sum(dilations) < 0.6 * usual_length / slots:
            dilations.append(sum(dilations) + 1)
        layers: list[nn.Module] = [network.TemporalBlock(self.embedding, by) for by in dilations]
        if self.gru:
            return [*layers, network.BidirectionalGru(self.embedding, self.gru)]
        return [network.Position(self.embedding, float(usual_length)), *layers]

    def _augmented(
        self, frames: Tensor, timeline: Timeline, y: Tensor
    ) -> tuple[Tensor, Timeline, list[tuple[Tensor, Tensor | float]]]:
        """The changed clips, with each label that they show and its share."""
        strength, original, own = self.strength_, frames, torch.arange(len(y), device=y.device)
        changed = augmentation.other_speeds(timeline, strength) if strength else timeline
        targets: list[tuple[Tensor, Tensor | float]] = [(y, 1.0)]
        if strength:
            frames = augmentation.resampled(original, timeline, own, changed)
        if self.mixup:
            partners, shares = own.roll(1), augmentation.mixup_shares(timeline, self.mixup)
            others = augmentation.resampled(original, timeline, partners, changed)
            frames = frames.lerp(others, shares[changed.clip].view(-1, 1, 1, 1))
            targets = [(y, 1 - shares), (y[partners], shares)]
        if strength:
            frames = augmentation.moved(frames, changed, strength)
            frames = augmentation.relit(frames, changed, strength)
        return frames, changed, targets


def _unpacked(inputs: tuple[Tensor, ...]) -> tuple[Tensor, Timeline]:
    frames, lengths = inputs
    return frames.permute(0, 3, 1, 2).float(), Timeline(lengths)
