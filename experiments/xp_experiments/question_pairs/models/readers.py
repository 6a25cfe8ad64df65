"""Readers turn both questions of each pair into vectors, with the same weights for the two.

Tensors hold the first questions of a batch and then its second ones, so `_other` swaps halves.
`codes` are equal for equal tokens and -1 after a question's end.
"""

import torch
from torch import Tensor, nn

_LOWEST = -1e4


class AligningReader(nn.Module):
    """Reads each token in its context, aligns it with the other question and compares the two.

    After Parikh et al., "A Decomposable Attention Model for Natural Language Inference", 2016.
    """

    def __init__(self, size: int, ranked: int, width: int, dropout: float) -> None:
        super().__init__()
        self.outputs, self.dropout = 2 * width, dropout
        self.given = nn.Linear(size, width)
        self.own = nn.Embedding(ranked + 1, width, padding_idx=0)
        nn.init.zeros_(self.own.weight)  # a token that training never shows changes nothing
        self.matched = nn.Embedding(2, width)
        self.context = nn.Linear(3 * width, width)
        self.compare = nn.Linear(3 * width, width)

    def forward(self, codes: Tensor, vectors: Tensor, ranks: Tensor) -> Tensor:
        real = (codes >= 0)[..., None]
        matched = (codes[:, :, None] == _other(codes)[:, None]).any(dim=2)
        ranks = ranks * (ranks < self.own.num_embeddings)
        tokens = self.given(vectors) + self.own(ranks)
        if self.training:  # whole tokens are dropped, so that none has to be recognised
            tokens = tokens * (torch.rand_like(tokens[..., :1]) > self.dropout)
        tokens = (tokens + self.matched(matched.long())) * real
        around = nn.functional.pad(tokens, (0, 0, 1, 1))
        tokens = tokens + self.context(torch.cat([around[:, :-2], tokens, around[:, 2:]], 2)).relu()
        other = _other(tokens)
        affinity = tokens @ other.mT / tokens.shape[2] ** 0.5
        aligned = affinity.masked_fill(~_other(real).mT, _LOWEST).softmax(dim=2) @ other
        compared = self.compare(torch.cat([tokens, tokens - aligned, tokens * aligned], dim=2))
        compared = compared.relu() * real
        return torch.cat([compared.amax(dim=1), compared.sum(dim=1) / real.sum(dim=1)], dim=1)


class LstmReader(nn.Module):
    """The contest's: frozen vectors, and two LSTM layers with dropout and batch norm between."""

    def __init__(self, size: int, width: int, dropout: float) -> None:
        super().__init__()
        self.outputs = width
        self.lower = nn.LSTM(size, width, batch_first=True)
        self.between = nn.Sequential(nn.Dropout(dropout), nn.BatchNorm1d(width))
        self.upper = nn.LSTM(width, width, batch_first=True)

    def forward(self, codes: Tensor, vectors: Tensor, ranks: Tensor) -> Tensor:
        real, lower = codes >= 0, self.lower(vectors)[0]
        normalised = torch.zeros_like(lower)
        normalised[real] = self.between(lower[real])  # padding stays out of the statistics
        upper: Tensor = self.upper(normalised)[0]
        return upper[torch.arange(len(upper)), real.sum(dim=1) - 1]


def _other(both: Tensor) -> Tensor:
    return both.roll(len(both) // 2, dims=0)
