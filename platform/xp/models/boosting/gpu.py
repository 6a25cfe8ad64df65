"""Whether a booster trains on a GPU. torch is not asked: its build may lack CUDA."""

import ctypes
import re
import sys
from functools import cache

from xp.core import InputError


def cuda_device(name: str, *, is_built_for_cuda: bool = True) -> int | None:
    """The number of the GPU that a `device` parameter names, or None for the CPU."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise InputError(f"The device is auto, cpu, cuda or cuda:N, not {name!r}.")
    if name == "cpu":
        return None
    number = int(name.partition(":")[2] or 0)
    if is_built_for_cuda and number < _count_gpus():
        return number
    if name == "auto":
        return None
    cause = "there is no such GPU" if is_built_for_cuda else "the library was built without CUDA"
    raise InputError(f"The device {name!r} was asked for, but {cause}.")


@cache
def _count_gpus() -> int:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    has_failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return 0 if has_failed else count.value
