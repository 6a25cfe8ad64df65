"""Links entities to the words in their names, so that paths reach those with few facts or none."""

import numpy as np
import pandas as pd

_WORD = r"(?<![^\W_])[^\W\d_]{3,}(?![^\W_])"  # letters alone, so that codes have no words
_MOST_SHARE = 0.2  # of the entities; commoner words are prefixes, as in addresses


def shared_words(names: pd.Index) -> pd.Series:
    """The words that some names share, as a category, indexed by entity from the last to the first.

    Entities are numbered as they first occur, so a word's last links go to common entities.
    """
    words = pd.Series(names, dtype=object).str.lower().str.findall(_WORD).explode().dropna()
    words = words[~pd.MultiIndex.from_arrays([words.index, words]).duplicated()]
    counts = words.map(words.value_counts()).to_numpy(np.int64)
    return words[(counts > 1) & (counts <= _MOST_SHARE * len(names))][::-1].astype("category")
