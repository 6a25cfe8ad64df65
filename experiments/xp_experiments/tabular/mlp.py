"""A network for tables, sized to the table. torch is imported only when it is fitted."""

from typing import Any

import numpy as np

import xp
from xp_experiments.tabular.scaling import Scaled
from xp_experiments.tabular.smooth import SmoothModel

_MOST_CELLS = 30_000_000
_FEWEST_ROWS_TO_STOP_EARLY = 3_000  # with fewer, the held-out loss is mostly chance
_PATIENCE = 8
_SMOOTHING = 0.05


class Mlp(SmoothModel):
    """Dense layers over embedded categories and numbers, trained by Muon.

    Parameters
    ----------
    width : int
        Units in a hidden layer.
    depth : int
        How many hidden layers.
    frequencies : int
        Waves for each number, where `bins` is 0.
    dropout : float
        The dropout rate between hidden layers.
    learning_rate : float
        The peak learning rate.
    weight_decay : float, optional
        By default `pull` divided by the number of steps.
    epochs : int, optional
        By default the number of steps grows with the root of the number of rows.
    batch_size : int, optional
        By default twice the root of the number of rows.
    fewest_rows : int
        A blend leaves it out on fewer training rows, where the kernel does as well in less time.
    device : str
        `cpu`, `cuda`, `cuda:N`, `mps`, or `auto` for CUDA where there is one.
    bins : int
        Each number is embedded by so many ramps between its quantiles. With 0, by waves.
    pull : float
        The weight decay summed over all steps, which suits any length of training.
    length : float
        Multiplies that default number of steps.
    """

    width: int = 128
    depth: int = 3
    frequencies: int = 8
    dropout: float = 0.0
    learning_rate: float = 2e-2
    weight_decay: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    fewest_rows: int = 3_000
    device: str = "auto"
    bins: int = 48
    pull: float = 450.0
    length: float = 1.0
    network_: Any = xp.learnt()

    def suits(self, rows: int) -> bool:
        return rows >= self.fewest_rows

    def row_limit(self, X: xp.Blocks) -> int:
        return _MOST_CELLS // max(1, len(self.scaler_.coded.names))

    def learn(self, scaled: Scaled, y: xp.Array, weights: xp.Array | None) -> None:
        from xp_experiments.tabular.network import TableNetwork

        context = xp.current()
        batch_size = self.batch_size or int(np.clip(2 * np.sqrt(len(y)), 32, 1024))
        steps = self.length * (8 * np.sqrt(len(y)) + 100)
        # Weight decay guards against noise, but not against learning one entity or period by heart.
        may_shift = context.groups is not None or context.times is not None
        self.network_ = TableNetwork(
            self,
            epochs=self.epochs or int(np.clip(steps * batch_size / len(y), 4, 100)),
            batch_size=batch_size,
            optimizer="muon",
            learning_rate=self.learning_rate,
            weight_decay=self.pull / steps if self.weight_decay is None else self.weight_decay,
            patience=_PATIENCE if may_shift and len(y) >= _FEWEST_ROWS_TO_STOP_EARLY else None,
            device=self.device,
            random_state=self.random_state,
        ).fit(_blocks(scaled), y, weights)

    @property
    def label_smoothing(self) -> float:
        """It helps to pick among many classes, and spoils their probabilities."""
        is_picking = xp.current().control.metric == "accuracy"
        return _SMOOTHING if is_picking and len(self.classes_) > 2 else 0.0

    def outputs(self, scaled: Scaled) -> xp.Array:
        return np.asarray(self.network_.predict(_blocks(scaled)))


def _blocks(scaled: Scaled) -> xp.Blocks:
    return xp.Blocks({"numbers": np.ascontiguousarray(scaled.numbers), "codes": scaled.codes})
