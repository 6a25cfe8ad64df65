"""Which columns of a table are the target and the id, and what metric suits them."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from xp.core import Array, InputError, current, listed
from xp.io import cells
from xp.io.cautions import Mismatch, caution, option
from xp.io.dates import look_like_dates
from xp.io.inference import twins
from xp.io.names import find_column, match_name, match_names, name_key
from xp.io.numbers import BOOLEANS, MISSING, Mark, shared_unit
from xp.io.typed_files import INDEX

ID_NAME = re.compile(r"(?i:(.*[\s_.-])?id)|.*[a-z]I[Dd]|Unnamed: 0")

_TARGET_NAMES = ("target", "label", "class", "y")
_CLASS_NAME = re.compile(r"(?i)(.*[\s_-])?(class|label|category|type)([\s_-]?id)?")
_MOST_NUMBERED_CLASSES = 10
_MOST_NUMBERED_CLASSES_BY_NAME = 1000


def named_targets(wanted: str | list[str], among: list[str], source: object) -> list[str]:
    if isinstance(wanted, str):
        wanted = [wanted] if match_name(wanted, among) else wanted.split(",")
    return list(dict.fromkeys(find_column(name, among, source) for name in wanted))


def shared_columns(
    names: list[str],
    test: pd.DataFrame,
    known: list[str],
    ignored: list[str] | None,
    source: object,
) -> list[str]:
    """Those that the test rows have too. If each file has others, one may have been renamed."""
    lacking, new = _lacking(names, list(test)), _lacking(list(test), list(set(known)))
    lacks = f"{source} lacks the column {listed(map(repr, lacking))}"
    if lacking and (new or lacking == names):
        raise Mismatch(
            f"{lacks}, and alone has {listed(map(repr, new))}. Rename it, or leave it out: "
            f"{option('ignore', [*(ignored or ()), *lacking])}",
            lacking,
        )
    if lacking:
        caution(f"{lacks}, so it is not used.")
    if new:
        caution(f"Only {source} has the column {listed(map(repr, new))}, so it is not used.")
    return [name for name in names if name not in lacking]


def _lacking(names: list[str], among: list[str]) -> list[str]:
    shared = match_names(names, among)
    return [name for name in names if name not in shared]


def infer_targets(
    train: pd.DataFrame, test: pd.DataFrame | None, sample: pd.DataFrame | None, source: object
) -> list[str]:
    """What the test file lacks or leaves blank, helped by the sample submission and by names."""
    lacking = [] if test is None else _lacking(list(train), list(test))
    if test is not None:
        shared = match_names(train, test.columns)
        blank = [name for name, found in shared.items() if cells.is_missing(test[found]).all()]
        lacking = [name for name in lacking if not ID_NAME.fullmatch(name)] or lacking or blank
    if len(lacking) > 1:
        lacking = [name for name in lacking if cells.to_text(train[name]).nunique() > 1] or lacking
    if len(lacking) == 1 or train.shape[1] == 1:
        return lacking or list(train)
    candidates = lacking or [name for name in train if not ID_NAME.fullmatch(name)] or list(train)
    if sample is not None:
        asked = list(match_names(candidates, sample.columns))
        if len(asked) == 1 or (asked and lacking):
            return asked
        if len(named := [n for n in lacking if _names_classes(sample, train[n])]) == 1:
            return named
    if len(named := list(match_names(candidates, _TARGET_NAMES))) == 1:
        return named
    several = f" or all of them: {option('target', lacking)}" if lacking else ""
    raise InputError(
        f"Cannot tell which column of {source} is the target: {listed(candidates, 8)}. "
        f"Name one, such as {option('target', candidates[-1])}{several}"
    )


def _names_classes(sample: pd.DataFrame, column: pd.Series) -> bool:
    labels = cells.to_text(column).str.strip().unique().tolist()
    return bool(class_columns(list(sample), labels) or named_class(list(sample), labels))


def id_column(
    named: str | None,
    train: pd.DataFrame,
    test: pd.DataFrame | None,
    sample: pd.DataFrame | None,
    taken: list[str],
    source: object,
) -> str | None:
    """Some contests give ids to the test rows only."""
    if named:
        in_test = None if test is None else match_name(named, test.columns)
        return match_name(named, train.columns) or in_test or find_column(named, train, source)
    if named == "":
        return None
    name = _infer_id(train, sample, taken)
    return _infer_id(test, sample, list(train)) if name is None and test is not None else name


def _infer_id(
    table: pd.DataFrame, sample: pd.DataFrame | None, not_these: Collection[str]
) -> str | None:
    """A column of the sample submission, or else one of unique values that is named like an id."""
    taken = match_names(not_these, table.columns).values()
    names = [name for name in table if name not in taken]
    if sample is not None and (shared := list(match_names(sample.columns, names).values())):
        unique = [name for name in shared if _is_unique(table[name])]
        return (unique or shared)[0] if unique or name_key(shared[0]) == "id" else None
    if name := next((name for name in names if name_key(name) == "id"), None):
        return str(name)
    names = [name for name in names if ID_NAME.fullmatch(name)] + [INDEX] * (INDEX in names)
    return next((name for name in names if _is_unique(table[name])), None)


def _is_unique(column: pd.Series) -> bool:
    return bool(cells.to_text(column).is_unique)


def holds_dates(column: pd.Series) -> bool:
    """An id of dates is worth learning from too."""
    return bool(look_like_dates(cells.to_text(column.head(100))).all())


def missing_labels(column: pd.Series) -> list[str]:
    """The lower-case words that mean "no label". `None` may be a class, and `NA` a code."""
    text = cells.to_text(column).str.strip().drop_duplicates()
    others = text[~cells.is_missing(text)]
    are_numbers = others.str.fullmatch(r"[-+]?([1-9]\d*|0?)([.,]\d+)*([eE][-+]?\d+)?").all()
    if are_numbers or others.str.lower().isin(BOOLEANS).all():
        return list(MISSING)
    are_codes = others.str.fullmatch(r"[A-Z\d]{2,3}").all()
    classes = {"none", "-", "--", ".", "nat", *(["na"] if are_codes else [])}
    return [word for word in MISSING if word not in classes]


def asked_column(sample: pd.DataFrame | None, target: str) -> pd.Series | None:
    """The sample's cells for this target: under its name, or else in the last column."""
    if sample is None:
        return None
    others = [name for name in sample if not ID_NAME.fullmatch(name)] or list(sample)
    return cells.to_text(sample[match_name(target, others) or others[-1]]).str.strip()


def infer_metric(
    target: pd.Series, sample: pd.DataFrame | None, source: object, decimal: Mark | None
) -> str:
    labels, asked = target.drop_duplicates(), asked_column(sample, str(target.name))
    asks_for_labels = asked is not None and asked.isin(labels.str.strip()).all()
    is_constant = asked is None or asked.nunique() == 1
    values = _numbers(labels, source, decimal)
    if len(labels) <= 2:
        if asked is not None and np.isin(cells.spelt_booleans(asked), [0, 1]).all():
            # A sample of nothing but zeros stands for probabilities as often as for labels.
            return "roc_auc" if is_constant and asked.str.contains(r"\d").any() else "accuracy"
        is_sure = np.isnan(values).any() or not is_constant
        return "accuracy" if asks_for_labels and is_sure else "roc_auc"
    if sample is not None and class_columns(list(sample), list(labels)):
        return "log_loss"
    if asked is not None and not asks_for_labels:
        lists = asked.head(100).str.split()
        if lists.str.len().min() > 1 and lists.explode().isin(labels.str.strip()).all():
            return f"map@{lists.str.len().max()}"
    is_named = _CLASS_NAME.fullmatch(str(target.name)) and len(target) >= 5 * len(labels)
    most = _MOST_NUMBERED_CLASSES_BY_NAME if is_named else _MOST_NUMBERED_CLASSES
    if np.isnan(values).mean() > 0.5 or labels.str.fullmatch(r"0\d+").any():
        return "accuracy"
    if (
        len(labels) > most
        or (values > np.floor(values)).any()
        or not (sample is None or asks_for_labels)
    ):
        return "rmse"
    if is_named or not is_constant:
        return "accuracy"
    are_counts = _are_counts(target.value_counts()[labels].set_axis(values).sort_index())
    read, other, metric = (
        ("counts", "classes", "accuracy") if are_counts else ("classes", "values", "rmse")
    )
    advice = f"If they are {other}: --set metric={metric}"
    current().report.note(f"The numbers in {target.name!r} are taken for {read}. {advice}")
    return "rmse" if are_counts else "accuracy"


def _numbers(labels: pd.Series, source: object, decimal: Mark | None) -> Array:
    """NaN for words, and for codes such as `1.1` and `1.10` that would be one number."""
    if labels.str.contains(r"^\s*[^\W\d]|^\W+\d+[^\W\d]").mean() > 0.5:
        return np.full(1, np.nan)
    values = cells.read_numbers(labels, source, decimal, shared_unit(labels))[0]
    return np.full(1, np.nan) if twins(values, labels) else values


def _are_counts(rows: pd.Series) -> bool:
    """From 0 upwards, and ever rarer after the commonest, until the largest is rare."""
    tail = rows.to_numpy()[rows.argmax() :]
    is_falling = (np.diff(tail) <= 2 * np.sqrt(tail[:-1])).all()  # but for chance
    return bool(rows.index[0] == 0 and len(tail) > 3 and is_falling and tail[-1] < tail[0] / 10)


def common_metric(metrics: Collection[str]) -> str:
    """One metric that can score every target column."""
    usual = (name for name in ("rmse", "accuracy", "log_loss", "roc_auc") if name in metrics)
    return next(usual, min(metrics))


def positive_label(labels: list[str], sample: pd.DataFrame | None, target: str) -> str | None:
    """Of two labels, the one that the sample's column is named after, or that means "yes"."""
    if len(labels) != 2:
        return None
    if sample is not None and not match_name(target, sample.columns):
        return named_class(list(sample), labels) or positive_label(labels, None, target)
    truths = [BOOLEANS.get(label.strip().lower()) for label in labels]
    return labels[truths.index(1)] if {*truths} == {0, 1} else None


def named_class(columns: list[str], classes: list[str]) -> str | None:
    """Of two classes, the only one with a column: `bot`, `is_bot` or `bot_probability`."""
    filler = re.compile(r"(?i)^(is|p|prob|proba|probability|pred|class)[\s_]|[\s_]prob\w*$")
    found = match_names(classes, [filler.sub("", column) for column in columns])
    return next(iter(found)) if len(classes) == 2 and len(found) == 1 else None


def class_columns(columns: list[str], classes: list[str]) -> list[str] | None:
    """The column for each class, where there is one: `cat`, or with a prefix, `class_cat`."""
    if len(classes) > len(columns):
        return None
    for words_dropped in range(4):
        prefix = re.compile(rf"^([^\s_]+[\s_]){{{words_dropped}}}")
        by_ending = {prefix.sub("", column): column for column in columns}
        found = match_names(classes, by_ending)
        if len(set(found.values())) == len(classes):
            return [by_ending[found[name]] for name in classes]
    return None
