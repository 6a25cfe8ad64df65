"""The layers between a clip's frames and one vector for each of its time steps."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils import rnn

from xp_experiments.lipreading.heads import Head
from xp_experiments.lipreading.timeline import Timeline


class Neighbourhoods(nn.Module):
    """Standardises each clip, and stacks each frame with the ones before and after it.

    A 2D convolution of that stack is a 3D convolution that spans three frames. `appearance` is
    the share of the clip's mean frame that is kept: it shows who speaks, more than what. With
    `differences`, the neighbours are given as their change from the frame.
    """

    def __init__(self, appearance: float, differences: bool) -> None:
        super().__init__()
        self.appearance, self.differences = appearance, differences

    def forward(self, frames: Tensor, timeline: Timeline) -> Tensor:
        pixels = frames.flatten(1)
        still = timeline.mean(pixels)
        removed = still.lerp(still.mean(dim=1, keepdim=True), self.appearance)
        pixels = pixels - removed.index_select(0, timeline.clip)
        spread = (timeline.mean(pixels.norm(dim=1).square()) / pixels.shape[1]).sqrt()
        pixels /= spread[timeline.clip, None] + 0.01
        if self.differences:
            around = (pixels.index_select(0, timeline.nearest(by)) for by in (-1, 1))
            before, after = (each.sub_(pixels).mul_(2) for each in around)
        else:
            before, after = (timeline.neighbour(pixels, by) for by in (-1, 1))
        stacked = torch.cat([before, pixels, after], dim=1).view(len(frames), -1, *frames.shape[2:])
        return stacked.contiguous(memory_format=torch.channels_last)


def _convolution(before: int, after: int, kernel: int, stride: int) -> list[nn.Module]:
    return [
        nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(after),
    ]


class ResidualBlock(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            *_convolution(before, after, 3, stride),
            nn.ReLU(inplace=True),
            *_convolution(after, after, 3, 1),
        )
        self.shortcut = nn.Sequential(*_convolution(before, after, 1, stride) if stride > 1 else [])

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.branch(maps) + self.shortcut(maps))


def image_layers(
    channels: int,
    kernel: int,
    stride: int,
    max_pool: tuple[int, int] | None,
    widths: Sequence[int],
    blocks: Sequence[int],
    dropout: float,
) -> nn.Sequential:
    """A stem, then a stage for each width. Each but the first halves the image.

    A stage is that many residual blocks, or with none a single convolution.
    """
    layers = [*_convolution(3 * channels, widths[0], kernel, stride), nn.ReLU(inplace=True)]
    layers += [nn.MaxPool2d(max_pool)] if max_pool else []
    for stage, (width, count) in enumerate(zip(widths, blocks, strict=True)):
        before, stride = (widths[stage - 1], 2) if stage else (width, 1)
        if count:
            layers += [ResidualBlock(before, width, stride)]
            layers += [ResidualBlock(width, width, 1) for _ in range(count - 1)]
        elif stage:
            layers += [*_convolution(before, width, 3, stride), nn.ReLU(inplace=True)]
        layers.append(nn.Dropout(dropout))
    return nn.Sequential(*layers)


class Flatten(nn.Module):
    """Keeps where in the image each feature lies, in the order that needs no copy."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(1)


class AveragePool(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean(dim=(2, 3))


class Position(nn.Module):
    """Tells each step how far through its clip it is, and how long that clip is."""

    def __init__(self, size: int, usual_length: float) -> None:
        super().__init__()
        self.usual_length, self.linear = usual_length, nn.Linear(3, size)

    def forward(self, steps: Tensor, timeline: Timeline) -> Tensor:
        place, length = 2 * timeline.progress - 1, (timeline.length / self.usual_length).log()
        told: Tensor = steps + self.linear(torch.stack([place, place.square(), length], dim=1))
        return told


class TemporalBlock(nn.Module):
    """A residual convolution over three steps that are `dilation` apart."""

    def __init__(self, size: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.mix = nn.Sequential(
            nn.Linear(3 * size, size, bias=False), nn.BatchNorm1d(size), nn.ReLU(inplace=True)
        )

    def forward(self, steps: Tensor, timeline: Timeline) -> Tensor:
        before, after = (timeline.neighbour(steps, by) for by in (-self.dilation, self.dilation))
        mixed: Tensor = steps + self.mix(torch.cat([before, steps, after], dim=1))
        return mixed


class BidirectionalGru(nn.Module):
    """A bidirectional GRU, which starts from each clip's own two ends."""

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.gru = nn.GRU(size, hidden, batch_first=True, bidirectional=True)

    def forward(self, steps: Tensor, timeline: Timeline) -> Tensor:
        padded, lengths = timeline.padded(steps.float()), timeline.lengths.cpu()
        packed = rnn.pack_padded_sequence(padded, lengths, batch_first=True, enforce_sorted=False)
        with torch.autocast(steps.device.type, enabled=False):  # it would pick unscaled float16
            states = rnn.pad_packed_sequence(self.gru(packed)[0], batch_first=True)[0]
        return states[timeline.clip, timeline.time]


class LipNetwork(nn.Module):
    """`side` is a second head, which reads the steps before time mixes them and only trains."""

    def __init__(
        self,
        neighbourhoods: Neighbourhoods,
        image: nn.Sequential,
        temporal: Sequence[nn.Module],
        side: Head | None,
        head: Head,
    ) -> None:
        super().__init__()
        self.neighbourhoods = neighbourhoods
        self.image = image.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.temporal, self.side, self.head = nn.ModuleList(temporal), side, head

    def forward(self, frames: Tensor, timeline: Timeline) -> tuple[Tensor, Tensor]:
        """The steps as each frame gives them, and once they have seen the rest of the clip."""
        alone = steps = self.image(self.neighbourhoods(frames, timeline))
        for layer in self.temporal:
            steps = layer(steps, timeline)
        return alone, steps
