"""A network that gives the same answer whichever question comes first."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

import xp
from xp_experiments.question_pairs.features.embedded import EmbeddedPairs
from xp_experiments.question_pairs.models.readers import AligningReader, LstmReader

Dropout = Annotated[float, Field(ge=0, lt=1)]

_HAND, _HAND_WIDTH = "hand features", 64
_MOST_RANKED = 10_000  # tokens that get a trained vector of their own
_MOST_DEVIATIONS = 6.0  # or a hub's degree or a very long question would swamp the rest


class Siamese(xp.Network):
    """Reads each level of both questions, and joins (a - b)² and a·b with the hand features.

    Parameters
    ----------
    reader : {'aligning', 'lstm'}
        `aligning` is decomposable attention, and `lstm` the contest's two LSTM layers.
    width : int
        The size of a token's state.
    reader_dropout : float
        The dropout rate in the readers.
    dense : tuple of int
        The sizes of the last hidden layers.
    dropout : float
        The dropout rate before each of those.
    hand_features : list of str, optional
        The columns to use. By default, all of them.
    """

    _: KW_ONLY
    reader: Literal["aligning", "lstm"] = "aligning"
    width: xp.Count = 48
    reader_dropout: Dropout = 0.15
    dense: tuple[int, ...] = (128,)
    dropout: Dropout = 0.2
    hand_features: list[str] | None = None
    epochs = 5
    batch_size = 128
    patience = 2
    levels_: list[str] = xp.learnt()
    matrix_: xp.FilledMatrix | None = xp.learnt()
    classes_ = np.arange(2)

    def build(self, X: xp.Blocks, y: xp.Array) -> nn.Module:
        self.levels_ = [name for name in X.named if isinstance(X[name], EmbeddedPairs)]
        hand = self._hand(X)
        self.matrix_ = xp.FilledMatrix(hand, standardise=True) if hand.column_names() else None
        readers = [self._reader(X[level]) for level in self.levels_]
        columns = self.prepare(X[np.arange(1)])[_HAND].shape[1]
        return _Pairing(readers, columns, self.dense, self.dropout)

    def prepare(self, X: xp.Blocks) -> xp.Blocks:
        hand = self.matrix_(self._hand(X)) if self.matrix_ else np.zeros((len(X), 1))
        hand = hand.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS).astype(np.float32)
        return xp.Blocks({_HAND: hand} | {level: X[level] for level in self.levels_})

    def lengths(self, X: xp.Blocks) -> xp.Array | None:
        found = [np.maximum(X[name].first.lengths, X[name].second.lengths) for name in self.levels_]
        return np.sum(found, axis=0) if found else None

    def inputs(self, X: xp.Blocks) -> tuple[xp.Array, ...]:
        arrays = [X[_HAND]]
        for level in self.levels_:
            pairs = X[level]
            both = xp.Sequences.concatenate([pairs.first, pairs.second])
            codes = np.where(both.mask(), both.padded(), -1)
            arrays += [codes, pairs.vectors[codes], pairs.ranks[codes]]
        return tuple(arrays)

    def loss(self, inputs: tuple[Tensor, ...], y: Tensor) -> Tensor:
        logits = self.module_(*inputs)
        return functional.binary_cross_entropy_with_logits(logits, y.float(), reduction="none")

    def outputs(self, inputs: tuple[Tensor, ...]) -> Tensor:
        return torch.sigmoid(self.module_(*inputs).double().clamp(-12, 12))  # never a certainty

    def predict_proba(self, X: Any) -> xp.Array:
        same = super().predict(X)
        return np.asarray(np.c_[1 - same, same])

    def predict(self, X: Any) -> xp.Array:
        return np.asarray(self.predict_proba(X).argmax(axis=1))

    def _hand(self, X: xp.Blocks) -> xp.Blocks:
        tables = X.without(*self.levels_)
        if self.hand_features is None or not tables.named:
            return tables
        frame = tables.frame()
        if absent := [name for name in self.hand_features if name not in frame]:
            xp.current().report.note(f"No feature set gives the columns {xp.listed(absent)}.")
        return xp.Blocks({_HAND: frame.filter(items=self.hand_features)})

    def _reader(self, pairs: EmbeddedPairs) -> AligningReader | LstmReader:
        size, ranked = pairs.vectors.shape[1], min(int(pairs.ranks.max()), _MOST_RANKED)
        if self.reader == "lstm":
            return LstmReader(size, self.width, self.reader_dropout)
        return AligningReader(size, ranked, self.width, self.reader_dropout)


class _Pairing(nn.Module):
    def __init__(
        self,
        readers: list[AligningReader | LstmReader],
        columns: int,
        dense: tuple[int, ...],
        dropout: float,
    ) -> None:
        super().__init__()
        self.readers = nn.ModuleList(readers)
        self.hand = nn.Sequential(
            nn.BatchNorm1d(columns), nn.Linear(columns, _HAND_WIDTH), nn.ReLU()
        )
        width, layers = _HAND_WIDTH + sum(2 * reader.outputs for reader in readers), []
        for size in (*dense, 1):
            layers += [nn.Dropout(dropout), nn.BatchNorm1d(width)]
            layers += [nn.Linear(width, size), nn.ReLU()]
            width = size
        self.head = nn.Sequential(*layers[:-1])

    def forward(self, hand: Tensor, *levels: Tensor) -> Tensor:
        joined = [self.hand(hand)]
        for i, reader in enumerate(self.readers):
            a, b = reader(*levels[3 * i : 3 * i + 3]).chunk(2)
            joined += [(a - b).square(), a * b]
        logits: Tensor = self.head(torch.cat(joined, dim=1))
        return logits.squeeze(1)
