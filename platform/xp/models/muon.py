"""Muon (Jordan et al., 2024), scaled to share AdamW's learning rate (Liu et al., 2025).

torch's own takes no convolutions and always computes in bfloat16, which many CPUs only emulate.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from xp.core import devices

_MOMENTUM, _NARROWEST, _STEPS = 0.9, 16, 5
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.AdamW):
    """Orthogonalises the updates of hidden layers. The first, last and thin ones get AdamW.

    It tells them by their order among the parameters.
    """

    def __init__(self, params: Iterable[nn.Parameter], **settings: Any) -> None:
        params = list(params)
        matrices = [each for each in params if each.dim() > 1]
        hidden = [each for each in matrices[1:-1] if min(len(each), each[0].numel()) >= _NARROWEST]
        others = [each for each in params if not any(each is matrix for matrix in hidden)]
        super().__init__([{"params": others}, {"params": hidden}], **settings)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group, by_shape = self.param_groups[1], defaultdict[torch.Size, list[Tensor]](list)
        for weights in group["params"]:
            if weights.grad is not None:
                by_shape[weights.shape].append(weights)
        for alike in by_shape.values():  # together, as a call costs as much as a small product
            updates = orthogonalised(torch.stack([self._direction(each) for each in alike]))
            rate = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
            for weights, update in zip(alike, updates, strict=True):
                weights.mul_(1 - group["lr"] * group["weight_decay"])
                weights.sub_(update.reshape(weights.shape), alpha=rate)
                weights.grad = None  # so that AdamW passes over it
        super().step()

    def _direction(self, weights: Any) -> Any:
        """Nesterov's momentum, as a matrix."""
        if not (state := self.state[weights]):
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weights))
        momentum = state["momentum"].lerp_(weights.grad, 1 - _MOMENTUM)
        return weights.grad.lerp(momentum, _MOMENTUM).flatten(1)


def orthogonalised(matrices: Tensor) -> Tensor:
    """A stack of matrices with their singular values brought near 1, by Newton-Schulz steps.

    Each step multiplies by a polynomial of the Gram matrix. In float32 the factors are gathered on
    that small square, and the wide matrix is multiplied once. bfloat16 is too coarse for that.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    if devices.has_bfloat16(matrices.device):
        matrices = matrices.bfloat16()
        for _ in range(_STEPS):
            gram = matrices @ matrices.mT
            matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), matrices, beta=a)
        return matrices.float()
    gram = matrices @ matrices.mT
    factors: list[Tensor] = []
    for _ in range(_STEPS):
        gram = factors[-1] @ gram @ factors[-1] if factors else gram
        factors.append(gram.baddbmm(gram, gram, beta=b, alpha=c))
        factors[-1].diagonal(dim1=1, dim2=2).add_(a)
    return reduce(torch.bmm, [*reversed(factors), matrices])
