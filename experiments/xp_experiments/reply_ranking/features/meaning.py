"""Feature sets from the pretrained sentence encoder. Without one they give no columns."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

import xp
from xp_experiments.reply_ranking.features.comparisons import Comparisons
from xp_experiments.reply_ranking.text.language import language
from xp_experiments.reply_ranking.text.texts import LINES, Texts

_EXCHANGE = ("context_0", "reply")


def _encoder(X: pd.DataFrame) -> xp.SentenceEncoder | None:
    name = language().encoder
    return xp.remember(xp.SentenceEncoder, name, Texts(X).distinct) if name else None


class MeaningSimilarities(Comparisons):
    """Cosines of the reply with each line, with the whole context and with the other replies."""

    encoder_: xp.SentenceEncoder | None = xp.learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.encoder_ = _encoder(X)
        return self

    def measure(self, texts: Texts) -> dict[str, xp.Array]:
        if self.encoder_ is None:
            return {}
        vectors, contexts = self.encoder_.encode(texts.distinct), texts.contexts
        reply, sizes = vectors[texts.codes["reply"]], np.bincount(contexts)
        members = xp.bags.counted(np.argsort(contexts, kind="stable"), sizes, len(contexts))
        others = {line: vectors[texts.codes[line]] for line in LINES}
        whole = xp.bags.unit(np.sum(list(others.values()), axis=0))
        siblings = xp.bags.ratio((members @ reply)[contexts] - reply, sizes[contexts, None] - 1)
        return {
            f"meaning like {name}": np.vecdot(reply, other)
            for name, other in [*others.items(), ("context", whole), ("rivals", siblings)]
        }


class MeaningVectors(xp.LabelFree):
    """The principal components of the reply's vector from the encoder.

    Parameters
    ----------
    size : int
        How many components.
    """

    size: int = 96
    encoder_: xp.SentenceEncoder | None = xp.learnt()
    components_: PCA = xp.learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.encoder_ = _encoder(X)
        if self.encoder_:
            replies = self.encoder_.encode(X["reply"].unique().tolist())
            size = min(self.size, *replies.shape)
            self.components_ = PCA(size, svd_solver="covariance_eigh", whiten=True).fit(replies)
        return self

    def transform(self, X: pd.DataFrame) -> xp.Array | None:
        if self.encoder_ is None:
            return None
        codes, replies = pd.factorize(X["reply"])
        return np.asarray(self.components_.transform(self.encoder_.encode(replies.tolist()))[codes])


class ExchangeStates(xp.TextStates):
    """The context's last line and the reply, for `xp.FineTuner`."""

    pairing = "reply"
    length = 32

    def choose_columns(self, X: pd.DataFrame) -> list[str]:
        return [self.columns] if isinstance(self.columns, str) else self.columns or list(_EXCHANGE)
