"""Calibration, confusion, residuals and ranks, for whichever of them a target's rows allow."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from xp.reports.conditions import written
from xp.reports.losses import Losses, is_regression

_BINS, _ROWS_OF_A_BIN = 10, 15
_RANKS = [1, 3, 10, 30, 100, 1000]
_MOST_GRADES = 20


def calibration(losses: Losses) -> pd.DataFrame:
    """How often the positive class, or of more the predicted one, is true, by its probability."""

    def table(part: pd.DataFrame) -> pd.DataFrame | None:
        if "confidence" not in part:
            return None
        chance = part.get("chance", part["confidence"])
        happened = part.get("happened", part["true"] == part["predicted"])
        bins = pd.DataFrame({"predicted": chance, "observed": happened}).groupby(_bins(chance))
        return bins.mean().assign(rows=bins.size())

    return _of_each_target(losses, table)


def confusion(losses: Losses) -> pd.DataFrame:
    def table(part: pd.DataFrame) -> pd.DataFrame | None:
        if "confidence" not in part and not _is_graded(part):
            return None
        counts = part.groupby(["true", "predicted"]).size().rename("rows").reset_index()
        return counts.assign(**{n: counts[n].map(written) for n in ("true", "predicted")})

    return _of_each_target(losses, table)


def residuals(losses: Losses) -> pd.DataFrame:
    """The true value less the predicted one, by prediction, with its 5th and 95th percentile."""

    def table(part: pd.DataFrame) -> pd.DataFrame | None:
        if not is_regression(part):
            return None
        bins = _bins(part["predicted"])
        gaps = (part["true"] - part["predicted"]).groupby(bins)
        spread = {"low": gaps.quantile(0.05), "high": gaps.quantile(0.95), "rows": gaps.size()}
        means = {"predicted": part["predicted"].groupby(bins).mean(), "residual": gaps.mean()}
        return pd.DataFrame(means | spread)

    return _of_each_target(losses, table)


def ranks(losses: Losses) -> pd.DataFrame:
    """The share of answers within the first so many places."""

    def table(part: pd.DataFrame) -> pd.DataFrame | None:
        if "rank" not in part:
            return None
        places = _RANKS[: np.searchsorted(_RANKS, part["rank"].max()) + 1]
        shares = [(part["rank"] <= place).mean() for place in places]
        return pd.DataFrame({"within": places, "share": shares})

    return _of_each_target(losses, table)


def _is_graded(part: pd.DataFrame) -> bool:
    """Whether labels are a few numbers, and each prediction is one of them."""
    if part["true"].dtype.kind not in "if" or part["predicted"].dtype.kind not in "if":
        return False
    grades = part["true"].unique()
    return len(grades) <= _MOST_GRADES and bool(part["predicted"].isin(grades).all())


def _bins(values: pd.Series) -> pd.Series:
    """Of like size, with equal values in the same one."""
    count = np.clip(len(values) // _ROWS_OF_A_BIN, 1, _BINS)
    return (values.rank(method="min") - 1) * count // len(values)


def _of_each_target(
    losses: Losses, table: Callable[[pd.DataFrame], pd.DataFrame | None]
) -> pd.DataFrame:
    found = {name: table(part) for name, part in losses.parts.items()}
    tables = {name: each for name, each in found.items() if each is not None}
    if not tables:
        return pd.DataFrame()
    joined = pd.concat(tables, names=["target"])
    return (joined.reset_index(0) if len(losses.parts) > 1 else joined).reset_index(drop=True)
