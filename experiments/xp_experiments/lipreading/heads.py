"""From a clip's time steps to its label. A label is a row of symbols, and a word is one."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from xp_experiments.lipreading.slots import NO_SYMBOL
from xp_experiments.lipreading.timeline import Timeline


class Head(nn.Module):
    """Calling it gives logits, which its two other methods take."""

    def loss(self, logits: Any, timeline: Timeline, y: Tensor, smoothing: float) -> Tensor:
        """One value for each clip."""
        raise NotImplementedError

    def probabilities(self, logits: Any, timeline: Timeline) -> Tensor:
        """(clips, slots, symbols). A slot sums to the chance that the code reaches it."""
        raise NotImplementedError


class SlotHead(Head):
    """Attention pools the steps once for each slot, and one shared layer names each symbol.

    `lean` draws each slot to its own part of the clip, so that it need not first find it. With a
    `clock`, those are equal parts of the speech rather than of the frames.
    """

    has_clock = False

    def __init__(
        self, size: int, slots: int, symbols: int, lean: float, clock: bool = False
    ) -> None:
        super().__init__()
        self.lean = lean if slots > 1 else 0.0
        self.attention, self.symbols = nn.Linear(size, slots, bias=False), nn.Linear(size, symbols)
        if clock and self.lean:
            self.has_clock, self.clock = True, nn.Parameter(torch.zeros(size))

    def progress(self, steps: Tensor, timeline: Timeline) -> Tensor:
        """From 0 to 1 over each clip. A clock learns how far each step moves it on."""
        if not self.has_clock:
            return timeline.progress
        ticks = timeline.padded((steps @ self.clock).float(), -torch.inf).softmax(dim=1)
        return (ticks.cumsum(dim=1) - ticks / 2)[timeline.clip, timeline.time]

    def forward(self, steps: Tensor, timeline: Timeline, spoken: int | None = None) -> Tensor:
        """`spoken` is how many slots share the clip. By default all do."""
        slots = self.attention.out_features
        middles = torch.arange(slots, device=steps.device) + 0.5
        distances = self.progress(steps, timeline)[:, None] * (spoken or slots) - middles
        interest = self.attention(steps) - self.lean * distances.square()
        weights = timeline.padded(interest, -torch.inf).softmax(dim=1)
        logits: Tensor = self.symbols(weights.transpose(1, 2) @ timeline.padded(steps))
        return logits

    def loss(self, logits: Tensor, timeline: Timeline, y: Tensor, smoothing: float) -> Tensor:
        return _cross_entropy(logits.flatten(0, 1), y.flatten(), smoothing).view_as(y).mean(dim=1)

    def probabilities(self, logits: Tensor, timeline: Timeline) -> Tensor:
        return logits.softmax(dim=2)


class VaryingHead(Head):
    """Reads a code once for each length that it may have, and weighs how likely each length is."""

    def __init__(
        self, size: int, lengths: list[int], symbols: int, lean: float, clock: bool
    ) -> None:
        super().__init__()
        self.lengths, self.slots = lengths, SlotHead(size, max(lengths), symbols, lean, clock)
        self.length = nn.Linear(size, len(lengths))

    def forward(self, steps: Tensor, timeline: Timeline) -> tuple[Tensor, Tensor]:
        """The logits of (clips, lengths), and of (clips, lengths, slots, symbols)."""
        readings = [self.slots(steps, timeline, length) for length in self.lengths]
        return self.length(timeline.mean(steps)), torch.stack(readings, dim=1)

    def loss(self, logits: Any, timeline: Timeline, y: Tensor, smoothing: float) -> Tensor:
        (of_length, readings), spoken = logits, (y != NO_SYMBOL).sum(dim=1)
        chosen = torch.searchsorted(spoken.new_tensor(self.lengths), spoken)
        reading = readings[torch.arange(len(y), device=y.device), chosen]
        of_symbols = self.slots.loss(reading, timeline, y, smoothing) * y.shape[1]
        return (of_symbols + _cross_entropy(of_length, chosen, smoothing)) / (spoken + 1)

    def probabilities(self, logits: Any, timeline: Timeline) -> Tensor:
        of_length, readings = logits
        slots = torch.arange(readings.shape[2], device=readings.device)
        is_spoken = (slots < slots.new_tensor(self.lengths)[:, None]).float()
        parts = of_length.softmax(dim=1), is_spoken, readings.softmax(dim=3)
        return torch.einsum("cl,lp,clps->cps", *parts)


class StepHead(Head):
    """Every step names the whole label, and the steps' softmaxes are summed.

    `labels` are the distinct ones of training: a thousand for three digits.
    """

    labels: Tensor

    def __init__(self, size: int, labels: Tensor) -> None:
        super().__init__()
        self.register_buffer("labels", labels)
        self.classes = nn.Linear(size, len(labels))

    def forward(self, steps: Tensor, timeline: Timeline) -> Tensor:
        logits: Tensor = self.classes(steps)
        return logits

    def loss(self, logits: Tensor, timeline: Timeline, y: Tensor, smoothing: float) -> Tensor:
        classes = (y[:, None] == self.labels).all(dim=2).int().argmax(dim=1)
        return timeline.mean(_cross_entropy(logits, classes[timeline.clip], smoothing))

    def probabilities(self, logits: Tensor, timeline: Timeline) -> Tensor:
        of_labels = timeline.mean(logits.softmax(dim=1))
        spelt = functional.one_hot(self.labels - NO_SYMBOL)[..., 1:]
        return torch.einsum("cl,lps->cps", of_labels, spelt.float())


def _cross_entropy(logits: Tensor, classes: Tensor, smoothing: float) -> Tensor:
    return functional.cross_entropy(
        logits, classes, reduction="none", ignore_index=NO_SYMBOL, label_smoothing=smoothing
    )
