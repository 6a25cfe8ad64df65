"""Mixed precision, less the convolutions that it gets wrong."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from xp.core import devices

Convolution = nn.Conv1d | nn.Conv2d | nn.Conv3d


@contextmanager
def mixed_precision(module: nn.Module, device: torch.device) -> Iterator[None]:
    """bfloat16 where the device has it.

    On a CPU, a convolution of a map that is narrower than its stride stays in float32. In bfloat16,
    oneDNN takes the gradient of its weights from uninitialised memory.
    """
    with ExitStack() as stack:
        if devices.has_bfloat16(device):
            stack.enter_context(torch.autocast(device.type, torch.bfloat16))
            for layer in module.modules() if device.type == "cpu" else ():
                if isinstance(layer, Convolution) and layer.stride[-1] > 1:
                    _spare_narrow_maps(layer, stack)
        yield


def _spare_narrow_maps(layer: Convolution, hooks: ExitStack) -> None:
    in_float32 = hooks.enter_context(ExitStack())

    def before(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor] | None:
        if not inputs or inputs[0].shape[-1] >= layer.stride[-1]:
            return None
        in_float32.enter_context(torch.autocast("cpu", enabled=False))
        return (inputs[0].float(),)

    hooks.enter_context(layer.register_forward_pre_hook(before))
    hooks.enter_context(layer.register_forward_hook(lambda *_: in_float32.close()))
