"""Russian lemmas and grammemes, from pymorphy3's likeliest reading of each word."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

import xp
from xp_experiments.reply_ranking.text.texts import Texts, indexed


def grammeme_names() -> list[str]:
    return sorted(_analyser().TagClass.KNOWN_GRAMMEMES)


def grammeme_counts(texts: Texts, names: list[str]) -> xp.Array:
    """(distinct texts, names): how many of a text's words have each grammeme."""
    column = {name: position for position, name in enumerate(names)}
    tags = [[column[name] for name in _reading(word)[1] if name in column] for word in texts.words]
    flat = np.array([each for of_word in tags for each in of_word], dtype=np.int64)
    of_words = xp.bags.counted(flat, [len(each) for each in tags], len(names))
    return np.asarray((texts.bags @ of_words).toarray())


def lemma_bags(texts: Texts) -> tuple[Any, list[str]]:
    """(distinct texts, lemmas) counts, and those lemmas."""
    of_words, lemmas = indexed([[_reading(word)[0]] for word in texts.words])
    return texts.bags @ xp.bags.counted(of_words.steps, of_words.lengths, len(lemmas)), lemmas


@cache
def _analyser() -> Any:
    return xp.import_extra("pymorphy3", "text").MorphAnalyzer()


@lru_cache(maxsize=1_000_000)
def _reading(word: str) -> tuple[str, frozenset[str]]:
    likeliest = _analyser().parse(word)[0]
    return likeliest.normal_form, likeliest.tag.grammemes
