"""Results as tables in a notebook."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# Jupyter would typeset what lies between dollar signs.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


class Tabulated:
    """A result that Jupyter shows as the table of its `to_frame`, above any remarks."""

    def to_frame(self) -> pd.DataFrame:
        raise NotImplementedError

    def remarks(self) -> list[str]:
        return list(getattr(self, "notes", ()))

    def _repr_html_(self) -> str:
        frame = self.to_frame().replace("", None).dropna(axis=1, how="all")
        cells = frame.astype(object).map(_text)
        table = cells.to_html(index=False, border=0, escape=True) if len(frame) else ""
        remarks = "".join(f"<p>{escape(text)}</p>" for text in self.remarks())
        return f'<div class="{_NO_MATHS}">{table}{remarks}</div>'


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, dict):
        return ", ".join(f"{key}={_text(each)}" for key, each in value.items() if each is not None)
    if isinstance(value, float):
        return "" if value != value else f"{value:.5g}"
    return "" if value is None else str(value)
