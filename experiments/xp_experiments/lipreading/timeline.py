"""A batch is the frames of its clips end to end, so that no padding is ever computed."""

import torch
from torch import Tensor


class Timeline:
    """Says which clip each frame of a batch belongs to, and where in it the frame lies."""

    def __init__(self, lengths: Tensor) -> None:
        self.lengths, self.starts = lengths, lengths.cumsum(0) - lengths
        self.clip = torch.repeat_interleave(lengths)
        self.length = lengths[self.clip]
        self.time = torch.arange(len(self.clip), device=lengths.device) - self.starts[self.clip]
        self.progress = (self.time + 0.5) / self.length  # from 0 to 1 over each clip

    def __len__(self) -> int:
        return len(self.lengths)

    def nearest(self, offset: int) -> Tensor:
        """The place of the frame that is `offset` later, or of the clip's end if that is nearer."""
        return self.starts[self.clip] + (self.time + offset).clamp(min=0).minimum(self.length - 1)

    def neighbour(self, values: Tensor, offset: int) -> Tensor:
        """The values `offset` frames later, or zeros where that is outside the clip."""
        inside = (self.time + offset >= 0) & (self.time + offset < self.length)
        return values.roll(-offset, 0) * _against(inside, values).to(values.dtype)

    def total(self, values: Tensor) -> Tensor:
        """The sum over each clip."""
        return values.new_zeros(len(self), *values.shape[1:]).index_add(0, self.clip, values)

    def mean(self, values: Tensor) -> Tensor:
        return self.total(values) / _against(self.lengths, values)

    def padded(self, values: Tensor, filler: float = 0.0) -> Tensor:
        """(clips, longest, ...). Index it with `[clip, time]` to get the frames back."""
        padded = values.new_full((len(self), int(self.lengths.max()), *values.shape[1:]), filler)
        return padded.index_put((self.clip, self.time), values)


def _against(first_axis: Tensor, values: Tensor) -> Tensor:
    return first_axis.view(-1, *[1] * (values.dim() - 1))
