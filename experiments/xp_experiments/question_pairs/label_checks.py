"""What a person should hear about their labels. Nothing here reaches a model."""

from pathlib import Path

import numpy as np
import pandas as pd

import xp
from xp_experiments.question_pairs.graphs.components import Components

_PAIRS_SAMPLED = 2000
_STANDARD_ERRORS = 4


def report_contradictions(rows: pd.DataFrame, y: xp.Array, lines: pd.Index, path: Path) -> None:
    known = Components(rows, y)
    first, second = (known.of[nodes] for nodes in known.nodes(rows))
    wrong = (first == second) & (y == 0)
    if not wrong.any():
        return
    component, report = first[wrong], xp.current().report
    table = {"line": lines[wrong], "component": component, "questions": known.sizes[component]}
    report.files["contradictions.csv"] = pd.DataFrame(table).to_csv(index=False).encode()
    report.note(
        f"Components that contradict themselves: {len(np.unique(component)):,}. In {path.name}, "
        f"positive pairs connect the questions of the negative ones on line "
        f"{xp.listed(lines[wrong])}. The run's contradictions.csv lists them all."
    )


def report_reversal(rows: pd.DataFrame, y: xp.Array, positive: int) -> None:
    """With the labels reversed a run still works, but the label graph is of no use."""
    every = len(rows) // _PAIRS_SAMPLED + 1
    rows, y = rows[::every], y[::every]
    sides = ([set(chars.split()) for chars in rows[name]] for name in ("chars1", "chars2"))
    overlap = np.array([len(a & b) / len(a | b) for a, b in zip(*sides, strict=True)])
    standard_error = overlap.std() * y.std() * np.sqrt(len(y))
    if (overlap - overlap.mean()) @ y < -_STANDARD_ERRORS * standard_error - 1e-9:
        xp.current().report.note(
            f"Pairs labelled {positive} share less text than the others. If the label "
            f"{1 - positive} means the same, add --set positive={1 - positive}."
        )
