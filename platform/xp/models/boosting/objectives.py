"""A user's own objective, and how a booster's outputs become predictions."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from xp.core import Array, InputError


def linked(outputs: Array, link: str) -> Array:
    """`shares` are scores for each class that need not lie in [0, 1] or sum to 1."""
    if link == "exponent":
        return np.asarray(np.exp(outputs))
    if link == "logits":
        return np.asarray(expit(outputs) if outputs.ndim == 1 else softmax(outputs, axis=1))
    if link == "shares":
        shares = np.clip(outputs, 1e-300, 1)
        return np.asarray(shares if shares.ndim == 1 else shares / shares.sum(1, keepdims=True))
    return outputs


@dataclass
class OwnObjective:
    """A function `(y, raw)` or `(y, raw, weights)` to gradients and Hessians, on some rows."""

    function: Callable[..., tuple[Any, Any]]
    y: Array
    weights: Array | None
    offset: float
    loss: float = 0.0
    earlier: tuple[Array, Array] | None = None

    def __call__(self, raw: Array, _dataset: Any = None) -> tuple[Array, Array]:
        raw = raw.astype(np.float64) + self.offset
        parameters = inspect.signature(self.function).parameters.values()
        required = [each for each in parameters if each.default is each.empty]
        takes_weights = len(required) > 2 or any(p.name == "sample_weight" for p in parameters)
        given = (self.y, raw, self.weights) if takes_weights else (self.y, raw)
        gradients, hessians = map(np.asarray, self.function(*given))
        if not gradients.shape == hessians.shape == raw.shape:
            shapes = f"{gradients.shape} and {hessians.shape}"
            raise InputError(f"The objective must give two arrays of {raw.shape}, not {shapes}.")
        if takes_weights or self.weights is None:
            return gradients, hessians
        return (gradients.T * self.weights).T, (hessians.T * self.weights).T

    def loss_at(self, raw: Array) -> float:
        """The change in mean loss since the first call. Only its gradient is known, so sum that."""
        gradients, _ = self(raw)
        if self.earlier:
            raw_before, gradients_before = self.earlier
            steps = (gradients + gradients_before) / 2 * (raw - raw_before)
            self.loss += float(steps.sum()) / len(raw)
        self.earlier = raw.copy(), gradients
        return self.loss
