"""Keeps a large table's copies from adding up."""

import ctypes
import gc
import platform

import psutil
import pyarrow

_BYTES_WORTH_THE_TIME = 1 << 30


def release_freed() -> None:
    """Allocators keep freed columns for later, and then cannot fit the next copy into the gaps."""
    if psutil.Process().memory_info().rss < _BYTES_WORTH_THE_TIME:
        return
    gc.collect(1)  # a library that is imported during a fit leaves its frames in a cycle
    pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
