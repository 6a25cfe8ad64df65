"""A block whose rows differ in length: the frames of clips, the tokens of texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xp.core.arrays import Array, concatenate_ranges


@dataclass(frozen=True)
class Sequences:
    """Rows that differ in length, such as the frames of clips or the tokens of texts.

    Parameters
    ----------
    steps : array
        All rows' steps in one array, which the cache maps from disk. Picking rows copies none.
    starts, lengths : array
        Where each row's steps begin, and how many it has.

    Examples
    --------
    >>> xp.Sequences.of([np.array([1, 2]), np.array([3])]).padded()
    array([[1, 2],
           [3, 0]])
    """

    steps: Array
    starts: Array
    lengths: Array

    @classmethod
    def of(cls, items: Sequence[Array]) -> "Sequences":
        return cls.packed(np.concatenate(items), [len(item) for item in items])

    @classmethod
    def packed(cls, steps: Array, lengths: Sequence[int] | Array) -> "Sequences":
        """Rows that lie end to end."""
        sizes = np.asarray(lengths, dtype=np.int64)
        return cls(steps, np.cumsum(sizes) - sizes, sizes)

    @classmethod
    def concatenate(cls, parts: Sequence["Sequences"]) -> "Sequences":
        lengths = np.concatenate([part.lengths for part in parts])
        return cls.packed(np.concatenate([part.flat() for part in parts]), lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: Array) -> "Sequences":
        return Sequences(self.steps, self.starts[index], self.lengths[index])

    def flat(self) -> Array:
        """The steps of every row in order, with no padding."""
        positions, _ = concatenate_ranges(self.starts, self.starts + self.lengths)
        return np.asarray(self.steps[positions])

    def mask(self) -> Array:
        """(rows, longest): True at real steps. It is at least one step wide."""
        return np.asarray(np.arange(self.lengths.max(initial=1)) < self.lengths[:, None])

    def padded(self) -> Array:
        """(rows, longest, ...) with zeros after each row's end."""
        mask = self.mask()
        padded = np.zeros(mask.shape + self.steps.shape[1:], dtype=self.steps.dtype)
        padded[mask] = self.flat()
        return padded
