"""How much memory there is, and when freed memory is kept or given back."""

import ctypes
import gc
import platform
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow

_BYTES_WORTH_THE_TIME = 1 << 30


def copies_that_fit() -> int:
    """How many more processes of this one's size the machine, or its container, has room for."""
    free, group = psutil.virtual_memory().available, Path("/sys/fs/cgroup")
    own = psutil.Process().memory_info().rss
    for limit in (group / "memory.max", group / "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # there is none, or it reads `max`
            free = min(free, int(limit.read_bytes()) - own)
    return int(free // own)


def reuse_freed() -> None:
    """Keep a training step's memory for the next, which would otherwise fault every page in again.

    glibc holds on to freed memory up to twice the largest block that it has freed, within 32 MB.
    """
    np.empty(31 << 20, np.uint8)


def release_freed() -> None:
    """Allocators keep freed columns for later, and then cannot fit the next copy into the gaps."""
    if psutil.Process().memory_info().rss < _BYTES_WORTH_THE_TIME:
        return
    gc.collect(1)  # a library that is imported during a fit leaves its frames in a cycle
    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
