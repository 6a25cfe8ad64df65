"""A network for tables, sized to the table. torch is imported only when it is fitted."""

from typing import Any

import numpy as np

import xp
from xp_experiments.tabular.scaling import Scaled
from xp_experiments.tabular.smooth import SmoothModel

_MOST_CELLS = 30_000_000
_FEWEST_ROWS_TO_STOP_EARLY = 3_000  # with fewer, the held-out loss is mostly chance
_PATIENCE = 8


class Mlp(SmoothModel):
    """Dense layers over embedded categories and periodic embeddings of numbers.

    Parameters
    ----------
    width : int
        Units in a hidden layer.
    depth : int
        How many hidden layers.
    frequencies : int
        Periodic features for each number.
    dropout : float
        The dropout rate between hidden layers.
    learning_rate : float
        The peak learning rate.
    weight_decay : float, optional
        By default it falls as training gets longer.
    epochs : int, optional
        By default the number of steps grows with the root of the number of rows.
    batch_size : int, optional
        By default twice the root of the number of rows.
    fewest_rows : int
        A blend leaves it out on fewer training rows, where the kernel does as well in less time.
    device : str
        `cpu`, `cuda`, `cuda:N`, `mps`, or `auto` for CUDA where there is one.
    """

    width: int = 128
    depth: int = 2
    frequencies: int = 4
    dropout: float = 0.1
    learning_rate: float = 8e-3
    weight_decay: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    fewest_rows: int = 3_000
    device: str = "auto"
    network_: Any = xp.learnt()

    def suits(self, rows: int) -> bool:
        return rows >= self.fewest_rows

    def row_limit(self, X: xp.Blocks) -> int:
        return _MOST_CELLS // max(1, len(self.scaler_.coded.names))

    def learn(self, scaled: Scaled, y: xp.Array, weights: xp.Array | None) -> None:
        from xp_experiments.tabular.network import TableNetwork

        batch_size = self.batch_size or int(np.clip(2 * np.sqrt(len(y)), 32, 1024))
        steps = 8 * np.sqrt(len(y)) + 100
        decay = 150 / steps  # the same pull over the whole of training, however long it is
        self.network_ = TableNetwork(
            self,
            epochs=self.epochs or int(np.clip(steps * batch_size / len(y), 4, 60)),
            batch_size=batch_size,
            learning_rate=self.learning_rate,
            weight_decay=decay if self.weight_decay is None else self.weight_decay,
            patience=_PATIENCE if len(y) >= _FEWEST_ROWS_TO_STOP_EARLY else None,
            device=self.device,
            random_state=self.random_state,
        ).fit(_blocks(scaled), y, weights)

    def outputs(self, scaled: Scaled) -> xp.Array:
        return np.asarray(self.network_.predict(_blocks(scaled)))


def _blocks(scaled: Scaled) -> xp.Blocks:
    return xp.Blocks({"numbers": np.ascontiguousarray(scaled.numbers), "codes": scaled.codes})
