"""Which rows go through a network together."""

import numpy as np

from xp.core import Array

_BATCHES_PER_POOL = 20


def batches(
    rows: Array, size: int, lengths: Array | None, rng: np.random.Generator | None = None
) -> list[Array]:
    """Batches of rows of like length, as even in size as they can be.

    With `rng`, rows are sorted only inside shuffled pools and the batches come in random
    order. Length often follows the label, and sorted batches then ruin training.
    """
    if rng is not None:
        rows = rng.permutation(rows)
    if lengths is not None:
        pool = np.arange(len(rows)) // (len(rows) if rng is None else size * _BATCHES_PER_POOL)
        rows = rows[np.lexsort((lengths[rows], pool))]
    parts = np.array_split(rows, -(-len(rows) // size))
    return parts if rng is None else [parts[i] for i in rng.permutation(len(parts))]
