"""Labels that are a row of symbols, such as three digits."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

import xp

ENDED = ""  # the last of the alphabet, where codes differ in length
NO_SYMBOL = -1  # what a model is given for it

_SMALLEST_PROBABILITY = 1e-15


class Slots(xp.Target):
    """A label is one symbol for each slot, and a prediction one distribution for each slot."""

    def __init__(self, slots: int, alphabet: list[str]) -> None:
        super().__init__([f"{slot + 1}: {symbol}" for slot in range(slots) for symbol in alphabet])
        self.slots, self.alphabet = slots, alphabet

    def encode(self, labels: Iterable[str]) -> xp.Array:
        """(rows, slots): positions in the alphabet; -1 for a symbol that training never saw."""
        codes = {symbol: code for code, symbol in enumerate(self.alphabet)}
        last = self.slots - 1  # it takes all the rest of a longer code, which is then no symbol
        spelt = ([*(label[at : at + 1] for at in range(last)), label[last:]] for label in labels)
        return np.array([[codes.get(symbol, -1) for symbol in label] for label in spelt])

    def for_fitting(self, labels: xp.Array) -> xp.Array:
        if ENDED not in self.alphabet:
            return labels
        return np.where(labels == self.alphabet.index(ENDED), NO_SYMBOL, labels)

    def decode(self, probabilities: xp.Array) -> list[str]:
        chosen = probabilities.reshape(len(probabilities), self.slots, -1).argmax(axis=2)
        return ["".join(self.alphabet[code] for code in row) for row in chosen]

    def strata(self, labels: xp.Array) -> xp.Array:
        return np.unique(labels, axis=0, return_inverse=True)[1].ravel()

    def scores(self, model: Any, X: Any) -> xp.Array:
        """The model gives (rows, slots, symbols), and its fold may lack the last of either."""
        known = model.predict_proba(X).astype(float)
        unseen = self.slots - known.shape[1], len(self.alphabet) - known.shape[2]
        scores = np.pad(known, [(0, 0), (0, unseen[0]), (0, unseen[1])])
        if ENDED in self.alphabet:
            scores[..., -1] = (1 - scores.sum(axis=2)).clip(min=0)
        return scores.reshape(len(known), -1)

    def show_predictions(self, labels: xp.Array, kept: xp.Array) -> pd.DataFrame:
        symbols = np.array([*self.alphabet, "?"])  # the last for a symbol that training lacks
        shown = {
            "true": ["".join(row) for row in symbols[labels]],
            "predicted": self.decode(kept),
            "confidence": _by_slot(labels, kept).max(axis=2).prod(axis=1),
            "loss": _code_log_loss(labels, kept),
        }
        return pd.DataFrame(shown)

    def plots(self, truth: xp.Truth, predictions: xp.Array) -> dict[str, bytes]:
        by_slot = _by_slot(truth.labels, predictions)
        chosen, confidence = by_slot.argmax(axis=2), by_slot.max(axis=2).prod(axis=1)
        names = [symbol or "ended" for symbol in self.alphabet]
        return {
            "confusion": xp.plots.confusion(truth.labels.ravel(), chosen.ravel(), names),
            "calibration": xp.plots.calibration((chosen == truth.labels).all(axis=1), confidence),
        }


def _by_slot(labels: xp.Array, probabilities: xp.Array) -> xp.Array:
    return probabilities.reshape(*labels.shape, -1)


def _share_correct(labels: xp.Array, probabilities: xp.Array) -> xp.Array:
    return np.asarray((_by_slot(labels, probabilities).argmax(axis=2) == labels).mean(axis=1))


def _all_correct(labels: xp.Array, probabilities: xp.Array) -> xp.Array:
    return np.asarray(_share_correct(labels, probabilities) == 1)


def _code_log_loss(labels: xp.Array, probabilities: xp.Array) -> xp.Array:
    of_truth = np.take_along_axis(_by_slot(labels, probabilities), labels[..., None], 2)[..., 0]
    return np.asarray(-np.log(np.maximum(of_truth * (labels >= 0), _SMALLEST_PROBABILITY)).sum(1))


METRICS = {
    "accuracy": xp.MeanMetric("accuracy", True, "labels", _all_correct),
    "slot_accuracy": xp.MeanMetric("slot_accuracy", True, "labels", _share_correct),
    "log_loss": xp.MeanMetric("log_loss", False, "probabilities", _code_log_loss),
}
