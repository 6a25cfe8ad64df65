"""The pictures that a run logs, as PNG bytes."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from xp.core import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMES = 25
_MOST_POINTS = 5000


@contextmanager
def drawing(title: str, x: str, y: str, left: float = 0.14) -> Iterator[tuple["Axes", io.BytesIO]]:
    """Yield axes, and a buffer that holds their picture once the block ends.

    Parameters
    ----------
    title, x, y : str
        The title, and the names of the axes.
    left : float
        The left margin, as a share of the width.
    """
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    picture = io.BytesIO()
    # Names come from the user's data: a `$` is not mathematics, and any script may occur.
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(6.4, 5.2))
        axes = figure.add_axes((left, 0.17, 0.96 - left, 0.75), title=title, xlabel=x, ylabel=y)
        yield axes, picture
        figure.savefig(picture, format="png", dpi=100, pil_kwargs={"compress_level": 1})


def confusion(labels: Array, chosen: Array, names: Sequence[str]) -> bytes:
    """Counts of true against predicted classes, for the classes that are most often missed.

    Parameters
    ----------
    labels, chosen : array
        The true and the predicted class of each row, as positions in `names`.
    names : list of str
        The classes.
    """
    missed = np.bincount(labels, labels != chosen, len(names))
    shown = np.sort(np.argsort(-missed, kind="stable")[:_MOST_NAMES])
    slot = np.full(len(names), len(shown))
    slot[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1, len(shown) + 1), dtype=int)
    np.add.at(counts, (slot[labels], slot[chosen]), 1)
    counts = counts[:-1, :-1]
    with drawing("Confusion, out of fold", "predicted", "true", left=0.2) as (axes, picture):
        axes.imshow(counts, cmap="Blues", aspect="auto")
        ticks = [names[code][:14] for code in shown]
        axes.set_xticks(range(len(shown)), ticks, rotation=45, ha="right", fontsize=8)
        axes.set_yticks(range(len(shown)), ticks, fontsize=8)
        if len(shown) <= 12:
            for row, column in np.argwhere(counts):
                ink = "white" if counts[row, column] > counts.max() / 2 else "black"
                axes.text(column, row, counts[row, column], ha="center", va="center", color=ink)
    return picture.getvalue()


def calibration(happened: Array, probabilities: Array) -> bytes:
    """Observed rates against predicted probabilities.

    Parameters
    ----------
    happened : array
        True for each row whose event took place.
    probabilities : array
        The probability that was predicted for it.
    """
    bins = np.array_split(np.argsort(probabilities), min(15, len(probabilities)))
    with drawing("Calibration, out of fold", "predicted", "observed") as (axes, picture):
        axes.plot([0, 1], [0, 1], ":", color="grey")
        said, seen = ([each[rows].mean() for rows in bins] for each in (probabilities, happened))
        axes.plot(said, seen, "o-")
    return picture.getvalue()


def residuals(labels: Array, values: Array) -> bytes:
    """Errors against predictions.

    Parameters
    ----------
    labels, values : array
        The true and the predicted value of each row.
    """
    shown = slice(None, None, max(1, len(labels) // _MOST_POINTS))
    title = "Residuals, out of fold"
    with drawing(title, "predicted", "true - predicted", left=0.18) as (axes, picture):
        axes.axhline(0, linestyle=":", color="grey")
        axes.plot(values[shown], (labels - values)[shown], ".", alpha=0.4)
    return picture.getvalue()


def bars(title: str, heights: Mapping[str, float]) -> bytes:
    """The largest values by name.

    Parameters
    ----------
    title : str
        The picture's title.
    heights : dict
        A value for each name.
    """
    names = sorted(heights, key=lambda name: heights[name])[-_MOST_NAMES:]
    with drawing(title, "share", "", left=0.36) as (axes, picture):
        axes.barh(range(len(names)), [heights[name] for name in names])
        axes.set_yticks(range(len(names)), [name[-34:] for name in names], fontsize=8)
    return picture.getvalue()
