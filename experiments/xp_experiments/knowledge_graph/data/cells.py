"""The cells of a file of facts, as text and by line. Which column is which comes later."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

import xp

RDF = re.compile(r"(?i)(?![.~])(.+)\.(nt|nq|ttl)(\.gz)?")

_TEXT = re.compile(r"(?i).+\.(txt|tsv|csv|nt|nq|ttl)(\.gz)?")
_LINES_SAMPLED, _LINES_PER_PIECE = 20, 200_000
_NODE = r"<[^<>\s]*>|_:[^\s<]*[^\s<.]"
_LITERAL = rf'"(?:[^"\\]|\\.)*"(?:@[\w-]+|\^\^(?:{_NODE}))?'
_TRIPLE = re.compile(
    rf"({_NODE}|\?)\s*({_NODE})\s*({_NODE}|{_LITERAL}|\?)\s*(?:{_NODE})?\s*\.\s*(?:#.*)?"
)

Line = tuple[int, str]


def stream_cells(path: Path, encoding: str) -> Iterator[pd.DataFrame]:
    """A header is left as the first row, unless the format itself names its columns."""
    head = (
        list(islice(_lines(path, encoding), _LINES_SAMPLED)) if _TEXT.fullmatch(path.name) else []
    )
    texts = [text for _, text in head if not text.startswith("#")]
    if texts and (RDF.fullmatch(path.name) or _TRIPLE.fullmatch(texts[0])):
        lines = (line for line in _lines(path, encoding) if not line[1].startswith("#"))
        return _pieces(lines, _terms, path)
    if len(texts) > 1 and head[0][1].isdecimal():
        return _counted(path, encoding)
    if texts and not any(re.search("[\t,;|]", text) for text in texts):
        return _pieces(_lines(path, encoding), str.split, path)
    is_csv = ".csv" in path.name.lower()  # elsewhere a quote is part of a name
    separator = "," if is_csv else "\t"
    return xp.stream_table(
        path, header=False, separator=separator, quoted=is_csv, encoding=encoding
    )


def _lines(path: Path, encoding: str) -> Iterator[Line]:
    for number, line in enumerate(xp.read_lines(path, encoding), start=1):
        if text := line.strip():
            yield number, text


def _terms(text: str) -> list[str]:
    """N-Triples' terms as they are written. A fourth one names a graph, and is dropped."""
    match = _TRIPLE.fullmatch(text)
    return list(match.groups()) if match else []


def _counted(path: Path, encoding: str) -> Iterator[pd.DataFrame]:
    """OpenKE's form, in which the first line says how many follow."""
    lines, found = _lines(path, encoding), 0
    promised = int(next(lines)[1])
    for piece in _pieces(lines, lambda text: text.split("\t" if "\t" in text else None), path):
        found += len(piece)
        yield piece.apply(lambda column: column.str.strip())
    if found != promised:
        raise xp.InputError(
            f"{path} starts with the count {promised:,}, but has {found:,} facts. "
            "If it is complete, correct or delete that line."
        )


def _pieces(
    lines: Iterator[Line], split: Callable[[str], list[str]], path: Path
) -> Iterator[pd.DataFrame]:
    width = 0
    while rows := {number: split(text) for number, text in islice(lines, _LINES_PER_PIECE)}:
        width = width or len(next(iter(rows.values())))
        for number, cells in rows.items():
            if not cells:
                form = "<head> <relation> <tail> ."
                raise xp.InputError(f"{path}, line {number} is not N-Triples, as in: {form}")
            if len(cells) != width:
                raise xp.InputError(
                    f"{path}, line {number}: {len(cells)} fields where {width} are expected. "
                    "Names that hold spaces need tabs between them."
                )
        yield pd.DataFrame(list(rows.values()), list(rows), dtype=str).rename(columns=str)
