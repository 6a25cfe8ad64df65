"""How the loops that arrays would make several passes for are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import xp

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Sums may be reordered for vector instructions, but NaN still spreads."""
    loose = {"reassoc", "contract", "nsz", "arcp"}
    return xp.jit(function, nogil=True, forceinline=True, error_model="numpy", fastmath=loose)
