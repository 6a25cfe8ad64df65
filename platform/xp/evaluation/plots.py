"""The pictures that a run logs, as PNG bytes.

One with letters that matplotlib's font lacks is SVG, whose text the viewer sets in its own fonts.
"""

import io
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from xp.core import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMES = 25
_MOST_POINTS = 5000
_LINE = 40  # letters; a name gets two lines


@contextmanager
def drawing(
    title: str, x: str, y: str, left: float = 0.14, names: Sequence[str] = ()
) -> Iterator[tuple["Axes", io.BytesIO]]:
    """Yield axes, and a buffer that holds their picture once the block ends.

    Parameters
    ----------
    title, x, y : str
        The title, and the names of the axes.
    left : float
        The left margin, as a share of the width.
    names : list of str
        Labels for the vertical axis, at 0, 1 and so on. The picture grows to hold them.
    """
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    picture = io.BytesIO()
    # Names come from the user's data: a `$` is not mathematics, and any script may occur.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        lines = max((name.count("\n") + 1 for name in names), default=1)
        figure = Figure(figsize=(6.4, max(5.2, 0.2 * lines * len(names))))
        axes = figure.add_axes((left, 0.17, 0.96 - left, 0.75), title=title, xlabel=x, ylabel=y)
        if names:
            axes.set_yticks(range(len(names)), names, fontsize=8)
        yield axes, picture
        save = partial(figure.savefig, picture, bbox_inches="tight" if names else None)
        if _can_draw("".join([title, x, y, *names])):
            save(format="png", dpi=100, pil_kwargs={"compress_level": 1})
        else:
            save(format="svg", metadata={"Date": None})


def file_name(name: str, picture: bytes) -> str:
    """Where a picture goes among a run's files.

    Parameters
    ----------
    name : str
        What it shows, such as `confusion`.
    picture : bytes
        As PNG or SVG.
    """
    return f"plots/{name}.{'svg' if picture.startswith(b'<?xml') else 'png'}"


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
    ticks = _readable([names[code] for code in shown])
    with drawing("Confusion, out of fold", "predicted", "true", names=ticks) as (axes, picture):
        axes.imshow(counts, cmap="Blues", aspect="auto")
        on_one_line = [tick.replace("\n", " ") for tick in ticks]
        axes.set_xticks(range(len(shown)), on_one_line, rotation=45, ha="right", fontsize=8)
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
    with drawing(title, "share", "", names=_readable(names)) as (axes, picture):
        axes.barh(range(len(names)), [heights[name] for name in names])
    return picture.getvalue()


def _readable(names: Sequence[str]) -> list[str]:
    """Each name on at most two lines. Those that shortening makes alike are numbered."""

    def shortened(name: str) -> str:
        name = "".join(letter if letter.isprintable() else " " for letter in name)
        lines = textwrap.wrap(name, _LINE)
        return "\n".join(lines) if len(lines) <= 2 else f"{name[:_LINE]}…\n{name[-_LINE:]}"

    short = [shortened(str(name)) for name in names]
    uses = Counter(short)
    return [f"{each} ({n})" if uses[each] > 1 else each for n, each in enumerate(short, start=1)]


def _can_draw(text: str) -> bool:
    if text.isascii():
        return True
    from matplotlib import font_manager

    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return all(font.get_char_index(ord(letter)) for letter in set(text) - {"\n"})
