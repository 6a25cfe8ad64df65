"""Compiles loops with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def jit(function: F, **options: Any) -> F:
    """Compile a function with `numba.njit`, and keep the result on disk where that is possible.

    Numba keeps it beside the source, under the home folder, or in `NUMBA_CACHE_DIR`. Where none of
    those can be written, each process compiles the function again.

    Parameters
    ----------
    function : callable
        Loops over NumPy arrays.
    **options : object
        Further options of `numba.njit`.
    """
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Numba looks for a folder at once, and compiles at the first call
        return cast(F, numba.njit(**options)(function))
