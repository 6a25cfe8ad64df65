"""A report's frames as CSV for a person, in which a spreadsheet finds no formula."""

from pathlib import Path

import pandas as pd

from xp.core.files import output

_FORMULA_MARKS = ("=", "+", "-", "@")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    table = table.reset_index(drop=table.index.name is None, allow_duplicates=True)
    cells = pd.concat(
        [
            c if c.dtype.kind in "biufmM" else c.astype(object).map(_as_text)
            for _, c in table.items()
        ],
        axis=1,
    )
    with output(path) as temporary:
        # Excel takes a file without the byte order mark for the system's own encoding.
        cells.rename(columns=_as_text).to_csv(temporary, index=False, encoding="utf-8-sig")


def _as_text(cell: object) -> object:
    """A spreadsheet takes a cell that starts with an apostrophe as text. A picture is left out."""
    if isinstance(cell, bytes):
        return ""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_MARKS)
    return f"'{cell}" if is_formula else cell
