"""A small generated graph of dated events, for runs without data."""

from pathlib import Path

import numpy as np
import pandas as pd

_TOWNS, _PEOPLE_PER_TOWN, _EVENTS, _DAYS = 10, 5, 500, 20
_TOWNS_AWAY = {"meets": 0, "writes to": 1, "visits": 2}


def write_sample(folder: Path) -> None:
    """Each relation reaches a town at its own distance, and a visit is hosted on the same day."""
    rng = np.random.default_rng(0)
    towns, kinds = rng.integers(_TOWNS - 2, size=_EVENTS), rng.choice(list(_TOWNS_AWAY), _EVENTS)

    def people(towns: np.ndarray) -> list[str]:
        return [f"person {rng.integers(_PEOPLE_PER_TOWN)} of town {town}" for town in towns]

    heads = people(towns)
    tails = people(towns + np.array([_TOWNS_AWAY[kind] for kind in kinds]))
    dates = np.datetime64("2024-03-01") + rng.integers(_DAYS, size=_EVENTS)
    events = pd.DataFrame({"head": heads, "relation": kinds, "tail": tails, "date": dates})
    events = events.query("head != tail")
    visits = events[events["relation"] == "visits"]
    hosted = visits.rename(columns={"head": "tail", "tail": "head"}).assign(relation="hosts")
    facts = pd.concat([events, hosted]).drop_duplicates().sample(frac=1, random_state=rng)
    for split, rows in {"valid": facts[:60], "test": facts[60:120], "train": facts[120:]}.items():
        rows.to_csv(folder / f"{split}.txt", sep="\t", header=False, index=False)
