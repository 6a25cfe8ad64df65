"""Random changes that keep what a clip says. Frames are (frames, channels, height, width).

Each is drawn once for a clip. `strength` 1 suits thousands of clips, and 2 a few hundred.
"""

import torch
from torch import Tensor
from torch.nn import functional

from xp_experiments.lipreading.timeline import Timeline

_SHIFT, _ZOOM, _TURN, _SPEED, _GAMMA, _SHADING = 0.06, 0.06, 0.04, 0.1, 0.1, 0.25
_ROUND_FRAMES = 16


def other_speeds(timeline: Timeline, strength: float) -> Timeline:
    """A batch gets a round number of frames, since oneDNN compiles anew for each number."""
    ends = (timeline.lengths * _uniform(_SPEED * strength, timeline.lengths).exp()).cumsum(dim=0)
    if ends[-1] > 8 * _ROUND_FRAMES:
        ends = ends * (ends[-1] / _ROUND_FRAMES).round() * _ROUND_FRAMES / ends[-1]
    return Timeline(ends.round().long().diff(prepend=timeline.starts[:1]).clamp(min=2))


def resampled(frames: Tensor, timeline: Timeline, chosen: Tensor, onto: Timeline) -> Tensor:
    """The `chosen` clips stretched to the lengths of `onto`, up to half a frame early or late."""
    last, start = (each[chosen][onto.clip] for each in (timeline.lengths - 1, timeline.starts))
    phase = _uniform(0.5, onto.lengths)[onto.clip]
    moment = (onto.progress * (last + 1) - 0.5 + phase).clamp(min=0).minimum(last)
    before, after = (frames.index_select(0, start + t.long()) for t in (moment, moment.ceil()))
    return torch.lerp(before, after, moment.frac().view(-1, 1, 1, 1))


def mixup_shares(timeline: Timeline, mixup: float) -> Tensor:
    """How much of a partner goes into each clip: at most half, and mostly little."""
    return torch.rand(len(timeline), device=timeline.lengths.device) ** (1 / mixup) / 2


def moved(frames: Tensor, timeline: Timeline, strength: float) -> Tensor:
    """Shifted, zoomed, stretched, turned and perhaps mirrored."""

    def draw(limit: float) -> Tensor:
        return _uniform(limit * strength, timeline.lengths)

    zoom, turn, mirror = draw(_ZOOM), draw(_TURN), draw(1).sign()
    wide, tall = (zoom + draw(_ZOOM / 2)).exp(), (zoom + draw(_ZOOM / 2)).exp()
    channels, height, width = frames.shape[1:]
    aspect = width / height
    across = [wide * mirror, turn / aspect, draw(_SHIFT)]
    down = [-turn * aspect * mirror, tall, draw(_SHIFT * aspect)]
    matrices = torch.stack([*across, *down], dim=1).view(-1, 2, 3)
    grids = functional.affine_grid(matrices, [len(timeline), channels, height, width], False)
    grids = grids.index_select(0, timeline.clip)
    return functional.grid_sample(frames, grids, padding_mode="border", align_corners=False)


def relit(frames: Tensor, timeline: Timeline, strength: float) -> Tensor:
    """Another gamma, and smooth shading that stays put, like another face or another lamp."""
    gamma = _uniform(_GAMMA * strength, timeline.lengths).exp()[timeline.clip].view(-1, 1, 1, 1)
    frames = frames.clamp(min=1).div_(255).log2_().mul_(gamma).exp2_().mul_(255)
    still = timeline.mean(frames)
    coarse = torch.randn(len(timeline), 1, 4, 6, device=frames.device)
    shading = functional.interpolate(coarse, frames.shape[2:], mode="bilinear")
    depth = _uniform(1.5 * _SHADING * strength, timeline.lengths) * still.flatten(1).std(dim=1)
    fading = _uniform(_SHADING / 2 * strength, timeline.lengths).expm1()
    change = shading * depth.view(-1, 1, 1, 1) + still * fading.view(-1, 1, 1, 1)
    return frames.add_(change.index_select(0, timeline.clip))


def _uniform(limit: float, like: Tensor) -> Tensor:
    return torch.empty(len(like), device=like.device).uniform_(-limit, limit)
