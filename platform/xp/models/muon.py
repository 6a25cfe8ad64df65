"""Muon (Jordan et al., 2024), scaled to share AdamW's learning rate (Liu et al., 2025).

torch's own takes no convolutions and computes in bfloat16, which many CPUs only emulate.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM, _NARROWEST, _STEPS = 0.9, 16, 5
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.AdamW):
    """Orthogonalises the updates of hidden layers. The first, last and thin ones get AdamW."""

    def __init__(self, params: Iterable[nn.Parameter], **settings: Any) -> None:
        params = list(params)
        matrices = [each for each in params if each.dim() > 1]
        hidden = [each for each in matrices[1:-1] if min(len(each), each[0].numel()) >= _NARROWEST]
        others = [each for each in params if not any(each is matrix for matrix in hidden)]
        super().__init__([{"params": others}, {"params": hidden}], **settings)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[1]
        for weights in group["params"]:
            if (gradient := weights.grad) is not None:
                state = self.state[weights]
                if not state:
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weights))
                momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
                update = orthogonalised(gradient.lerp(momentum, _MOMENTUM).flatten(1))
                rate = group["lr"] * 0.2 * max(update.shape) ** 0.5
                weights.mul_(1 - group["lr"] * group["weight_decay"])
                weights.sub_(update.reshape(weights.shape), alpha=rate)
                weights.grad = None  # so that AdamW passes over it
        super().step()


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz steps.

    Each step multiplies by a polynomial of the Gram matrix. The factors are gathered on that
    small square, and the wide matrix is multiplied once.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    (a, b, c), matrix = _NEWTON_SCHULZ, matrix / (matrix.norm() + 1e-7)
    gram = matrix @ matrix.T
    factors: list[Tensor] = []
    for _ in range(_STEPS):
        gram = factors[-1] @ gram @ factors[-1] if factors else gram
        factors.append(torch.addmm(gram, gram, gram, beta=b, alpha=c))
        factors[-1].diagonal().add_(a)
    return reduce(torch.mm, [*reversed(factors), matrix])
