"""Feature sets that count words, letters and grammemes."""

from collections import Counter
from typing import Any, Self

import numpy as np
import pandas as pd

import xp
from xp_experiments.reply_ranking.features.comparisons import Comparisons
from xp_experiments.reply_ranking.text import morphology
from xp_experiments.reply_ranking.text.language import language
from xp_experiments.reply_ranking.text.texts import COLUMNS, LINES, OVERLAPS, Column, Part, Texts
from xp_experiments.reply_ranking.text.writing import words_of

_MARKS = {
    "commas": ",",
    "full stops": r"\.",
    "ellipses": r"\. \. \.",
    "question marks": r"\?",
    "exclamation marks": "!",
    "dashes": "-",
    "colons": ":",
    "quotes": '"',
    "numbers": r"\$num\$|[0-9]+",
    "Latin words": "(?:^| )[a-z]",
    "opening marks": '^[-.,"]',
}


class _WithIdf(Comparisons):
    """Learns how rare each word and each lemma is."""

    idf_: xp.bags.Idf = xp.learnt()
    lemma_idf_: xp.bags.Idf = xp.learnt()
    lane = "words"

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        texts = Texts(X)
        self.idf_ = xp.bags.Idf(texts.bags, texts.words)
        self.lemma_idf_ = xp.bags.Idf(*morphology.lemma_bags(texts))
        return self


class Counters(_WithIdf):
    """Lengths and idf sums of the texts and their overlaps, and whether the reply is an echo."""

    def measure(self, texts: Texts) -> dict[str, xp.Array]:
        parts: tuple[Part, ...] = ("reply", "context_0", "context", "overlap_0", "overlap")
        lemmatised: tuple[Part, ...] = ("reply", "context", "overlap")
        lemma_bags, lemmas = morphology.lemma_bags(texts)
        idf, lemma_idf = self.idf_(texts.words), self.lemma_idf_(lemmas)
        written = np.array(texts.distinct, dtype=np.dtypes.StringDType())
        reply, *lines = (written[texts.codes[name]] for name in COLUMNS)
        context = lines[0] + " " + lines[1] + " " + lines[2]
        return {
            **{f"words of {part}": xp.bags.row_sums(texts.bag(part)) for part in parts},
            **{f"idf of {part}": texts.bag(part) @ idf for part in parts},
            **{f"lemma idf of {p}": texts.bag(p, lemma_bags) @ lemma_idf for p in lemmatised},
            "reply is context_0": reply == lines[0],
            "reply is in context_0": np.strings.find(lines[0], reply) >= 0,
            "reply is in context": np.strings.find(context, reply) >= 0,
            "characters of reply": np.strings.str_len(reply),
            "characters of context_0": np.strings.str_len(lines[0]),
        }


class Sizes(_WithIdf):
    """The idf sum and the letters of each text, and of the reply's overlap with each line."""

    def measure(self, texts: Texts) -> dict[str, xp.Array]:
        letters = np.array([len(word) for word in texts.words])
        weights = {"idf sum": self.idf_(texts.words), "letters": letters}
        return {
            f"{name} of {part}": texts.bag(part) @ of_words
            for name, of_words in weights.items()
            for part in (*COLUMNS, *OVERLAPS)
        }


class Echoes(_WithIdf):
    """How much of each line the reply repeats and how much it adds, by words and by lemmas."""

    def measure(self, texts: Texts) -> dict[str, xp.Array]:
        lemma_bags, lemmas = morphology.lemma_bags(texts)
        by_words = _echoes("words", texts, texts.bags, self.idf_(texts.words))
        return by_words | _echoes("lemmas", texts, lemma_bags, self.lemma_idf_(lemmas))


def _echoes(unit: str, texts: Texts, bags: Any, idf: xp.Array) -> dict[str, xp.Array]:
    said = texts.bag("reply", bags)
    reply, found = said.sign(), {}
    parts: tuple[Part, ...] = (*LINES, "context")
    for part in parts:
        line = texts.bag(part, bags).sign()
        shared = reply * line
        found[f"share of the reply in {part}"] = xp.bags.ratio(shared @ idf, reply @ idf)
        found[f"share of {part} in the reply"] = xp.bags.ratio(shared @ idf, line @ idf)
        found[f"rarest shared with {part}"] = xp.bags.row_maxima(shared * idf)
    new = reply - texts.bag("overlap", bags)
    found["idf of the new"] = np.log1p(new @ idf)
    found["rarest new"] = xp.bags.row_maxima(new * idf)
    found["nothing new"] = xp.bags.row_sums(new) == 0
    found["mean idf"] = xp.bags.ratio(reply @ idf, xp.bags.row_sums(reply))
    found["said twice"] = xp.bags.row_sums(said) - xp.bags.row_sums(reply)
    return {f"{unit}: {name}": values for name, values in found.items()}


class Shapes(Comparisons):
    """The reply's length on a log scale, and its marks, each counted up to three."""

    def measure(self, texts: Texts) -> dict[str, xp.Array]:
        reply = texts.rows["reply"]
        return {
            "log characters": np.log1p(reply.str.len().to_numpy()),
            "log words": np.log1p(xp.bags.row_sums(texts.bag("reply"))),
            **{name: reply.str.count(mark).to_numpy().clip(max=3) for name, mark in _MARKS.items()},
        }


class Familiarity(Comparisons):
    """How common the reply and its words are in the corpus. Without a corpus, no columns."""

    words_: pd.Series = xp.learnt()
    lines_: pd.Series = xp.learnt()  # by hash, so that the model need not carry the corpus
    lane = "words"

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        lines = [line for line in language().corpus.lines() if line]
        self.words_ = pd.Series(Counter(word for line in lines for word in words_of(line)))
        self.lines_ = pd.Series(_hashed(lines)).value_counts()
        return self

    def measure(self, texts: Texts) -> dict[str, xp.Array]:
        if self.words_.empty:
            return {}
        counts = self.words_.reindex(texts.words, fill_value=0).to_numpy()
        surprisal, reply = np.log(self.words_.sum() / (1 + counts)), texts.bag("reply")
        whole = self.lines_.reindex(_hashed(texts.rows["reply"].tolist()), fill_value=0)
        return {
            "mean surprisal": xp.bags.ratio(reply @ surprisal, xp.bags.row_sums(reply)),
            "greatest surprisal": xp.bags.row_maxima(reply.sign() * surprisal),
            "words not in the corpus": reply @ (counts == 0),
            "log times in the corpus": np.log1p(whole.to_numpy()),
        }


def _hashed(texts: list[str]) -> xp.Array:
    return np.asarray(pd.util.hash_array(np.array(texts, dtype=object), categorize=False))


class Grammemes(xp.LabelFree):
    """The share of a text's words that have each of pymorphy's grammemes.

    Parameters
    ----------
    of : tuple of str
        The texts to analyse.
    """

    of: tuple[Column, ...] = ("reply", "context_0")
    names_: list[str] = xp.learnt()
    uses_seed = False
    lane = "words"

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.names_ = morphology.grammeme_names()
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        texts = Texts(X)
        counts = morphology.grammeme_counts(texts, self.names_)
        shares = xp.bags.ratio(counts, xp.bags.row_sums(texts.bags)[:, None])
        return pd.DataFrame(
            np.hstack([shares[texts.codes[column]] for column in self.of]),
            index=X.index,
            columns=[f"{name} in {column}" for column in self.of for name in self.names_],
        )
