"""Labels that are a fixed number of symbols, such as three digits."""

from collections.abc import Iterable
from typing import Self

import numpy as np

import xp


class Slots(xp.Target):
    """A label is one symbol for each slot, and a prediction one distribution for each slot."""

    batch_size = 2000

    def __init__(self, slots: int, alphabet: list[str]) -> None:
        super().__init__([f"{slot + 1}: {symbol}" for slot in range(slots) for symbol in alphabet])
        self.slots, self.alphabet = slots, alphabet

    @classmethod
    def of(cls, labels: list[str]) -> Self:
        return cls(len(labels[0]), sorted(set("".join(labels))))

    def encode(self, labels: Iterable[str]) -> xp.Array:
        codes = {symbol: code for code, symbol in enumerate(self.alphabet)}
        return np.array([[codes.get(symbol, -1) for symbol in label] for label in labels])

    def decode(self, probabilities: xp.Array) -> list[str]:
        chosen = probabilities.reshape(len(probabilities), self.slots, -1).argmax(axis=2)
        return ["".join(self.alphabet[code] for code in row) for row in chosen]


def _all_slots_right(labels: xp.Array, probabilities: xp.Array) -> xp.Array:
    chosen = probabilities.reshape(*labels.shape, -1).argmax(axis=2)
    return np.asarray((chosen == labels).all(axis=1))


ACCURACY = xp.MeanMetric("accuracy", True, "labels", _all_slots_right)
