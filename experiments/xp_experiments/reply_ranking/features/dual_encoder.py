"""A network that learns, without labels, which line of a dialogue follows which."""

from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

import xp

_TERM_RATE = 5  # how much faster the terms learn than the layers, as each is seldom seen


class _Towers(nn.Module):
    """A text is the weighted sum of its terms, seen once as a line and once as an answer."""

    def __init__(self, terms: int, size: int) -> None:
        super().__init__()
        self.terms = nn.Embedding(terms, size, sparse=True)
        nn.init.normal_(self.terms.weight, std=0.1)
        self.as_line, self.as_answer = (
            nn.Sequential(nn.Linear(size, 2 * size), nn.ReLU(), nn.Linear(2 * size, size))
            for _ in range(2)
        )

    def forward(self, used: Tensor, codes: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
        """(texts, 2 roles, size)."""
        weights = functional.dropout(weights, 0.15, self.training)
        sums = functional.embedding_bag(
            codes, self.terms(used), starts, mode="sum", per_sample_weights=weights
        )
        return torch.stack([self.as_line(sums), self.as_answer(sums)], dim=1)


class DualEncoder(xp.Network):
    """Picks each line's answer among those of its batch.

    It is fitted on the sparse blocks `line` and `answer`, and predicts the two vectors of each
    `line`. A line's vector times an answer's estimates log P(answer | line) / P(answer).
    """

    size: int = 64
    epochs = 3
    batch_size = 256
    learning_rate = 0.02
    device = "cpu"  # the work is gathering rows, which a GPU's kernels do in no fixed order

    def fit(self, X: Any, y: Any, sample_weight: xp.Array | None = None) -> Self:
        with torch.sparse.check_sparse_tensor_invariants(False):  # torch warns unless it is told
            return super().fit(X, y, sample_weight)

    def build(self, X: xp.Blocks, y: xp.Array) -> nn.Module:
        return _Towers(X["line"].shape[1], self.size)

    def make_optimizer(self, parameters: Any) -> torch.optim.Optimizer:
        terms, *layers = parameters
        groups = [{"params": [terms], "lr": _TERM_RATE * self.learning_rate}, {"params": layers}]
        return torch.optim.Adagrad(groups, lr=self.learning_rate, eps=1e-4)

    def inputs(self, X: xp.Blocks) -> tuple[xp.Array, ...]:
        bags = sparse.vstack(list(X.named.values()), format="csr")
        codes, used = pd.factorize(bags.indices.astype(np.int64))  # one gradient for each term
        return used, codes, bags.indptr[:-1].astype(np.int64), bags.data

    def loss(self, inputs: tuple[Tensor, ...], y: Tensor) -> Tensor:
        lines, answers = self.module_(*inputs).chunk(2)
        logits = lines[:, 0] @ answers[:, 1].T
        return functional.cross_entropy(logits, torch.arange(len(y)), reduction="none")

    def outputs(self, inputs: tuple[Tensor, ...]) -> Tensor:
        vectors: Tensor = self.module_(*inputs)
        return vectors
