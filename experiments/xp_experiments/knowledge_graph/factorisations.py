"""Models that factorise the graph's tensor into complex numbers."""

import torch
from torch import Tensor

import xp
from xp_experiments.knowledge_graph.batches import Batch
from xp_experiments.knowledge_graph.embedding import Embedding, Size, Table


class ComplEx(Embedding):
    """Re <h, r, conj t> (Trouillon et al., 2016), with the inverse relations and the N3 penalty
    of Lacroix et al. (2018). A vector holds its real parts, then its imaginary parts."""

    regularisation = 0.05
    initial_scale = 1e-3
    usual_dimensions = 512

    def tables(self) -> dict[str, Table]:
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

    `smoothing` weighs the difference between the vectors of consecutive times.
    """

    smoothing: Size = 0.01
    regularisation = 0.01
    initial_scale = 1e-2
    needs_dates = True

    def tables(self) -> dict[str, Table]:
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


def _times(left: Tensor, right: Tensor) -> Tensor:
    (a, b), (c, d) = left.chunk(2, dim=-1), right.chunk(2, dim=-1)
    return torch.cat([torch.addcmul(a * c, b, d, value=-1), torch.addcmul(a * d, b, c)], dim=-1)


def _cubed_moduli(vectors: Tensor) -> Tensor:
    real, imaginary = vectors.chunk(2, dim=-1)
    squares = torch.addcmul(real * real, imaginary, imaginary)
    # The root is held constant, which spares its slope at zero: the factor makes up for it.
    return 1.5 * (squares * squares.detach().sqrt()).sum(dim=-1)
