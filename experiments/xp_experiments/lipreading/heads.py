"""From a clip's time steps to its label. A label is a row of symbols, and a word is one."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from xp_experiments.lipreading.timeline import Timeline


class Head(nn.Module):
    """Calling it gives logits, which its two other methods take."""

    def loss(self, logits: Tensor, timeline: Timeline, y: Tensor, smoothing: float) -> Tensor:
        """One value for each clip."""
        raise NotImplementedError

    def probabilities(self, logits: Tensor, timeline: Timeline) -> Tensor:
        """(clips, slots, symbols)."""
        raise NotImplementedError


class SlotHead(Head):
    """Attention pools the steps once for each slot, and one shared layer names each symbol.

    `lean` draws each slot to its own part of the clip, so that it need not first find it.
    """

    def __init__(self, size: int, slots: int, symbols: int, lean: float) -> None:
        super().__init__()
        self.lean = lean if slots > 1 else 0.0
        self.attention, self.symbols = nn.Linear(size, slots, bias=False), nn.Linear(size, symbols)

    def forward(self, steps: Tensor, timeline: Timeline) -> Tensor:
        slots = self.attention.out_features
        middles = torch.arange(slots, device=steps.device) + 0.5
        distances = timeline.progress[:, None] * slots - middles
        interest = self.attention(steps) - self.lean * distances.square()
        weights = timeline.padded(interest, -torch.inf).softmax(dim=1)
        logits: Tensor = self.symbols(weights.transpose(1, 2) @ timeline.padded(steps))
        return logits

    def loss(self, logits: Tensor, timeline: Timeline, y: Tensor, smoothing: float) -> Tensor:
        return _cross_entropy(logits.flatten(0, 1), y.flatten(), smoothing).view_as(y).mean(dim=1)

    def probabilities(self, logits: Tensor, timeline: Timeline) -> Tensor:
        return logits.softmax(dim=2)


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
        return torch.einsum("cl,lps->cps", of_labels, functional.one_hot(self.labels).float())


def _cross_entropy(logits: Tensor, classes: Tensor, smoothing: float) -> Tensor:
    return functional.cross_entropy(logits, classes, reduction="none", label_smoothing=smoothing)
