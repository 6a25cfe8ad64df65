"""Each row's truth, prediction and loss. A metric such as AUC has no value for one row."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from xp.core import Array, InputError, Truth, as_columns
from xp.evaluation.metrics import MeanMetric, Metric
from xp.tasks.classes import Classes
from xp.tasks.multi_target import MultiTarget
from xp.tasks.ranking import Grades
from xp.tasks.showing import ShowsPredictions
from xp.tasks.target import Target, Values
from xp.tasks.task import Task

_NOT_SHOWN = ["loss", "chance", "happened", "margin"]
_SMALLEST_PROBABILITY = 1e-6  # or one hard prediction would outweigh a whole segment
_SURE = 0.9
_USUAL_ERRORS = 10  # a value that is off by this many median errors is suspect


@dataclass(frozen=True)
class Losses:
    """`parts` has a frame for each target, with `loss` and what `ShowsPredictions` lists.

    Two classes also have the positive one's `chance`, and whether it `happened`.
    """

    name: str
    parts: dict[str, pd.DataFrame]

    @property
    def values(self) -> Array:
        return np.asarray(np.mean([part["loss"] for part in self.parts.values()], axis=0))

    @property
    def margins(self) -> Array:
        """Orders rows of equal loss: how far a ranking's score lies from its group's mean."""
        part = next(iter(self.parts.values()))
        return np.asarray(part["margin"]) if "margin" in part else np.zeros(len(part))

    def table(self, ids: pd.Index) -> pd.DataFrame:
        several = len(self.parts) > 1
        shown = [
            part.drop(columns=_NOT_SHOWN, errors="ignore").add_suffix(f" {name}" if several else "")
            for name, part in self.parts.items()
        ]
        suspect = np.any([_suspects(part) for part in self.parts.values()], axis=0)
        table = pd.concat(shown, axis=1).assign(loss=self.values, suspect=suspect)
        return table.set_axis(ids.rename("id"))


def row_losses(task: Task, truth: Truth, kept: Array, decided: Array | None = None) -> Losses:
    target, decided = task.target_, kept if decided is None else decided
    if not isinstance(target, MultiTarget):
        name, part = _judged(target, task.metric_, truth, kept, decided)
        return Losses(name, {"": part})
    names, parts = [], {}
    headings = getattr(task, "targets_", None) or [target.columns[at.start] for at in target.spans]
    for heading, each, labels, at in zip(
        headings, target.parts, truth.labels.T, target.spans, strict=True
    ):
        column = replace(truth, labels=labels)
        name, parts[heading] = _judged(each, task.metric_, column, kept[:, at], decided[:, at])
        names.append(name)
    return Losses(" and ".join(dict.fromkeys(names)), parts)


def _judged(
    target: Target, metric: Metric, truth: Truth, kept: Array, decided: Array
) -> tuple[str, pd.DataFrame]:
    labels = truth.labels
    if isinstance(target, ShowsPredictions):
        part = target.show_predictions(labels, kept).reset_index(drop=True)
        if "loss" in part:
            return "log loss" if "confidence" in part else "loss", part
    elif isinstance(target, Classes):
        return "log loss", _of_classes(target, labels.astype(np.int64), kept, decided)
    elif isinstance(target, Grades) and truth.groups is not None:
        return "misplacement", _of_ranking(labels, kept[:, 0], truth.groups)
    else:
        part = pd.DataFrame({"true": _cells(labels), "predicted": _cells(decided)})
    if isinstance(metric, MeanMetric) and not isinstance(target, Values):
        values = np.asarray(metric.per_row(labels, kept), dtype=np.float64)
        if not metric.greater_is_better:
            return metric.name, part.assign(loss=values)
        best = max(1.0, float(values.max()))
        return f"{best:g} - {metric.name}", part.assign(loss=best - values)
    if as_columns(labels).shape != kept.shape:
        raise InputError(
            f"{type(target).__name__} gives no loss for a single row. Give it a `show_predictions` "
            "that returns one, or score it with an `xp.MeanMetric`."
        )
    if getattr(target, "logarithmic", False):
        gaps = np.log1p(as_columns(labels)) - np.log1p(np.maximum(kept, 0))
        return "absolute log error", part.assign(loss=np.abs(gaps).mean(axis=1))
    return "absolute error", part.assign(loss=np.abs(as_columns(labels) - kept).mean(axis=1))


def _of_classes(target: Classes, labels: Array, kept: Array, decided: Array) -> pd.DataFrame:
    probabilities, rows = target.for_every_class(kept), np.arange(len(labels))
    predicted = target.decode(decided)
    part = pd.DataFrame(
        {
            "true": np.array(target.names, dtype=object)[labels],
            "predicted": predicted,
            "confidence": probabilities[rows, target.encode(predicted)],
            "loss": -np.log(np.maximum(probabilities[rows, labels], _SMALLEST_PROBABILITY)),
        }
    )
    return part.assign(chance=kept[:, 0], happened=labels == 1) if len(target.names) == 2 else part


def _of_ranking(gains: Array, scores: Array, groups: Array) -> pd.DataFrame:
    """The loss is how far a row stands from the places that its grade deserves, from 0 to 1.

    Its predicted grade is the one that the ideal order has at its place.
    """
    by_group = pd.DataFrame({"gain": gains, "score": scores}).groupby(groups)
    place = by_group["score"].rank(ascending=False)
    first, last = (by_group["gain"].rank(ascending=False, method=m) for m in ("min", "max"))
    size = by_group["gain"].transform("size")
    predicted = np.empty_like(gains)
    predicted[np.lexsort((-scores, groups))] = gains[np.lexsort((-gains, groups))]
    loss = (place - place.clip(first, last)).abs() / np.maximum(size - 1, 1)
    table = {"true": gains, "predicted": predicted, "place": place, "of": size, "loss": loss}
    return pd.DataFrame(table).assign(margin=(scores - by_group["score"].transform("mean")).abs())


def _cells(values: Array) -> object:
    columns = as_columns(values)
    return columns[:, 0] if columns.shape[1] == 1 else columns.tolist()


def _suspects(part: pd.DataFrame) -> Array:
    """Rows whose label is likely wrong, judged by a model that never saw it.

    For classes, the model is as sure of another class as it usually is when it is right about
    that class. This follows confident learning, and spares the rows of a rare class.
    """
    if "confidence" in part:
        is_right = part["true"] == part["predicted"]
        usual = part["confidence"][is_right].groupby(part["predicted"]).median()
        bar = np.fmax(part["predicted"].map(usual).to_numpy(dtype=np.float64), _SURE)
        return np.asarray(~is_right & (part["confidence"] >= bar))
    if is_regression(part):
        errors = part["loss"]
        return np.asarray(errors > _USUAL_ERRORS * max(errors.median(), errors.mean() / 2))
    return np.zeros(len(part), dtype=bool)


def is_regression(part: pd.DataFrame) -> bool:
    return "place" not in part and part["predicted"].dtype.kind == "f"
