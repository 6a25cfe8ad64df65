"""A graph as numbers: its facts, their names, and the queries that they give."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import xp

SPLITS = ("train", "valid", "test")
SIDES = ("tail", "head")  # what a query asks for, by the number of its side
TAIL, HEAD = 0, 1
QUESTION = "?"
ASKED, UNKNOWN = -1, -2  # the codes of a question mark and of a name that the graph lacks


def _no_names() -> pd.Index:
    return pd.Index([], dtype=str)


@dataclass(frozen=True)
class Names:
    """Codes count up in order of first use, so those of the training facts come first."""

    entities: pd.Index = field(default_factory=_no_names)
    relations: pd.Index = field(default_factory=_no_names)
    calendar: str | None = None  # "dates" or "numbers", in a temporal graph
    day_first: bool | None = None

    def encode(self, texts: pd.DataFrame, source: object) -> pd.DataFrame:
        """Facts from their names, where one end of each may be a question mark."""
        facts = pd.DataFrame(index=texts.index)
        for column in ("head", "relation", "tail"):
            names = self.relations if column == "relation" else self.entities
            codes = names.get_indexer(texts[column]).astype(np.int32)
            facts[column] = np.where(codes < 0, np.int32(UNKNOWN), codes)
        for end in SIDES:
            facts.loc[texts[end] == QUESTION, end] = ASKED
        both = (facts["head"] == ASKED) & (facts["tail"] == ASKED)
        xp.refuse_first(both, texts["tail"], source, "may stand for the head or the tail, not both")
        calendar, times = read_times(texts, source, self.day_first)
        if calendar != self.calendar:
            ours, theirs = self.calendar or "no dates", calendar or "no dates"
            raise xp.InputError(f"{source} has {theirs}, but the training facts have {ours}.")
        return facts if times is None else facts.assign(time=times)

    def dates(self, times: xp.Array) -> list[str]:
        """The inverse of `read_times`."""
        if self.calendar == "numbers":
            return [np.format_float_positional(time, trim="-") for time in times]
        moments = times.astype(np.int64).astype("datetime64[us]")
        return [str(text) for text in np.datetime_as_string(moments, unit="auto")]


@dataclass(frozen=True)
class SplitGraph:
    """Each split has the columns head, relation, tail and perhaps time, indexed by line."""

    names: Names
    train: pd.DataFrame
    valid: pd.DataFrame
    test: pd.DataFrame


def read_times(
    texts: pd.DataFrame, source: object, day_first: bool | None
) -> tuple[str | None, xp.Array | None]:
    """The calendar of the date column, and its values as numbers that keep their distances."""
    if "date" not in texts:
        return None, None
    distinct = texts["date"].drop_duplicates()
    moments = xp.to_moments(distinct, source, day_first=day_first)
    calendar = "dates" if moments.dtype.kind == "i" else "numbers"
    return calendar, moments.astype(np.float64)[pd.Index(distinct).get_indexer(texts["date"])]


def number(
    pieces: Iterable[pd.DataFrame], source: Path, day_first: bool | None = None
) -> tuple[Names, pd.DataFrame]:
    """Facts and their names. Only each piece's distinct names are held as text."""
    parts, calendars = [], set()
    found: dict[str, list[pd.Index]] = {"entity": [], "relation": []}

    def codes(kind: str, texts: pd.Series) -> xp.Array:
        local, distinct = pd.factorize(texts)
        found[kind].append(distinct)
        return np.asarray(local + sum(map(len, found[kind][:-1])), dtype=np.int32)

    for piece in pieces:
        heads, tails = np.split(codes("entity", pd.concat([piece["head"], piece["tail"]])), 2)
        part = {"head": heads, "relation": codes("relation", piece["relation"]), "tail": tails}
        calendar, times = read_times(piece, source, day_first)
        calendars.add(calendar)
        parts.append(pd.DataFrame(part if times is None else part | {"time": times}, piece.index))
    if len(calendars) > 1:
        raise xp.InputError(f"{source} mixes dates with plain numbers.")
    facts, merged = pd.concat(parts), {}
    for kind, columns in [("entity", SIDES), ("relation", ("relation",))]:
        final, merged[kind] = pd.factorize(_no_names().append(found.pop(kind)))
        for column in columns:
            facts[column] = final.astype(np.int32)[facts[column]]
    return Names(merged["entity"], merged["relation"], calendars.pop(), day_first), facts


def queries_of(facts: pd.DataFrame, side: int) -> pd.DataFrame:
    """Each fact as a question about one of its ends."""
    given, asked = SIDES[1 - side], SIDES[side]
    queries = facts.rename(columns={given: "entity", asked: "answer"}).assign(side=np.int8(side))
    return queries[["entity", "relation", "side", *facts.columns[3:], "answer"]]


def both_ways(facts: pd.DataFrame) -> pd.DataFrame:
    """Each fact's question about its head, then the one about its tail."""
    queries = pd.concat([queries_of(facts, HEAD), queries_of(facts, TAIL)])
    return queries.iloc[np.arange(len(queries)).reshape(2, -1).T.ravel()]


def facts_of(queries: pd.DataFrame, answers: xp.Array) -> pd.DataFrame:
    """The fact that each query and its answer make."""
    given, asks_tail = queries["entity"].to_numpy(), queries["side"].to_numpy() == TAIL
    heads, tails = np.where(asks_tail, given, answers), np.where(asks_tail, answers, given)
    facts = pd.DataFrame({"head": heads, "relation": queries["relation"].to_numpy(), "tail": tails})
    return facts.assign(time=queries["time"].to_numpy()) if "time" in queries else facts
