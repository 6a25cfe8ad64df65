"""A table's rows: which are trained on, and their ids, times and weights."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, Data, InputError, current
from xp.io import cells
from xp.io.cells import FileStyle
from xp.io.names import find_column, match_name
from xp.tasks.table_labels import are_among

_ZERO = r"\s*-?(0+[.,]?0*|[.,]0+)([eE][-+]?\d+)?\s*"


def labelled(
    pieces: Iterable[pd.DataFrame],
    missing: dict[str, list[str]],
    weight: str | None,
    source: object,
) -> Iterator[pd.DataFrame]:
    """Without the rows that lack a label or weigh 0. `missing` has each target's words for none."""
    unlabelled = weightless = kept = 0
    for piece in pieces:
        lacks = np.any(
            [are_among(piece[find_column(n, piece.columns, source)], missing[n]) for n in missing],
            axis=0,
        )
        name = weight and match_name(weight, piece.columns)
        is_zero = ~lacks & (
            cells.to_text(piece[name]).str.fullmatch(_ZERO).to_numpy() if name else False
        )
        unlabelled, weightless = unlabelled + lacks.sum(), weightless + is_zero.sum()
        if len(piece := piece[~(lacks | is_zero)]):
            kept += len(piece)
            yield piece
    counts = {"without a label": unlabelled, "of weight 0": weightless}
    left_out = " and ".join(f"{count:,} rows {why}" for why, count in counts.items() if count)
    if not kept:
        raise InputError(f"{source} has nothing but {left_out}.")
    if left_out:
        current().report.note(f"{source}: left out {left_out}.")


def ids_of(table: pd.DataFrame, name: str | None, source: object) -> pd.Index:
    if not name:
        return pd.RangeIndex(len(table)).astype(str)
    try:
        return cells.to_ids(table[name], source)
    except InputError as error:
        raise InputError(f"{error} If the column names no rows: --set id=") from error


def by_id(rows: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    return rows.set_axis(ids.rename(None) if ids.name in rows else ids)


def times_of(
    written: pd.Series, typed: pd.Series | None, source: object, style: FileStyle
) -> Array:
    is_typed = typed is not None and typed.dtype.kind in "Mf" and typed.notna().all()
    if typed is not None and is_typed and typed.dtype != np.float32:
        return cells.to_moments(typed, source)
    order = {name: getattr(style, name) for name in ("day_first", "year_first", "last_year")}
    return cells.to_moments(written, source, **order)


def weights_of(column: pd.Series, source: object, style: FileStyle) -> Array:
    weights = cells.to_numbers(column, source, required=True, decimal=style.decimal)
    cells.refuse_first(weights < 0, column, source, "is negative, and a weight is not")
    return weights


def with_unscored(data: Data, extra: Data, group: str | None, source: object) -> Data:
    """`data` with the rows of `extra` after its own, marked as never to be scored."""
    if data.labels.dtype.kind == "i" and (is_new := extra.labels < 0).any():
        row = is_new.reshape(len(is_new), -1).any(axis=1).argmax() + 1
        raise InputError(f"{source}: labelled row {row} has a class that the training file lacks.")
    ids = pd.Index("extra " + extra.rows.index, name=data.rows.index.name)
    both: dict[str, Any] = {"rows": pd.concat([data.rows, extra.rows.set_axis(ids)])}
    for name in ("labels", "times", "weights", "score_weights"):
        if (ours := getattr(data, name)) is not None:
            theirs = getattr(extra, name)
            both[name] = np.concatenate(
                [ours, np.full(len(ids), ours.mean()) if theirs is None else theirs]
            )
    if data.groups is not None:
        if group is None:
            raise InputError(f"Without the group column, no fold could leave out rows of {source}.")
        # The training rows' groups keep their numbers, and with them their folds.
        codes = cells.to_groups(both["rows"][group])
        numbers = np.arange(codes.max() + 1) + data.groups.max() + 1
        numbers[codes[: len(data.rows)]] = data.groups
        both["groups"] = numbers[codes]
    current().report.note(f"{source}: {len(ids):,} more rows are trained on, and never scored.")
    return replace(data, **both, unscored=np.arange(len(both["rows"])) >= len(data.rows))
