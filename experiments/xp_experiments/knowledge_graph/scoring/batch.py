"""The facts of one training step, with their negatives."""

from dataclasses import dataclass, fields
from typing import Any

import torch

import xp

BOTH_SIDES = slice(0, 2)


@dataclass(frozen=True)
class Batch:
    """Facts in runs of equal length: arrays as drawn, and tensors once sent to a device.

    Where a model projects entities, the facts of a run have the same relation.
    """

    sides: slice  # of (tail, head): what is asked of each fact
    ends: Any  # (runs, length, 2): head and tail, so a side's number picks what is given
    relations: Any  # (runs, length)
    times: Any  # (runs, length)
    weights: Any  # (runs, length): 0 for padding
    negatives: Any  # (1 or runs, sets, negatives): consecutive facts share a set
    log_weights: Any  # as `negatives`: of how many entities each one stands for

    def given_and_answers(self, ends: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """From anything with head and tail on its third axis, which then runs over the sides."""
        if self.sides == BOTH_SIDES:
            return ends, ends.flip(2)
        pair = ends.split(1, dim=2)
        return pair[self.sides.start], pair[1 - self.sides.start]

    def to(self, device: torch.device) -> "Batch":
        arrays = [getattr(self, field.name) for field in fields(self)[1:]]
        return Batch(self.sides, *xp.devices.to_tensors(arrays, device))
