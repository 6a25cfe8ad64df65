"""A block whose rows differ in length: the frames of clips, the tokens of texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xp.arrays import Array


@dataclass(frozen=True)
class Sequences:
    """All steps lie in one array, which the cache maps from disk. Picking rows copies none."""

    steps: Array
    starts: Array
    lengths: Array

    @classmethod
    def of(cls, items: Sequence[Array]) -> "Sequences":
        lengths = np.array([len(item) for item in items], dtype=np.int64)
        return cls(np.concatenate(items), np.cumsum(lengths) - lengths, lengths)

    @classmethod
    def concatenate(cls, parts: Sequence["Sequences"]) -> "Sequences":
        lengths = np.concatenate([part.lengths for part in parts])
        steps = np.concatenate([part.flat() for part in parts])
        return cls(steps, np.cumsum(lengths) - lengths, lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: Array) -> "Sequences":
        return Sequences(self.steps, self.starts[index], self.lengths[index])

    def flat(self) -> Array:
        """The steps of every row in order, with no padding."""
        jumps = self.starts - (np.cumsum(self.lengths) - self.lengths)
        return np.asarray(
            self.steps[np.repeat(jumps, self.lengths) + np.arange(self.lengths.sum())]
        )

    def mask(self) -> Array:
        """(rows, longest): True at real steps. It is at least one step wide."""
        return np.asarray(np.arange(self.lengths.max(initial=1)) < self.lengths[:, None])

    def padded(self) -> Array:
        """(rows, longest, ...) with zeros after each row's end."""
        mask = self.mask()
        padded = np.zeros(mask.shape + self.steps.shape[1:], dtype=self.steps.dtype)
        padded[mask] = self.flat()
        return padded
