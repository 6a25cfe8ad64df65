"""Opens what earlier releases stored. No other module knows what their formats were like.

Format 1 is a pickle that names each class by its module, for tasks as for models.
"""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xp.artifacts import pickles, type_tags
from xp.core import Array
from xp.io import cells, numbers
from xp.io.cells import FileStyle
from xp.io.kinds import DateColumn, NumberColumn, TextColumn
from xp.results.predictor import Predictor
from xp.tasks.table_labels import LabelColumn
from xp.usercode import sources

# The tag of each class or function whose name changed or was not unique. The key is its old
# module, less `xp.` or `xp_experiments.`, and its old name.
_TAGS = {
    "bags.Rarity": "Idf",
    "arrays.spans": "concatenate_ranges",
    "metrics._is_right": "_is_correct",
    "metrics._surprise": "_log_loss",
    "reading.kinds.Dates": "Format1Dates",
    "reading.kinds.Numbers": "Format1Numbers",
    "reading.kinds.Style": "FileStyle",
    "reading.kinds.Text": "Format1Text",
    "running.scorers.Ensemble": "FoldEnsemble",
    "tasks.table_targets.OneForEach": "MultiOutput",
    "tasks.table_targets.Several": "MultiTarget",
    "tasks.table_targets._Averaged": "_MeanOverTargets",
    "tasks.table_targets._Rules": "_RuleByTarget",
    "tasks.target.Source": "Member",
    "knowledge_graph.embedding.Table": "EmbeddingTable",
    "knowledge_graph.graph.Graph": "SplitGraph",
    "knowledge_graph.target.Answers": "EntityRanking",
    "lipreading.network.Recurrence": "BidirectionalGru",
    "lipreading.slots._all_right": "_all_correct",
    "lipreading.slots._share_right": "_share_correct",
    "lipreading.slots._surprise": "_code_log_loss",
    "lipreading.task.Codes": "CodeClips",
    "lipreading.task.Words": "WordClips",
    "reply_ranking.network._Layers": "_ReplyLayers",
    "reply_ranking.spelling.Rivals": "ReplySimilarities",
    "reply_ranking.spelling.Topics": "ReplyTopics",
    "reply_ranking.writing.Style": "TextStyle",
    "tabular.network.Layers": "TableLayers",
}


class Format1Numbers(NumberColumn):
    """Any currency was dropped, `2-` was negative, and `%` could be left off."""

    def read(self, column: pd.Series, source: object, style: FileStyle) -> tuple[Any, Array]:
        if not cells.is_number_typed(column):
            column = numbers.bare(cells.to_text(column), self.unit)
            column = column.str.replace(f" ?{numbers.CURRENCY} ?", "", regex=True)
            column = column.str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
        return NumberColumn(dtype=self.dtype).read(column, source, style)


class Format1Dates(DateColumn):
    """A year of two digits came last and ended in 2068, and far dates were dates."""

    def read(self, column: pd.Series, source: object, style: FileStyle) -> tuple[Any, Array]:
        day_first = self.day_first if style.day_first is None else style.day_first
        style = FileStyle(day_first=day_first is not False, last_year=2068)
        moments, strays, _ = cells.read_dates(column, source, style)
        if column.dtype.kind != "M":
            is_far = (moments >= np.datetime64("3000")) | (moments < np.datetime64("1000"))
            moments[is_far] = np.datetime64("NaT")
        return moments, strays


class Format1Text(TextColumn):
    """`v1.0` was `v1`."""

    def usual(self, value: str) -> str | None:
        return super().usual(re.sub(r"(?<=\w)\.0*\s*$", "", value))


def _upgrade_table(table: Any) -> None:
    """Only a blank was no label, and labels were submitted as training spelt them."""
    if "targets_" in (state := vars(table)):
        targets, spellings = state.pop("targets_"), state.pop("label_spellings_")
        decimal = table.schema_.style.decimal
        labels = {n: LabelColumn(each, spellings[n], [""], decimal) for n, each in targets.items()}
        state.update(columns_=[], labels_=labels, tables_={})


def _renaming(**names: str) -> Callable[[Any], None]:
    def rename(instance: Any) -> None:
        state = vars(instance)
        state.update({new: state.pop(old) for old, new in names.items() if old in state})

    return rename


# What brings an instance's attributes up to date, by the tag of its class or of a base.
_UPGRADES: dict[str, Callable[[Any], None]] = {
    "Predictor": _renaming(fold_scorer="predict_held_out", scorer="predict_new"),
    "Table": _upgrade_table,
    "WithCode": _renaming(scorer="predict"),
    "EmbeddingTable": _renaming(pace="lr_scale"),
    "TextOverlap": _renaming(rarity_="idf_"),
    "ComponentText": _renaming(rarity="idf"),
    "_WithIdf": _renaming(rarity_="idf_", lemma_rarity_="lemma_idf_"),
    "RarestWords": _renaming(rarity_="idf_"),
}


class _Format1Unpickler(pickles.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if not sources.is_built_in(module):
            return super().find_class(module, name)
        if name in ("stored_booster", "stored_tensor"):
            return partial(self._weights, name.removeprefix("stored_"))
        owner, dot, member = name.partition(".")
        tag = _TAGS.get(f"{module.partition('.')[2]}.{owner}", owner)
        return type_tags.find(tag + dot + member)

    def _weights(self, kind: str, name: str) -> Any:
        return self.persistent_load((kind, name))


def load(folder: Path) -> Any:
    """A task or a predictor, as today's classes."""
    unpickler: Any = _Format1Unpickler(folder)
    value = unpickler.load()
    for instance in unpickler.memo.copy().values():  # every object that the pickle built
        for cls in reversed(type(instance).__mro__):
            if cls.__name__ in _UPGRADES and sources.is_built_in(cls.__module__):
                _UPGRADES[cls.__name__](instance)
    return value


def example_predictions(predictor: Predictor, folder: Path) -> Array | None:
    """What a model predicted for its example rows alone, or None if the store does not tell.

    Format 1 has the rows' predictions among all test rows or, without test rows, those that they
    got without their ids. A user's feature that depends on the batch or the id gives others.
    """
    stored: Array = np.load(folder / "expected.npy")
    if not pickles.holds_code(folder):
        return stored
    rows = predictor.parse(predictor.example)
    with_ids = predictor.predict(rows.set_axis(predictor.example.index))
    if predictor.is_close(with_ids, stored):
        return stored
    try:
        halved = predictor.predict(rows[::2])
    except Exception:  # the user's code needs the ids, or the whole batch
        return None
    return stored if predictor.is_close(halved, with_ids[::2]) else None
