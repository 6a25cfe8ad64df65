"""Generated pairs in the contest's layout, for demonstrations, tests and timing."""

from pathlib import Path

import numpy as np
import pandas as pd

import xp

_WORDS_IN_AN_INTENT = 6


def write(
    folder: Path, training: int, test: int, *, positive: int = 1, per_intent: int = 8
) -> None:
    """Each intent is asked in `per_intent` ways, which keep most of its words.

    There are half as many questions as pairs. One label in two hundred is wrong.
    """
    rng, pairs = np.random.default_rng(0), training + test
    intents = max(2, pairs // 2 // per_intent)
    qids = np.char.mod("Q%06d", np.arange(intents * per_intent))
    _questions(intents, per_intent, rng).set_axis(qids).to_csv(
        folder / "question.csv", index_label="qid"
    )
    is_same, intent = rng.random(pairs) < 0.5, rng.integers(intents, size=pairs)
    other = np.where(is_same, intent, (intent + rng.integers(1, min(12, intents), pairs)) % intents)
    way = rng.integers(per_intent, size=pairs)
    other_way = (way + rng.integers(1, per_intent, pairs)) % per_intent
    labels = np.where(is_same ^ (rng.random(pairs) < 0.005), positive, 1 - positive)
    first, second = qids[intent * per_intent + way], qids[other * per_intent + other_way]
    table = pd.DataFrame({"label": labels, "q1": first, "q2": second})
    table[:training].to_csv(folder / "train.csv", index=False)
    table[training:].to_csv(folder / "answers.csv", index=False)
    table[training:].drop(columns="label").to_csv(folder / "test.csv", index=False)


def _questions(intents: int, per_intent: int, rng: np.random.Generator) -> pd.DataFrame:
    vocabulary = int(np.clip(intents * per_intent // 10, 200, 20_000))

    def common_first(among: int, *shape: int) -> xp.Array:
        return (among ** rng.random(shape)).astype(np.int64)  # Zipf's law

    core = common_first(vocabulary, intents, _WORDS_IN_AN_INTENT).repeat(per_intent, axis=0)
    others = common_first(vocabulary, len(core), 2 * _WORDS_IN_AN_INTENT)
    is_kept = rng.random(core.shape) < 0.6
    others[:, :_WORDS_IN_AN_INTENT][is_kept] = core[is_kept]
    asked = [
        row[:length]
        for row, length in zip(others.tolist(), rng.integers(3, 10, len(core)), strict=True)
    ]
    letters = common_first(3000, vocabulary, 2).tolist()
    spelling = [
        " ".join(f"L{letter:04d}" for letter in both[: 1 + (word > 20)])
        for word, both in enumerate(letters)
    ]
    words = [" ".join(f"W{word:05d}" for word in each) for each in asked]
    chars = [" ".join(spelling[word] for word in each) for each in asked]
    return pd.DataFrame({"words": words, "chars": chars})
