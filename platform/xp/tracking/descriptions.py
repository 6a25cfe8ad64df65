"""The Markdown that MLflow's UI shows above a run, a study, a trial or a version."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from xp.core import without_passwords
from xp.tracking.tags import Tag
from xp.tracking.views import WORKFLOW

_LONGEST, _LONGEST_TEXT, _MOST_ROWS = 4800, 400, 20  # MLflow's columns take 5,000 characters
_MARKUP = re.compile(r"[\\`*\[\]<>&|~#!$@]|:(?=/)|(?<![^\W_])_|_(?![^\W_])")
_MOVES = "**Alias moves, latest first**"
_MOVES_BLOCK = re.compile(re.escape(_MOVES) + r"\n(\n- .*)*")


def text(value: object) -> str:
    """A user's text on one line, with nothing that Markdown or HTML would act on."""
    shown = f"{value:.5g}" if isinstance(value, float) else without_passwords(str(value))
    shown = " ".join(shown.split())[:_LONGEST_TEXT]
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", shown)


def run_link(experiment_id: str, run_id: str, name: str) -> str:
    return f"[{text(name)}](#/experiments/{experiment_id}/runs/{run_id}?{WORKFLOW})"


def children_link(experiment_id: str, run_id: str, label: str) -> str:
    query = quote(Tag.PARENT.equals(run_id), safe="")
    # Sorted by anything but time, the table lists them rather than fold them into their parent.
    query += f"&orderByKey={quote('metrics.`trial.number`')}&orderByAsc=true"
    return f"[{label}](#/experiments/{experiment_id}/runs?searchFilter={query}&{WORKFLOW})"


def version_link(model: str, version: int) -> str:
    page = f"#/models/{quote(model, safe='')}/versions/{version}"
    return f"[{text(model)}/{version}]({page}?{WORKFLOW})"


def score(metric: str, value: float, error: float) -> str:
    return f"**{text(metric)} {value:.5g}** ± {error:.2g}"


def settings(values: Mapping[str, Any]) -> str:
    pairs = [f"{text(key)} = {text(value)}" for key, value in values.items()]
    return ", ".join(pairs[:_MOST_ROWS] + ["..."] * (len(pairs) > _MOST_ROWS))


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    padded = [[f"{cell} &emsp;" for cell in row] for row in [headers, *rows]]  # MLflow adds none
    lines = [padded[0], ["---"] * len(headers), *padded[1:]]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def bullets(notes: Iterable[str]) -> str:
    return "\n".join(f"- {text(note)}" for note in notes)


def joined(*paragraphs: str | None) -> str:
    """Whole lines are left off the end of what MLflow would not take."""
    whole = "\n\n".join(filter(None, paragraphs))
    return whole if len(whole) <= _LONGEST else whole[:_LONGEST].rpartition("\n")[0]


def with_moves(description: str | None, moves: Sequence[str]) -> str:
    """A registered model's description with a new list of moves. What people wrote stays whole."""
    own = _MOVES_BLOCK.sub("", description or "").strip()
    return max(own, joined(own, _MOVES, bullets(moves)), key=len)
