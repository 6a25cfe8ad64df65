"""Feature sets made of the n-grams of the texts."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

import xp
from xp_experiments.reply_ranking.features.comparisons import Comparisons
from xp_experiments.reply_ranking.text.ngrams import Ngrams
from xp_experiments.reply_ranking.text.texts import LINES, Texts


class CharacterTfidf(xp.LabelFree):
    """Character 1-3-grams of the reply and of the last line, their product, and its sum.

    Parameters
    ----------
    terms : int
        How many of the commonest n-grams are kept.
    """

    terms: int = 2000
    ngrams_: Ngrams = xp.learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.ngrams_ = Ngrams("character", 3, self.terms).fit(Texts(X).distinct)
        return self

    def transform(self, X: pd.DataFrame) -> Any:
        texts = Texts(X)
        vectors = self.ngrams_.transform(texts.distinct)
        reply, line = vectors[texts.codes["reply"]], vectors[texts.codes["context_0"]]
        shared = reply * line
        return sparse.hstack([reply, line, shared, xp.bags.row_sums(shared)[:, None]], format="csr")


class DotProducts(Comparisons):
    """How alike the reply and each line are, in three spaces of n-grams.

    Parameters
    ----------
    terms : int
        How many of the commonest n-grams each tf-idf space keeps.
    """

    terms: int = 2000
    spaces_: dict[str, Ngrams] = xp.learnt()
    lane = "words"

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        distinct = Texts(X).distinct
        self.spaces_ = {
            "character tf-idf": Ngrams("character", 3, self.terms).fit(distinct),
            "word tf-idf": Ngrams("word", 2, self.terms).fit(distinct),
            "character tf": Ngrams("character", 2, None, idf=False).fit(distinct),
        }
        return self

    def measure(self, texts: Texts) -> dict[str, xp.Array]:
        measured: dict[str, xp.Array] = {}
        for name, space in self.spaces_.items():
            products = zip(LINES, texts.against_lines(space.transform(texts.distinct)), strict=True)
            measured |= {f"{name}, reply by {line}": each for line, each in products}
        return measured


class ReplySimilarities(Comparisons):
    """How like the other replies of its context a reply is, on average and at most."""

    spaces_: dict[str, Ngrams] = xp.learnt()
    lane = "words"

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        distinct = Texts(X).distinct
        self.spaces_ = {
            "characters": Ngrams("character", 4, None, min_count=3).fit(distinct),
            "tokens": Ngrams("token", 2, None, min_count=2).fit(distinct),
        }
        return self

    def measure(self, texts: Texts) -> dict[str, xp.Array]:
        codes, replies = pd.factorize(texts.rows["reply"])
        others, measured = np.bincount(texts.contexts)[texts.contexts] - 1, {}
        for name, space in self.spaces_.items():
            alike = _products_within(space.transform(replies.tolist())[codes], texts.contexts)
            measured[f"mean rival by {name}"] = xp.bags.ratio(xp.bags.row_sums(alike), others)
            measured[f"nearest rival by {name}"] = xp.bags.row_maxima(alike)
        return measured


class ReplyTopics(xp.LabelFree):
    """The SVD of the reply's words, and of its character n-grams.

    Parameters
    ----------
    size : int
        How many components of each.
    """

    size: int = 10
    projections_: list[tuple[Ngrams, xp.Array]] = xp.learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        replies, self.projections_ = X["reply"].unique().tolist(), []
        for ngrams in (Ngrams("word", 1, 20_000), Ngrams("character", 4, 20_000)):
            vectors = ngrams.fit(replies).transform(replies)
            directions = randomized_svd(vectors, self.size, random_state=xp.current().seed)[2]
            self.projections_.append((ngrams, directions.T))
        return self

    def transform(self, X: pd.DataFrame) -> xp.Array:
        codes, replies = pd.factorize(X["reply"])
        parts = [ngrams.transform(replies.tolist()) @ onto for ngrams, onto in self.projections_]
        return np.asarray(np.hstack(parts)[codes])


def _products_within(vectors: Any, groups: xp.Array) -> Any:
    """(rows, rows) dot products of different rows of a group: each group gets its own columns."""
    keys = np.repeat(groups, np.diff(vectors.indptr)) * vectors.shape[1] + vectors.indices
    columns = np.unique(keys, return_inverse=True)[1]
    apart = sparse.csr_array((vectors.data, columns, vectors.indptr), (len(groups), len(keys) + 1))
    products = apart @ apart.T
    return products - sparse.diags_array(products.diagonal())
