"""A graph as numbers: its facts, their names, and the queries that they give."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import xp
from xp_experiments.knowledge_graph.data.layout import TRIPLE, FactLayout
from xp_experiments.knowledge_graph.data.times import DateStyle, read_times

SPLITS = ("train", "valid", "test")
SIDES = ("tail", "head")  # what a query asks for, by the number of its side
TAIL, HEAD = 0, 1
TIMES = ("time", "end")
QUESTION = "?"
ASKED, UNKNOWN = -1, -2  # the codes of a question mark and of a name that the graph lacks


def _no_names() -> pd.Index:
    return pd.Index([], dtype=str)


@dataclass(frozen=True)
class Names(DateStyle):
    """Codes count up in order of first use, so those of the training facts come first."""

    entities: pd.Index = field(default_factory=_no_names)
    relations: pd.Index = field(default_factory=_no_names)
    calendar: str | None = None  # "dates" or "numbers", in a temporal graph
    period: tuple[float, float] | None = None  # of the training facts, if they have ends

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
        if self.period and "date" in texts and "end" not in texts:
            texts = texts.assign(end=texts["date"])
        if "end" in texts and not self.period:
            raise xp.InputError(f"The facts of {source} have an end, but the training facts none.")
        calendars, times = read_times(texts, source, self)
        if calendars - {self.calendar} or bool(times) != bool(self.calendar):
            ours, theirs = self.calendar or "no dates", " and ".join(calendars) or "no dates"
            raise xp.InputError(f"{source} has {theirs}, but the training facts have {ours}.")
        return self.dated(facts.assign(**times))

    def dated(self, facts: pd.DataFrame) -> pd.DataFrame:
        """A fact with no known time holds throughout the training facts' period."""
        return facts.fillna(dict(zip(TIMES, self.period, strict=True))) if self.period else facts

    def decode(self, facts: pd.DataFrame) -> pd.DataFrame:
        """The inverse of `encode`. A name that the graph lacks is empty."""
        texts = pd.DataFrame(index=facts.index)
        for column in ("head", "relation", "tail"):
            codes = facts[column].to_numpy()
            names = (self.relations if column == "relation" else self.entities)[codes.clip(0)]
            texts[column] = names.where(codes != ASKED, QUESTION).where(codes != UNKNOWN, "")
        times = {"date": "time", "end": "end"}.items()
        return texts.assign(**{k: self.dates(facts[n].to_numpy()) for k, n in times if n in facts})

    def dates(self, times: xp.Array) -> list[str]:
        """The inverse of `read_times`."""
        if self.calendar == "numbers":
            return [np.format_float_positional(time, trim="-") for time in times]
        moments = times.astype(np.int64).astype("datetime64[us]")
        return [str(text) for text in np.datetime_as_string(moments, unit="auto")]


@dataclass(frozen=True)
class SplitGraph:
    """Each split has the columns head, relation, tail and perhaps time and end, indexed by line."""

    names: Names
    train: pd.DataFrame
    valid: pd.DataFrame
    test: pd.DataFrame
    layout: FactLayout = field(default_factory=lambda: FactLayout(TRIPLE))

    @property
    def horizon(self) -> float | None:
        """How far the test facts reach beyond the others, if they all come after training."""
        if "time" not in self.train or self.test.empty:
            return None
        trained, tested = self.train["time"], self.test["time"]
        earlier = pd.concat([trained, self.valid["time"][lambda times: times <= tested.min()]])
        reach = tested.max() - earlier.max()
        return float(reach) if trained.min() < trained.max() <= tested.min() and reach > 0 else None


@dataclass(frozen=True, eq=False)
class Outline:
    """What models are told of a graph besides its training facts."""

    entities: pd.Index = field(default_factory=_no_names)  # the names of all that are ranked
    is_dated: bool = False
    horizon: float | None = None  # in a forecast, how far its queries lie beyond the facts


def outline() -> Outline:
    return xp.current().resources_of(Outline) or Outline()


def number(
    pieces: Iterable[pd.DataFrame], source: Path, style: DateStyle
) -> tuple[Names, pd.DataFrame]:
    """Facts and their names. Only each piece's distinct names are held as text."""
    parts, calendars = [], set[str]()
    found: dict[str, list[pd.Index]] = {"entity": [], "relation": []}

    def codes(kind: str, texts: pd.Series) -> xp.Array:
        local, distinct = pd.factorize(texts)
        found[kind].append(distinct)
        return np.asarray(local + sum(map(len, found[kind][:-1])), dtype=np.int32)

    for piece in pieces:
        heads, tails = np.split(codes("entity", pd.concat([piece["head"], piece["tail"]])), 2)
        part = {"head": heads, "relation": codes("relation", piece["relation"]), "tail": tails}
        used, times = read_times(piece, source, style)
        calendars |= used
        parts.append(pd.DataFrame(part | times, piece.index))
    if len(calendars) > 1:
        raise xp.InputError(f"{source} mixes dates with plain numbers.")
    facts, merged = pd.concat(parts), {}
    for kind, columns in [("entity", SIDES), ("relation", ("relation",))]:
        final, merged[kind] = pd.factorize(_no_names().append(found.pop(kind)))
        for column in columns:
            facts[column] = final.astype(np.int32)[facts[column]]
    period = None
    if "end" in facts:
        if not calendars:
            raise xp.InputError(f"No fact of {source} has a known start or end.")
        period = float(facts["time"].min()), float(facts["end"].max())
    calendar = calendars.pop() if calendars else None
    names = Names(merged["entity"], merged["relation"], calendar, period, **style.options)
    return names, names.dated(facts)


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
    return facts.assign(**{name: queries[name].to_numpy() for name in TIMES if name in queries})
