"""Feature sets from a model that learnt on the corpus which line follows which."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

import xp
from xp_experiments.reply_ranking.features.comparisons import Comparisons
from xp_experiments.reply_ranking.features.dual_encoder import DualEncoder
from xp_experiments.reply_ranking.text.language import Corpus, language
from xp_experiments.reply_ranking.text.ngrams import Ngrams
from xp_experiments.reply_ranking.text.texts import LINES, Texts


class NextLineModel:
    def __init__(self, pairs: list[tuple[str, str]], size: int, epochs: int) -> None:
        codes, distinct = pd.factorize(np.array(pairs, dtype=object).ravel())
        texts = distinct.tolist()
        # Stems and endings tie together the many forms of a Russian word.
        self.terms = [
            Ngrams("token", 2, 60_000, min_count=3).fit(texts),
            Ngrams("stem", 1, 20_000, min_count=3).fit(texts),
            Ngrams("ending", 1, 1000).fit(texts),
        ]
        bags = self._bags(texts)
        blocks = xp.Blocks({"line": bags[codes[::2]], "answer": bags[codes[1::2]]})
        self.network = DualEncoder(size, epochs=epochs).fit(blocks, np.zeros(len(pairs)))

    def __call__(self, texts: list[str]) -> tuple[xp.Array, xp.Array]:
        """Each text's vector as a line that awaits an answer, and as an answer."""
        vectors = self.network.predict(xp.Blocks({"line": self._bags(texts)}))
        return vectors[:, 0], vectors[:, 1]

    def _bags(self, texts: list[str]) -> Any:
        return sparse.hstack([terms.transform(texts) for terms in self.terms], format="csr")


def pretrain_next_line(corpus: Corpus, size: int, epochs: int) -> NextLineModel | None:
    pairs = [pair for pair in pairwise(corpus.lines()) if all(pair)]
    report = xp.current().report
    if not pairs:
        report.note("No next-line model was pretrained. It needs dialogues: --set corpus=FILE.")
        return None
    model = NextLineModel(pairs, size, epochs)
    report.curves["next_line_loss"] = report.curves.pop("train_loss", {})
    return model


class _Pretrained(xp.LabelFree):
    """Sets with the same parameters share one model. Without a corpus they give no columns.

    Parameters
    ----------
    size : int
        The length of the next-line model's vectors.
    epochs : int
        Its passes over the corpus.
    """

    size: int = 64
    epochs: int = 3
    model_: NextLineModel | None = xp.learnt()
    uses_seed = False
    lane = "next lines"

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.model_ = xp.remember(pretrain_next_line, language().corpus, self.size, self.epochs)
        return self


class NextLineScores(_Pretrained, Comparisons):
    """How well the reply follows each line, and how much it resembles the earlier answers."""

    def measure(self, texts: Texts) -> dict[str, xp.Array]:
        if self.model_ is None:
            return {}
        lines, answers = self.model_(texts.distinct)
        reply, last, own = (texts.codes[name] for name in ("reply", "context_0", "context_1"))
        return {
            **{f"follows {n}": np.vecdot(lines[texts.codes[n]], answers[reply]) for n in LINES},
            "precedes context_0": np.vecdot(lines[reply], answers[last]),
            "answers like context_0": xp.bags.cosines(answers[last], answers[reply]),
            "answers like context_1": np.vecdot(answers[own], answers[reply]),
        }


class NextLineVectors(_Pretrained):
    """The reply's two vectors, which say what kind of line it is."""

    def transform(self, X: pd.DataFrame) -> xp.Array | None:
        if self.model_ is None:
            return None
        codes, replies = pd.factorize(X["reply"])
        return np.asarray(np.hstack(self.model_(replies.tolist()))[codes])
