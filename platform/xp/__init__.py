"""xp: from a folder of data to a checked submission or a promoted model."""

import os
from typing import TYPE_CHECKING

# The idle threads of OpenMP and OpenBLAS otherwise spin for milliseconds, and two commands on
# the same cores stall each other. This must precede the first library that loads them.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")
os.environ.setdefault("KMP_BLOCKTIME", "0")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")  # the power of two, in cycles

# Each name is imported when it is first used: `__init__.pyi` is the list of them.
if not TYPE_CHECKING:
    import lazy_loader

    __getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
