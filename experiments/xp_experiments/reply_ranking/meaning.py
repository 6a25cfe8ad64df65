"""Feature sets from the pretrained sentence encoder. Without one they give no columns."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

import xp
from xp_experiments.reply_ranking.comparisons import Comparisons
from xp_experiments.reply_ranking.language import language
from xp_experiments.reply_ranking.texts import (
    LINES,
    Texts,
    counted,
    ratio,
    row_sums,
    sequences,
    unit,
)


class Encodings:
    """An encoder that keeps the vectors of the texts it was made with, as encoding is slow."""

    def __init__(self, name: str, texts: list[str]) -> None:
        self.encoder, self.known = xp.SentenceEncoder(name), pd.Index(texts)
        self.vectors = self.encoder.encode(texts).astype(np.float16)

    def __call__(self, texts: list[str]) -> xp.Array:
        found = self.known.get_indexer(texts)
        vectors = self.vectors[found]
        if len(new := np.flatnonzero(found < 0)):
            vectors[new] = self.encoder.encode([texts[each] for each in new])
        return np.asarray(vectors, dtype=np.float32)


def _encodings(X: pd.DataFrame) -> Encodings | None:
    name = language().encoder
    return xp.remember(Encodings, name, Texts(X).distinct) if name else None


class MeaningSimilarities(Comparisons):
    """Cosines of the reply with each line, with the whole context and with the other replies."""

    encodings_: Encodings | None = xp.learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.encodings_ = _encodings(X)
        return self

    def measure(self, texts: Texts) -> dict[str, xp.Array]:
        if self.encodings_ is None:
            return {}
        vectors, contexts = self.encodings_(texts.distinct), texts.contexts
        reply, sizes = vectors[texts.codes["reply"]], np.bincount(contexts)
        members = counted(sequences(np.argsort(contexts, kind="stable"), sizes), len(contexts))
        others = {line: vectors[texts.codes[line]] for line in LINES}
        whole = unit(np.sum(list(others.values()), axis=0))
        rivals = ratio((members @ reply)[contexts] - reply, sizes[contexts, None] - 1)
        return {
            f"meaning like {name}": row_sums(reply * other)
            for name, other in [*others.items(), ("context", whole), ("rivals", rivals)]
        }


class MeaningVectors(xp.LabelFree):
    """The first `size` principal components of the reply's vector."""

    size: int = 96
    encodings_: Encodings | None = xp.learnt()
    components_: PCA = xp.learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.encodings_ = _encodings(X)
        if self.encodings_:
            replies = self.encodings_(X["reply"].unique().tolist())
            size = min(self.size, *replies.shape)
            self.components_ = PCA(size, svd_solver="covariance_eigh", whiten=True).fit(replies)
        return self

    def transform(self, X: pd.DataFrame) -> xp.Array | None:
        if self.encodings_ is None:
            return None
        codes, replies = pd.factorize(X["reply"])
        return np.asarray(self.components_.transform(self.encodings_(replies.tolist()))[codes])
