"""Finds a folder's files and a table's columns, in the layouts that pairs are handed out in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import xp

IDS, TOKENS = ("q1", "q2"), ("words1", "chars1", "words2", "chars2")
TEXTS = ("question1", "question2")
LABELS = ("label", "is_duplicate", "quality", "is_paraphrase", "duplicate", "labels", "target")

_OTHER_TEXTS = [
    ("#1 String", "#2 String"),
    *[(f"{word}1", f"{word}2") for word in ("sentence", "text", "sent", "query", "s")],
    *[(f"{word}_a", f"{word}_b") for word in ("sentence", "text", "question")],
]
_NOT_PAIRS = {"answers", "labels", "submission", "solution", "ids", "embed"}


def find_pairs(folder: Path, role: str) -> Path | None:
    """`train.csv`, or else the one table whose name has that word, such as `kor_pair_train.csv`."""
    if plain := xp.find_table(folder, role):
        return plain
    tables = xp.tables_in(folder).items()
    named = {path: set(re.split(r"[\W_]+", stem.casefold())) for path, stem in tables}
    found = sorted(
        path for path, words in named.items() if role in words and not words & _NOT_PAIRS
    )
    if len(found) > 1:
        names = xp.listed(path.name for path in found)
        raise xp.InputError(f"{folder} has several {role} files: {names}. Keep one.")
    return found[0] if found else None


def require_pairs(folder: Path, role: str) -> Path:
    return find_pairs(folder, role) or xp.require_file(folder, f"{role}.csv")


def find_questions(folder: Path) -> Path | None:
    return xp.find_table(folder, "question", "questions")


def column(table: pd.DataFrame, *names: str) -> pd.Series | None:
    """The first of `names` that the table has, however it is cased or spaced."""
    found = (xp.match_name(name, list(table)) for name in names)
    return next((table[name] for name in found if name is not None), None)


def question_cells(table: pd.DataFrame) -> tuple[tuple[str, ...], list[pd.Series]] | None:
    """How a table gives its questions, as `TEXTS`, `TOKENS` or `IDS`, and those columns."""
    for names in (TEXTS, TOKENS, IDS, *_OTHER_TEXTS):
        cells = [found for name in names if (found := column(table, name)) is not None]
        if len(cells) == len(names):
            return (names if names in (TOKENS, IDS) else TEXTS), cells
    return None


def require_questions(
    table: pd.DataFrame, source: object, *, is_training: bool = False
) -> tuple[tuple[str, ...], list[pd.Series]]:
    """Only a training file may choose other names, since the rest must follow it."""
    if (found := question_cells(table)) is None:
        raise xp.InputError(
            f"{source} needs the columns q1 and q2, or question1 and question2. "
            f"It has: {xp.listed(table.columns, 8)}." + (texts_advice(table) if is_training else "")
        )
    return found


def require_labels(table: pd.DataFrame, source: object) -> pd.Series:
    if (cells := column(table, *LABELS)) is None:
        options = [xp.option("target", name) for name in table if are_labels(table[name])]
        raise xp.InputError(
            f"{source} has no column label or is_duplicate. It has: {xp.listed(table.columns, 8)}."
            + (f" If that is the label: {options[-1]}" if options else "")
        )
    return cells


@dataclass(frozen=True)
class PairFiles:
    """Reads tables of pairs, and gives the usual names to columns that have others or none."""

    encoding: str
    texts: Sequence[str] | None = None
    target: str | None = None
    lacks_header: bool = False  # the training file did

    def read(self, path: Path) -> pd.DataFrame:
        table = pd.concat(self.stream(path))
        return table[(table != "").any(axis=1)]

    def stream(self, path: Path) -> Iterator[pd.DataFrame]:
        """A row of bare separators is kept: in a test file, it may be two empty questions."""
        names = self.names_without_header(path)
        for piece in xp.stream_table(
            path, header=names is None, encoding=self.encoding, keep_empty=True
        ):
            yield self.renamed(piece if names is None else piece.set_axis(names, axis=1))

    def check_names(self, path: Path) -> None:
        """Refuse an option that names a column which the training file lacks."""
        if given := [*(self.texts or ()), *filter(None, [self.target])]:
            header = list(next(xp.stream_table(path, header=True, encoding=self.encoding)))
            for name in given:
                xp.find_column(name, header, path)

    def renamed(self, table: pd.DataFrame) -> pd.DataFrame:
        given = {**dict(zip(TEXTS, self.texts or (), strict=False)), LABELS[0]: self.target}
        found = {usual: xp.match_name(name, list(table)) for usual, name in given.items() if name}
        names = {name: usual for usual, name in found.items() if name is not None}
        shadowed = [name for name in names.values() if name in table and name not in names]
        return table.drop(columns=shadowed).rename(columns=names)

    def names_without_header(self, path: Path) -> list[str] | None:
        """As in LCQMC: two columns of text, perhaps a label, and perhaps an id before them."""
        try:
            head = next(xp.stream_table(path, header=False, encoding=self.encoding))
        except xp.InputError:  # such as a title above a header, or what the next reading reports
            return None
        first = head.iloc[0].tolist()
        headed = self.renamed(pd.DataFrame(columns=list(dict.fromkeys(first))))
        if not all(name.isdecimal() for name in head) or question_cells(headed):
            return None
        texts = [name for name in head if not _are_numbers(head[name])]
        labels = [name for name in head if _start_as_labels(head[name])][-1:]
        if len(texts := [name for name in texts if name not in labels]) != len(TEXTS):
            return None
        if column(headed, *LABELS, "id") is not None and not labels:  # such as a file of answers
            return None
        if not (labels or self.lacks_header):  # nothing tells two headings from two questions
            return None
        names = dict(zip(texts, IDS if find_questions(path.parent) else TEXTS, strict=True))
        names |= dict.fromkeys(labels, LABELS[0])
        if "0" not in names and head["0"].is_unique:
            names["0"] = "id"
        return [names.get(name, f"column {int(name) + 1}") for name in head]


def _start_as_labels(cells: pd.Series) -> bool:
    """The first cell and nearly all others. A wrong one is named later, by its line."""
    shares = cells.value_counts(normalize=True)
    usual = shares.index[shares.cumsum() - shares < 0.9]
    return are_labels(pd.Series([cells.iloc[0], *usual]))


def _are_numbers(cells: pd.Series) -> bool:
    return bool(pd.to_numeric(cells[~xp.is_missing(cells)], errors="coerce").notna().all())


def to_labels(cells: pd.Series, source: object) -> xp.Array:
    """0, 1 or NaN. A spreadsheet may have written 1 as `1,0` or `1.00E+00`."""
    codes, spellings = pd.factorize(cells)
    numbers = pd.Series(pd.to_numeric(spellings.str.replace(",", "."), errors="coerce"))
    plain = numbers.map({0: "0", 1: "1"}).to_numpy()[codes]
    return xp.to_booleans(cells.mask(pd.notna(plain), plain), source)


def are_labels(cells: pd.Series) -> bool:
    try:
        return bool(pd.notna(to_labels(cells, "")).any())
    except xp.InputError:
        return False


def texts_advice(table: pd.DataFrame) -> str:
    lengths = table.head(1000).astype(str).apply(lambda cells: cells.str.len().mean())
    longest = [str(name) for name in table if name in lengths.nlargest(2).index]
    is_pair = len(longest) == len(TEXTS) and not any(_are_numbers(table[n]) for n in longest)
    option = xp.option("texts", longest)
    return f" If these hold the questions: {option}" if is_pair else ""
