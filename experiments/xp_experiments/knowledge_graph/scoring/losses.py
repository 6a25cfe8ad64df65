"""The loss of each fact, from its score and those of its negatives."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from xp_experiments.knowledge_graph.scoring.batch import Batch

_NEVER = -1e4  # the score of a candidate that is the answer itself


@dataclass(frozen=True)
class Scores:
    """Of a batch's facts, as (facts, sides asked)."""

    positive: Tensor
    negative: Tensor  # with a last axis of negatives
    loop: Tensor  # of the given entity as its own answer


def hinge(scores: Scores, margin: float) -> Tensor:
    """Euler's loss: a fact should beat the mean of its negatives by the margin."""
    lead = scores.positive.mean(dim=1) - scores.negative.float().mean(dim=(1, 2))
    return (margin - lead).relu()


def sampled_softmax(scores: Scores, batch: Batch, entities: int) -> Tensor:
    """Cross-entropy over all entities, estimated from the negatives (Bengio and Senécal, 2008).

    The given entity is often the hardest wrong answer and is seldom drawn, so it always competes.
    """
    count, negative = batch.negatives.shape[2], scores.negative
    sets = batch.negatives.shape[:2].numel()
    answers = batch.given_and_answers(batch.ends)[1].reshape(sets, -1, 1)
    log_weights = batch.log_weights.view(sets, 1, count).to(negative.dtype)
    offsets = torch.where(batch.negatives.view(sets, 1, count) == answers, _NEVER, log_weights)
    negatives = _LogSumExp.apply(negative + offsets.view_as(negative))  # type: ignore[no-untyped-call]
    if count < entities:
        is_loop = (batch.ends[..., 0] == batch.ends[..., 1]).reshape(-1, 1)
        negatives = torch.logaddexp(negatives, scores.loop.masked_fill(is_loop, _NEVER))
    return functional.softplus(negatives - scores.positive).mean(dim=1)


class _LogSumExp(torch.autograd.Function):
    """Over the last axis, in three passes where torch takes seven, with a float32 result."""

    @staticmethod
    def forward(context: Any, logits: Tensor) -> Tensor:
        shares = logits.softmax(dim=-1)
        context.save_for_backward(shares)
        return logits.amax(dim=-1).float() - shares.amax(dim=-1).float().log()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (shares,) = context.saved_tensors
        gradients: Tensor = shares * gradient[..., None].to(shares.dtype)
        return gradients
