"""How well a query's vector fits an entity's: for pairs, and for all against all."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import xp
from xp_experiments.knowledge_graph.kernels import distances

_SMALLEST_DIVISOR = 1e-2  # keeps the gradient of a root finite
_FEWEST_FOR_A_PRODUCT = 8  # queries for each set of candidates
_FEWEST_FOR_BFLOAT16 = 1 << 16  # scores


class Similarity:
    def paired(self, queries: Tensor, entities: Tensor) -> Tensor:
        """(..., width) twice gives (...). This is the definition."""
        raise NotImplementedError

    def crossed(self, queries: Tensor, entities: Tensor) -> Tensor:
        """(sets, m, width) and (sets, n, width) give (sets, m, n)."""
        return self.paired(queries[:, :, None], entities[:, None])


class Dot(Similarity):
    def paired(self, queries: Tensor, entities: Tensor) -> Tensor:
        return (queries * entities).sum(dim=-1)

    def crossed(self, queries: Tensor, entities: Tensor) -> Tensor:
        if _are_few(queries):
            return super().crossed(queries, entities)
        return _product(queries, entities)


class Euclidean(Similarity):
    def paired(self, queries: Tensor, entities: Tensor) -> Tensor:
        return -functional.pairwise_distance(queries, entities, eps=0)

    def crossed(self, queries: Tensor, entities: Tensor) -> Tensor:
        """|q - e|² = |q|² - 2 q·e + |e|², as one matrix product."""
        if _are_few(queries):
            return super().crossed(queries, entities)
        left, right = (each.norm(dim=2, keepdim=True).square() for each in (queries, entities))
        if queries.shape[1] < queries.shape[2] and not torch.is_grad_enabled():
            # With few queries, passes over the scores cost less than a copy of the entities.
            squares = _product(-2 * queries, entities).add_(left).add_(right.mT)
        else:
            squares = _product(
                torch.cat([-2 * queries, left, torch.ones_like(left)], dim=2),
                torch.cat([entities, torch.ones_like(right), right], dim=2),
            )
        negated_roots: Tensor = _NegatedRoot.apply(squares)  # type: ignore[no-untyped-call]
        return negated_roots


class Manhattan(Similarity):
    def paired(self, queries: Tensor, entities: Tensor) -> Tensor:
        return -(queries - entities).abs().sum(dim=-1)

    def crossed(self, queries: Tensor, entities: Tensor) -> Tensor:
        if _are_few(queries):
            return super().crossed(queries, entities)
        if not queries.is_cpu:
            return -torch.cdist(queries, entities, p=1)
        scores: Tensor = _NegatedManhattan.apply(queries, entities)  # type: ignore[no-untyped-call]
        return scores


def _are_few(queries: Tensor) -> bool:
    return torch.is_grad_enabled() and queries.shape[1] < _FEWEST_FOR_A_PRODUCT


def _product(left: Tensor, right: Tensor) -> Tensor:
    """Large products for training run in bfloat16 where the hardware has it. Ranking never does."""
    if left.is_cpu and not torch.is_grad_enabled():  # on AMD, NumPy's is thrice as fast as torch's
        return torch.from_numpy(left.detach().numpy() @ right.detach().numpy().mT)
    is_large = left.shape[:2].numel() * right.shape[1] >= _FEWEST_FOR_BFLOAT16
    if not (torch.is_grad_enabled() and is_large and xp.devices.has_bfloat16(left.device)):
        return left @ right.mT
    product: Tensor = _HalfProduct.apply(left.bfloat16(), right.bfloat16())  # type: ignore[no-untyped-call]
    return product


class _HalfProduct(torch.autograd.Function):
    """oneDNN is three times slower with a transposed left factor, which autograd would use."""

    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor) -> Tensor:
        context.save_for_backward(left, right)
        return left @ right.mT

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        left, right = context.saved_tensors
        gradient = gradient.contiguous()
        return gradient @ right, (left.mT.contiguous() @ gradient).mT


class _NegatedRoot(torch.autograd.Function):
    """In place, on the largest array of a step. Rounding may leave a square below zero."""

    @staticmethod
    def forward(context: Any, squares: Tensor) -> Tensor:
        context.mark_dirty(squares)
        if squares.is_cpu and squares.dtype == torch.float32:  # in one pass rather than three
            distances.negate_roots(squares.detach().view(-1).numpy())
        else:
            squares.abs_().sqrt_().neg_()
        context.save_for_backward(squares)
        return squares

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (negated_roots,) = context.saved_tensors
        gradients: Tensor = (2 * negated_roots).clamp_max_(-_SMALLEST_DIVISOR)
        return gradient / gradients


class _NegatedManhattan(torch.autograd.Function):
    """`-torch.cdist(p=1)` by Numba's kernels."""

    @staticmethod
    def forward(context: Any, queries: Tensor, entities: Tensor) -> Tensor:
        context.arrays = [each.detach().contiguous().numpy() for each in (queries, entities)]
        return torch.from_numpy(distances.negated_manhattan(*context.arrays))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        gradients = distances.negated_manhattan_gradients(
            gradient.contiguous().numpy(), *context.arrays
        )
        return tuple(map(torch.from_numpy, gradients))
