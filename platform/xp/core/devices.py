"""Where torch runs, and how it is kept deterministic."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.overrides import TorchFunctionMode

from xp.core.arrays import Array
from xp.core.context import current
from xp.core.errors import InputError

_HAS_ONEDNN, _FEWEST_NUMBERS_FOR_ONEDNN = torch.backends.mkldnn.is_available(), 10_000


def select(name: str, *, for_training: bool = True) -> torch.device:
    """Get the device that a `device` parameter names.

    Parameters
    ----------
    name : str
        `cpu`, `cuda`, `cuda:N`, `mps`, or `auto` for CUDA where there is one.
    for_training : bool
        If false, a missing GPU means `auto`, so that a stored model predicts on any machine.
    """
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise InputError(f"The device is auto, cpu, cuda, cuda:N or mps, not {name!r}.")
    has_cuda = torch.cuda.is_available()
    if not _is_present(name):
        if for_training:
            raise InputError(f"The device {name!r} was asked for, but torch finds no GPU there.")
        name = "auto"
    if has_cuda and name in ("auto", "cuda") and world_size() > 1:
        name = f"cuda:{int(os.environ.get('LOCAL_RANK', '0')) % torch.cuda.device_count()}"
    return torch.device(("cuda" if has_cuda else "cpu") if name == "auto" else name)


def _is_present(name: str) -> bool:
    kind, _, number = name.partition(":")
    if kind == "cuda":
        return torch.cuda.is_available() and int(number or 0) < torch.cuda.device_count()
    return kind != "mps" or torch.backends.mps.is_available()


def has_bfloat16(device: torch.device) -> bool:
    """Tell whether a device computes in bfloat16 itself. Emulating it is slower than float32.

    Parameters
    ----------
    device : torch.device
        Where the work would run.
    """
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


class quick_products(TorchFunctionMode):
    """Within the block, linear layers that learn nothing use oneDNN for float32 on a CPU.

    torch's default, MKL, reaches a quarter of that speed on AMD processors.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.linear and not torch.is_grad_enabled() and args[1:]:
            inputs = args[0]
            is_plain = inputs.is_cpu and inputs.dtype == args[1].dtype == torch.float32
            is_large = (
                inputs.numel() >= _FEWEST_NUMBERS_FOR_ONEDNN and inputs.layout == torch.strided
            )
            if is_plain and is_large and _HAS_ONEDNN and not torch.is_autocast_enabled("cpu"):
                return func(inputs.contiguous().to_mkldnn(), *args[1:], **kwargs or {}).to_dense()
        return func(*args, **kwargs or {})


def world_size() -> int:
    """Count the processes that train together under torchrun: 1 elsewhere."""
    is_joined = distributed.is_available() and distributed.is_initialized()
    return distributed.get_world_size() if is_joined else 1


def rank() -> int:
    """Get this process's number among those that train together."""
    return distributed.get_rank() if world_size() > 1 else 0


def broadcast(value: Any) -> Any:
    """Get the value that rank 0 holds. Every process must call it.

    Parameters
    ----------
    value : object
        What to send. Other ranks' values are ignored.
    """
    holder = [value]
    if world_size() > 1:
        distributed.broadcast_object_list(holder)
    return holder[0]


def to_tensors(arrays: Iterable[Array], device: torch.device) -> tuple[Tensor, ...]:
    """Convert arrays to tensors, without a copy on the CPU.

    Parameters
    ----------
    arrays : iterable of array
        What to convert.
    device : torch.device
        Where the tensors go.
    """
    return tuple(torch.from_numpy(np.require(each, requirements="W")).to(device) for each in arrays)


@contextmanager
def on_device(module: nn.Module, device: torch.device) -> Iterator[None]:
    """Move a module for the block, and then back to the CPU, where any machine can load it.

    Parameters
    ----------
    module : torch.nn.Module
        It is also set to evaluation mode.
    device : torch.device
        Where it runs during the block.
    """
    with torch.inference_mode(False):
        module.to(device).eval()
    try:
        yield
    finally:
        with torch.inference_mode(False):
            module.cpu().eval()


@contextmanager
def deterministic(seed: int) -> Iterator[None]:
    """Give the block the step's threads, a seed and deterministic kernels, then restore torch.

    Parameters
    ----------
    seed : int
        For the CPU's generator and for every GPU's.
    """
    with ExitStack() as restore:
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(current().threads)
        if torch.cuda.is_available():
            restore.enter_context(_deterministic_cuda())
        restore.enter_context(torch.random.fork_rng(range(torch.cuda.device_count())))
        # Seeding devices that are absent takes a millisecond, which a prediction would notice.
        (torch if torch.accelerator.is_available() else torch.default_generator).manual_seed(seed)
        yield


@contextmanager
def _deterministic_cuda() -> Iterator[None]:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # read once, so it cannot be undone
    memory: Any = torch.utils.deterministic
    was_on = torch.are_deterministic_algorithms_enabled()
    warned = torch.is_deterministic_algorithms_warn_only_enabled()
    flags = memory.fill_uninitialized_memory, torch.backends.cudnn.allow_tf32
    torch.use_deterministic_algorithms(True, warn_only=True)
    # With TF32, a row's prediction would depend on its batch.
    memory.fill_uninitialized_memory = torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(was_on, warn_only=warned)
        memory.fill_uninitialized_memory, torch.backends.cudnn.allow_tf32 = flags
