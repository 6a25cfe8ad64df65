"""Reads a folder as a graph in three splits, making those that it lacks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import xp
from xp_experiments.knowledge_graph.data import euler, fact_files
from xp_experiments.knowledge_graph.data.graph import (
    QUESTION,
    SIDES,
    SPLITS,
    Names,
    SplitGraph,
    number,
)
from xp_experiments.knowledge_graph.data.layout import TRIPLE, FactLayout, Role
from xp_experiments.knowledge_graph.data.mismatches import refuse_reversed, refuse_strange
from xp_experiments.knowledge_graph.data.times import DateStyle

_MOST_HELD_OUT = 10_000  # facts in a split that xp makes: each costs two passes over all entities
_MOST_LATEST = 0.2  # the share of the facts that validation by time may take


def read_graph(
    folder: Path,
    encoding: str,
    held_out_share: float,
    style: DateStyle | None = None,
    columns: Sequence[Role] | None = None,
) -> SplitGraph:
    train, layout = fact_files.find_split(folder, "train"), FactLayout(TRIPLE)
    style = style or DateStyle()
    if train is None and (path := euler.find(folder)):
        texts = euler.read(path, encoding)
        names, facts = number([texts.pop("train")], path, style)
        others = {split: (path, table) for split, table in texts.items()}
    else:
        path = train or _only_table(folder)
        found = {split: fact_files.find_split(folder, split) for split in SPLITS[1:]}
        files = {split: file for split, file in found.items() if file}
        layout, pieces = fact_files.stream_training(path, encoding, columns, files.values())
        names, facts = number(pieces, path, style)
        others = {
            split: (file, fact_files.read_facts(file, encoding, layout, whole=split == "valid"))
            for split, file in files.items()
        }
    trained, splits = names, dict.fromkeys(SPLITS[1:], facts.iloc[:0])
    for split, (source, table) in others.items():
        refuse_strange(table, trained, source)
        names = _extended(names, table)
        splits[split] = names.encode(table, source)
        if source != path and not (columns or layout.header):
            refuse_reversed(splits[split], facts, source, layout)
    graph = _without_repeats(SplitGraph(names, facts, **splits, layout=layout), path)
    facts = graph.train
    if graph.horizon and not graph.valid["time"].min() >= facts["time"].max():
        return _renumbered(replace(graph, **_cut_latest(graph)))
    if "valid" not in others:
        missing = [split for split in SPLITS[1:] if split not in others]
        return _renumbered(replace(graph, **_cut(facts, missing, held_out_share, path)))
    return graph


def read_test_texts(
    folder: Path, encoding: str, layout: FactLayout
) -> tuple[Path, pd.DataFrame] | None:
    """The facts of a file, or those that a folder names as test facts."""
    if path := folder if folder.is_file() else fact_files.find_split(folder, "test"):
        return path, fact_files.read_facts(path, encoding, layout, whole=False)
    if (path := euler.find(folder)) and "test" in (texts := euler.read(path, encoding)):
        return path, texts["test"]
    return None


def _only_table(folder: Path) -> Path:
    named = {fact_files.find_split(folder, split) for split in SPLITS}
    tables = [path for path in fact_files.tables_in(folder) if path not in named]
    texts = [path for path in tables if path.suffix.lower() in (".txt", ".tsv", ".csv", ".gz")]
    if len(tables := texts or tables) != 1:  # a download's archive may lie beside its file
        held = xp.listed(sorted(path.name for path in folder.iterdir()), 8)
        raise xp.InputError(
            f"{folder} needs train.txt, a single file of facts, or Euler's graph JSON. "
            f"It holds: {held}."
        )
    return tables[0]


def _extended(names: Names, texts: pd.DataFrame) -> Names:
    ends = pd.Index(pd.concat([texts["head"], texts["tail"]]))
    entities = names.entities.append(ends[ends != QUESTION]).unique()
    relations = names.relations.append(pd.Index(texts["relation"])).unique()
    return replace(names, entities=entities, relations=relations)


def _without_repeats(graph: SplitGraph, source: Path) -> SplitGraph:
    """A model must not train on a fact that it is scored on."""
    held_out = _hashes(pd.concat([graph.valid, graph.test]))
    if not (is_repeat := _hashes(graph.train).isin(held_out).to_numpy()).any():
        return graph
    if is_repeat.all():
        raise xp.InputError(f"Every fact of {source} is a validation or test fact too.")
    xp.current().report.note(
        f"Left out of training: {is_repeat.sum():,} facts that are validation or test facts too."
    )
    return _renumbered(replace(graph, train=graph.train[~is_repeat]))


def _hashes(facts: pd.DataFrame) -> pd.Series:
    return pd.util.hash_pandas_object(facts, index=False)


def _cut(
    facts: pd.DataFrame, wanted: list[str], share: float, source: Path
) -> dict[str, pd.DataFrame]:
    """Random distinct facts for each wanted split. The draw is the same for every run's seed."""
    facts = facts[~_hashes(facts).duplicated()]
    size = min(max(1, round(share * len(facts))), _MOST_HELD_OUT)
    if len(facts) <= size * len(wanted):
        raise xp.InputError(f"{source} has too few distinct facts to split: {len(facts)}.")
    drawn = np.random.default_rng(0).choice(len(facts), (len(wanted), size), replace=False)
    splits = {split: facts.iloc[np.sort(rows)] for split, rows in zip(wanted, drawn, strict=True)}
    xp.current().report.note(
        f"{size:,} random facts of {source.name} are held out as {' and as many as '.join(wanted)}."
    )
    return splits | {"train": facts.iloc[np.delete(np.arange(len(facts)), drawn.ravel())]}


def _cut_latest(graph: SplitGraph) -> dict[str, pd.DataFrame]:
    """Validation facts that stand to the earlier ones as the test facts stand to all of them."""
    facts = pd.concat([graph.train, graph.valid])
    times = facts["time"]
    latest_allowed = times[times < times.max()].max()
    by_share = times.quantile(1 - _MOST_LATEST, interpolation="higher")
    last = min(max(times.max() - (graph.horizon or 0), by_share), latest_allowed)
    train, valid = facts[times <= last], facts[times > last]
    xp.current().report.note(
        f"The test facts come after all others, so the {len(valid):,} facts from "
        f"{graph.names.dates(valid['time'].nsmallest(1).to_numpy())[0]} on are held out as valid."
    )
    return {"train": train, "valid": valid}


def _renumbered(graph: SplitGraph) -> SplitGraph:
    """With the names of the training facts first again."""
    splits = {split: getattr(graph, split).copy(deep=False) for split in SPLITS}
    ordered = {}
    for kind, columns in [("entities", SIDES[::-1]), ("relations", ("relation",))]:
        used = [facts[column].unique() for facts in splits.values() for column in columns]
        order = pd.unique(np.concatenate(used))
        order = order[order >= 0]
        ordered[kind] = getattr(graph.names, kind)[order]
        codes = np.argsort(order).astype(np.int32)
        for facts in splits.values():
            for column in columns:
                facts[column] = facts[column].where(facts[column] < 0, codes[facts[column]])
    return replace(graph, names=replace(graph.names, **ordered), **splits)
