"""How near two questions are in the eyes of a pretrained sentence encoder."""

from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

import xp
from xp_experiments.question_pairs import wording
from xp_experiments.question_pairs.features.columns import Columns, as_frame
from xp_experiments.question_pairs.tokens import both_sides

_PAIRS_AT_ONCE = 20_000


class Encoded(xp.LabelFree):
    """Cosines of the two questions' vectors from a pretrained encoder.

    Parameters
    ----------
    encoder : str, optional
        A Hugging Face name, a folder, or `auto`. Without one there are no columns.
    axes : int
        Along so many principal axes, also give how far apart the two questions are and where they
        lie.
    """

    encoder: str | None = None
    axes: Annotated[int, Field(ge=0)] = 8
    encoder_: xp.SentenceEncoder | None = xp.learnt()
    centre_: xp.Array = xp.learnt()
    basis_: xp.Array = xp.learnt()
    spreads_: xp.Array = xp.learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        if not self.encoder:
            self.encoder_ = None
            return self
        _note_anonymous(X)
        texts = _texts(X).unique()
        self.encoder_ = xp.SentenceEncoder(self.encoder, keeping=texts)
        vectors = self.encoder_.encode(texts)
        self.centre_ = vectors.mean(axis=0)
        vectors -= self.centre_
        variances, basis = np.linalg.eigh(vectors.T.dot(vectors).astype(float) / len(vectors))
        self.basis_ = basis[:, ::-1]
        self.spreads_ = np.sqrt(variances[::-1] + variances.mean() / 10 + 1e-12)
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame | None:
        if self.encoder_ is None:
            return None
        codes, texts = pd.factorize(_texts(X))
        vectors = self.encoder_.encode(texts)
        pieces = xp.batched(codes.reshape(2, -1).T, _PAIRS_AT_ONCE)
        parts = [pd.DataFrame(self._compared(*vectors[piece.T].astype(float))) for piece in pieces]
        return as_frame(pd.concat(parts).set_axis(X.index), X)

    def _compared(self, a: xp.Array, b: xp.Array) -> Columns:
        first, second = ((side - self.centre_) @ self.basis_ / self.spreads_ for side in (a, b))
        columns = {"encoder_cosine": xp.bags.cosines(a, b)}
        columns["whitened_cosine"] = xp.bags.cosines(first, second)
        for axis in range(min(self.axes, a.shape[1])):
            columns[f"axis_{axis}_gap"] = abs(first[:, axis] - second[:, axis])
            columns[f"axis_{axis}_mean"] = (first[:, axis] + second[:, axis]) / 2
        return columns


class PairStates(xp.TextStates):
    """Both questions as they were typed, for `xp.FineTuner`. On a CPU, six layers are tuned."""

    pairing = "symmetric"
    length = 64
    layers_on_a_cpu = 6

    def choose_columns(self, X: pd.DataFrame) -> list[str]:
        _note_anonymous(X)
        return []

    def texts(self, X: pd.DataFrame) -> list[pd.Series]:
        both = _texts(X)
        return [both[: len(X)], both[len(X) :]]


def _note_anonymous(pairs: pd.DataFrame) -> None:
    if wording.is_anonymous(pairs["chars1"]):
        xp.current().report.note("The tokens are anonymous ids, which no encoder can read.")


def _texts(pairs: pd.DataFrame) -> pd.Series:
    is_raw = "question1" in pairs
    return both_sides(pairs, "question") if is_raw else wording.to_text(both_sides(pairs, "words"))
