"""Costly work that several feature sets have in common, such as training word vectors."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

from xp.caching.cache import Cache
from xp.caching.digests import digest, environment

P = ParamSpec("P")
T = TypeVar("T")


def remember(function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    """Call a function, unless the cache has its result for the same code and arguments.

    Pass everything that the result depends on, the seed too. Call it while fitting, as a stored
    model predicts without a cache.

    Parameters
    ----------
    function : callable
        What to call.
    *arguments, **options : object
        What to call it with.

    Examples
    --------
    >>> xp.remember(sorted, [3, 1, 2])
    [1, 2, 3]
    """
    key = digest(environment(), function, arguments, options)
    return Cache().remember(key, function.__name__, partial(function, *arguments, **options)).value
