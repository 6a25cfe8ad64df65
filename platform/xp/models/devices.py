"""Where torch runs, and how it is kept repeatable."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from xp.arrays import Array
from xp.context import current
from xp.errors import InputError


def choose(name: str, *, for_training: bool = True) -> torch.device:
    """`auto` is CUDA where there is one. A model trained on a GPU predicts on any machine."""
    has_cuda = torch.cuda.is_available()
    if name.startswith("cuda") and not has_cuda:
        if for_training:
            raise InputError(f"The device {name!r} was asked for, but torch finds no GPU.")
        name = "cpu"
    return torch.device(("cuda" if has_cuda else "cpu") if name == "auto" else name)


def send(arrays: Iterable[Array], device: torch.device) -> tuple[Tensor, ...]:
    return tuple(
        torch.from_numpy(np.require(array, requirements="W")).to(device) for array in arrays
    )


@contextmanager
def moved(module: nn.Module, device: torch.device) -> Iterator[None]:
    """Modules rest on the CPU, where any machine can load them."""
    with torch.inference_mode(False):
        module.to(device).eval()
    try:
        yield
    finally:
        with torch.inference_mode(False):
            module.cpu().eval()


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Seed torch for the block, with the context's threads and a GPU's deterministic kernels."""
    torch.set_num_threads(current().threads)
    if torch.cuda.is_available():
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
        torch.backends.cudnn.allow_tf32 = False  # or a prediction would depend on its batch
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield
