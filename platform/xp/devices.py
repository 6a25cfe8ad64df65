"""Where torch runs, and how it is kept repeatable."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn

from xp.arrays import Array
from xp.context import current
from xp.errors import InputError


def choose(name: str, *, for_training: bool = True) -> torch.device:
    """`auto` is CUDA where there is one. A model trained on a GPU predicts on any machine."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise InputError(f"The device is auto, cpu, cuda, cuda:N or mps, not {name!r}.")
    has_cuda = torch.cuda.is_available()
    if name.startswith("cuda") and not has_cuda:
        if for_training:
            raise InputError(f"The device {name!r} was asked for, but torch finds no GPU.")
        name = "cpu"
    if has_cuda and name in ("auto", "cuda") and team()[1] > 1:
        name = f"cuda:{int(os.environ.get('LOCAL_RANK', '0')) % torch.cuda.device_count()}"
    return torch.device(("cuda" if has_cuda else "cpu") if name == "auto" else name)


def team() -> tuple[int, int]:
    """This process's number among those that train together, and how many they are."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def from_first_process(value: Any) -> Any:
    """What the first process of the team holds. All of them must call it."""
    holder = [value]
    if team()[1] > 1:
        distributed.broadcast_object_list(holder)
    return holder[0]


def send(arrays: Iterable[Array], device: torch.device) -> tuple[Tensor, ...]:
    return tuple(
        torch.from_numpy(np.require(array, requirements="W")).to(device) for array in arrays
    )


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear` for predicting. torch's usual product leaves two thirds of an AMD
    processor idle, and oneDNN's does not. Results stay float32."""
    if inputs.is_cpu and inputs.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        product: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
        return product
    return nn.functional.linear(inputs, weight, bias)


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
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        torch.backends.cudnn.allow_tf32 = False  # or a prediction would depend on its batch
    with torch.random.fork_rng(devices=[]):
        # Seeding devices that are absent takes a millisecond, which a prediction would notice.
        (torch if torch.accelerator.is_available() else torch.default_generator).manual_seed(seed)
        yield
