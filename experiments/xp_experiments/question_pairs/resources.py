"""What the task tells its feature sets about the folder."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

import xp


@dataclass(frozen=True)
class PairResources:
    all_pairs: pd.DataFrame | None = None  # the keys of the training and test pairs
    embedding_files: dict[str, Path | None] = field(default_factory=dict)  # by level
    encoding: str = "utf-8-sig"


def resources() -> PairResources:
    return xp.current().resources_of(PairResources) or PairResources()
