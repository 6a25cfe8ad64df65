"""How the loops that arrays would make several passes for are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Sums may be reordered for vector instructions, but NaN still spreads."""
    loose = {"reassoc", "contract", "nsz", "arcp"}
    compile_it = numba.njit(
        cache=True, nogil=True, forceinline=True, error_model="numpy", fastmath=loose
    )
    return cast(F, compile_it(function))
