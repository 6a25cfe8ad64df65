"""Holds the facts of another file against the training facts."""

from pathlib import Path

import numpy as np
import pandas as pd

import xp
from xp_experiments.knowledge_graph.data.graph import QUESTION, SIDES, Names
from xp_experiments.knowledge_graph.data.layout import TRIPLE, FactLayout

_FEWEST_TO_JUDGE = 20
_MOST_STRANGE = {"head": 0.9, "relation": 0.5, "tail": 0.9}  # sparse graphs have many new entities
_FACTS_SAMPLED = 500_000


def refuse_strange(texts: pd.DataFrame, names: Names, source: Path) -> None:
    """A column of names that training hardly has is misplaced, or is spelt another way."""
    for role in TRIPLE:
        cells = texts[role][texts[role] != QUESTION]
        known = names.relations if role == "relation" else names.entities
        is_strange = known.get_indexer(cells) < 0
        if len(cells) >= _FEWEST_TO_JUDGE and is_strange.mean() > _MOST_STRANGE[role]:
            raise xp.InputError(
                f"{is_strange.sum():,} of the {len(cells):,} {role}s in {source} are not in the "
                f"training facts, such as {xp.listed(map(repr, cells[is_strange].unique()[:3]))}. "
                "Write it with the training file's names, in its order of columns or with a header."
            )


def refuse_reversed(
    facts: pd.DataFrame, trained: pd.DataFrame, source: Path, layout: FactLayout
) -> None:
    """Only relations whose heads are of another kind than their tails can show it."""
    trained, facts = trained[:_FACTS_SAMPLED], facts[(facts[list(SIDES)] >= 0).all(axis=1)]
    crossing = _known_as(SIDES[::-1], trained, trained).groupby(trained["relation"]).mean()
    facts = facts[facts["relation"].isin(crossing.index[crossing < 0.05])]
    swapped, usual = (_known_as(ends, facts, trained) for ends in (SIDES[::-1], SIDES))
    if (swapped > 0).sum() >= _FEWEST_TO_JUDGE / 2 and swapped.mean() > max(0.25, 3 * usual.mean()):
        raise xp.InputError(
            f"Under the same relations, the heads in {source} are the training facts' tails. "
            f"Swap the two in one file. If it is meant so: {xp.option('columns', layout.roles)}"
        )


def _known_as(ends: tuple[str, ...], facts: pd.DataFrame, trained: pd.DataFrame) -> pd.Series:
    """The share of each fact's tail and head that training has at these ends of its relation."""

    def keys(table: pd.DataFrame, end: str) -> pd.Series:
        return table["relation"].astype(np.int64) * 2**32 + table[end]

    tail, head = (keys(facts, a).isin(keys(trained, b)) for a, b in zip(SIDES, ends, strict=True))
    return tail / 2 + head / 2
