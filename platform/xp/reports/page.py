"""Renders templates. They escape every value, and the page has no script and loads nothing."""

import base64
import html
import math
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from xp.reports.charts import Scale
from xp.reports.conditions import written

_LONGEST_CELL = 600
_MOST_CLASSES = 10
_PICTURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg"}


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def framed(page: str, title: str) -> str:
    """For a notebook, whose styles and the page's then leave each other alone."""
    style = "width: 100%; height: 75vh; min-height: 600px; border: 0"
    text, title = html.escape(page), html.escape(title)
    return f'<iframe title="{title}" style="{style}" sandbox srcdoc="{text}"></iframe>'


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("xp.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"scale": Scale.of}
    filters = (number, cell, picture, records, split, matrix, written)
    environment.filters |= {each.__name__: each for each in filters}
    return environment


def number(value: float, digits: int = 3, signed: bool = False) -> str:
    if value is None or math.isnan(value):
        return "–"
    sign, size = "+" * signed, abs(value)
    if 10**digits <= size < 1e15 or isinstance(value, int | np.integer):
        return f"{value:{sign},.0f}"
    if 1e-6 <= size < 1e15:
        return f"{value:{sign}.{max(0, digits - 1 - math.floor(math.log10(size)))}f}"
    return f"{value:{sign}.{digits}g}"


def cell(value: Any) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if 1e6 <= abs(float(value)) < 1e15 else f"{value:.6g}"
    text = written(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"


def picture(value: Any) -> str | None:
    """A cell that holds a picture, as an address that holds it too."""
    for start, kind in _PICTURES.items():
        if isinstance(value, bytes) and value.startswith(start):
            return f"data:image/{kind};base64,{base64.b64encode(value).decode()}"
    return None


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return list(table.to_dict("records"))


def split(table: pd.DataFrame, column: str) -> list[tuple[str, pd.DataFrame]]:
    """The rows of each value of a column, in their order, or all of them if there is none."""
    if column not in table:
        return [("", table)] if len(table) else []
    return list(table.groupby(column, sort=False))


def matrix(confusion: pd.DataFrame) -> pd.DataFrame | None:
    """True classes by predicted ones, unless there are too many to read."""
    names = sorted({*confusion["true"], *confusion["predicted"]})
    if len(names) > _MOST_CLASSES:
        return None
    counts = confusion.pivot_table("rows", "true", "predicted", "sum", fill_value=0)
    return counts.reindex(index=names, columns=names, fill_value=0)
