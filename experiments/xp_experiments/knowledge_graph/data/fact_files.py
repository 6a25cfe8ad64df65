"""Finds the files of a graph and reads their facts as text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import pandas as pd

import xp
from xp_experiments.knowledge_graph.data.cells import RDF, stream_cells
from xp_experiments.knowledge_graph.data.graph import QUESTION, SIDES
from xp_experiments.knowledge_graph.data.layout import FactLayout, Role

_NOT_FACTS = re.compile(r"(?i)readme|licen[cs]e|source|answers|submission|stat|.*2id")
_WORDS = {"train": "train(ing)?", "valid": "valid(ation)?|val|dev", "test": "test(ing)?"}
_OPENKE = re.compile(r"(?i)(train|valid|test|triple)2id\.")
_OPENKE_ORDER: list[Role] = ["head", "tail", "relation"]


def tables_in(folder: Path) -> list[Path]:
    """The files that may hold facts."""
    return [path for path, stem in _stems(folder).items() if not _NOT_FACTS.fullmatch(stem)]


def find_split(folder: Path, split: str) -> Path | None:
    """`train.txt`, or else one such as `icews_2014_train.txt`, or else OpenKE's `train2id.txt`."""
    stems = _stems(folder)
    for form in ("({})", r".*[-_. ]({})", "({})2id"):
        pattern = re.compile(form.format(_WORDS[split]), re.IGNORECASE)
        found = [path for path, stem in stems.items() if pattern.fullmatch(stem)]
        if len(found) > 1:
            names = xp.listed(path.name for path in found)
            raise xp.InputError(f"{folder} has more than one {split} file: {names}. Keep one.")
        if found:
            return found[0]
    return None


def stream_training(
    path: Path, encoding: str, given: Sequence[Role] | None, others: Iterable[Path]
) -> tuple[FactLayout, Iterator[pd.DataFrame]]:
    """The file's layout, and its whole and true facts in pieces."""
    pieces = stream_cells(path, encoding)
    first = next(pieces)
    if not given and _OPENKE.match(path.name) and first.shape[1] == len(_OPENKE_ORDER):
        given = _OPENKE_ORDER
    layout = FactLayout.infer(
        first, path, given, (next(stream_cells(each, encoding)) for each in others)
    )
    return layout, _facts(chain([layout.body(first, path)], pieces), layout, path, whole=True)


def read_facts(path: Path, encoding: str, trained: FactLayout, *, whole: bool) -> pd.DataFrame:
    """The facts of another file. Unless they must be whole, a missing end is a question."""
    first, *rest = stream_cells(path, encoding)
    layout = trained.of_other(first, path)
    return pd.concat(_facts(iter([layout.body(first, path), *rest]), layout, path, whole=whole))


def with_questions(texts: pd.DataFrame, source: object) -> pd.DataFrame:
    """An empty head or tail is asked for, as a question mark is."""
    xp.refuse_first(texts["relation"] == "", texts["relation"], source, "is empty")
    return texts.assign(**{end: texts[end].mask(texts[end] == "", QUESTION) for end in SIDES})


def is_json(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(".json")


def _stems(folder: Path) -> dict[Path, str]:
    matches = {path: RDF.fullmatch(path.name) for path in sorted(folder.iterdir())}
    tables = {path: stem for path, stem in xp.tables_in(folder).items() if not is_json(path)}
    return tables | {path: match[1] for path, match in matches.items() if match}


def _facts(
    pieces: Iterator[pd.DataFrame], layout: FactLayout, path: Path, *, whole: bool
) -> Iterator[pd.DataFrame]:
    kept = false = partial = 0
    for piece in pieces:
        texts = with_questions(layout.named(piece[(piece != "").any(axis=1)]), path)
        if "truth" in texts:
            is_true = xp.to_booleans(texts.pop("truth").replace("-1", "0"), path) == 1
            texts, false = texts[is_true], false + int((~is_true).sum())
        if whole:
            is_whole = (texts[list(SIDES)] != QUESTION).all(axis=1)
            texts, partial = texts[is_whole], partial + int((~is_whole).sum())
        kept += len(texts)
        yield texts
    if not kept:
        raise xp.InputError(f"{path} has no true fact with both a head and a tail.")
    for count, kind in [(false, "that are not marked true"), (partial, "without a head or a tail")]:
        if count:
            xp.current().report.note(f"{path.name}: left out {count:,} lines {kind}.")
