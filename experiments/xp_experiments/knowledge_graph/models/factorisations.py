"""Models that factorise the graph's tensor into complex numbers."""

from typing import Any

import torch
from torch import Tensor

import xp
from xp_experiments.knowledge_graph.embedding import Embedding
from xp_experiments.knowledge_graph.scoring.batch import Batch
from xp_experiments.knowledge_graph.scoring.model import EmbeddingTable


class ComplEx(Embedding):
    """Re <h, r, conj t> (Trouillon et al., 2016), with the inverse relations and the N3 penalty
    of Lacroix et al. (2018). In a vector, each real part is followed by its imaginary part."""

    regularisation: xp.Amount | None = None
    learning_rate = 0.2
    usual_dimensions = 512

    def usual_regularisation(self, facts_per_entity: float) -> float:
        """A curve through the best values on WN18RR, FB15k-237, UMLS and Kinships."""
        return 0.8 / (facts_per_entity + 6)

    def tables(self) -> dict[str, EmbeddingTable]:
        if self.width_ % 2:
            raise xp.InputError("dimensions counts real and imaginary parts, so it must be even.")
        if self.corrupt in ("head", "tail"):
            raise xp.InputError(f"{type(self).__name__} learns each side apart: corrupt both.")
        return super().tables()

    def move(self, given: Tensor, relation: Tensor) -> Tensor:
        return _times(given, relation)

    def penalty(self, ends: Tensor, relation: Tensor, batch: Batch) -> Tensor:
        return _cubed_moduli(ends).sum(dim=2) + _cubed_moduli(relation).mean(dim=2)


class TNTComplEx(ComplEx):
    """ComplEx whose relation is r * time + r' (Lacroix et al., 2020).

    Parameters
    ----------
    smoothing : float
        The weight of the difference between the vectors of consecutive times.
    """

    smoothing: xp.Amount = 0.03
    regularisation = 0.01
    needs_dates = True

    def tables(self) -> dict[str, EmbeddingTable]:
        timed = {"timed_relations": self.table("direction"), "times": self.table("time")}
        return super().tables() | timed

    def relate(self, relations: Tensor, sides: Tensor, times: Tensor) -> Tensor:
        timed = self.lookup("timed_relations", 2 * relations + sides)
        return super().relate(relations, sides, times) + _times(timed, self.lookup("times", times))

    def losses(self, batch: Batch) -> Tensor:
        times, of_fact = batch.times.flatten().unique(return_inverse=True)
        pairs = torch.stack([times, (times + 1).clamp_max(len(self.times_) - 1)])
        now, later = self.lookup("times", pairs)
        return super().losses(batch) + self.smoothing * _cubed_moduli(later - now)[of_fact]


def _complex(vectors: Tensor) -> Tensor:
    return torch.view_as_complex(vectors.unflatten(-1, (-1, 2)))


def _times(left: Tensor, right: Tensor) -> Tensor:
    return torch.view_as_real(_complex(left) * _complex(right)).flatten(-2)


def _cubed_moduli(vectors: Tensor) -> Tensor:
    sums: Tensor = _CubedModuli.apply(_complex(vectors))  # type: ignore[no-untyped-call]
    return sums


class _CubedModuli(torch.autograd.Function):
    """`abs().pow(3).sum(-1)`, several times faster."""

    @staticmethod
    def forward(context: Any, numbers: Tensor) -> Tensor:
        squares = numbers.real.square().addcmul_(numbers.imag, numbers.imag)
        moduli = squares.sqrt()
        context.save_for_backward(numbers, moduli)
        return squares.mul_(moduli).sum(dim=-1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        numbers, moduli = context.saved_tensors
        gradients: Tensor = (moduli * (3 * gradient[..., None])).to(numbers.dtype).mul_(numbers)
        return gradients
