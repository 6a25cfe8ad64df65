"""Reads a folder as a graph in three splits, making those that it lacks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import xp
from xp_experiments.knowledge_graph.data import euler, fact_files
from xp_experiments.knowledge_graph.data.graph import SIDES, SPLITS, Names, SplitGraph, number

_MOST_HELD_OUT = 10_000  # facts in a split that xp makes: each costs two passes over all entities


def read_graph(
    folder: Path, encoding: str, held_out_share: float, day_first: bool | None = None
) -> SplitGraph:
    train = fact_files.find_split(folder, "train")
    if train is None and (path := euler.find(folder)):
        texts = euler.read(path, encoding)
        names, facts = number([texts.pop("train")], path)
        others = {split: (path, table) for split, table in texts.items()}
    else:
        path = train or _only_table(folder)
        names, facts = number(fact_files.stream_facts(path, encoding), path, day_first)
        found = {split: fact_files.find_split(folder, split) for split in SPLITS[1:]}
        filled = {k: file for k, file in found.items() if file and not fact_files.is_empty(file)}
        others = {k: (file, fact_files.read_facts(file, encoding)) for k, file in filled.items()}
    splits = {"train": facts}
    for split, (source, table) in others.items():
        names = _extended(names, table)
        splits[split] = names.encode(table, source)
        if split == "valid":
            is_open = (splits[split][list(SIDES)] < 0).any(axis=1)
            xp.refuse_first(is_open, table["relation"], source, "lacks its head or its tail")
    missing = [split for split in SPLITS if split not in splits]
    if "valid" in missing:
        splits |= _cut(facts, missing, held_out_share, path)
        return _renumbered(SplitGraph(names, **splits))
    return SplitGraph(names, facts, splits["valid"], splits.get("test", facts.iloc[:0]))


def read_test_texts(folder: Path, encoding: str) -> tuple[Path, pd.DataFrame] | None:
    """The test facts that a folder names as such."""
    if path := fact_files.find_split(folder, "test"):
        return path, fact_files.read_facts(path, encoding)
    if (path := euler.find(folder)) and "test" in (texts := euler.read(path, encoding)):
        return path, texts["test"]
    return None


def _only_table(folder: Path) -> Path:
    named = {fact_files.find_split(folder, split) for split in SPLITS}
    tables = [path for path in fact_files.tables_in(folder) if path not in named]
    if len(tables) != 1:
        held = xp.listed(sorted(path.name for path in folder.iterdir()), 8)
        raise xp.InputError(
            f"{folder} needs train.txt, a single file of facts, or Euler's graph JSON. "
            f"It holds: {held}."
        )
    return tables[0]


def _extended(names: Names, texts: pd.DataFrame) -> Names:
    ends = pd.Index(pd.concat([texts["head"], texts["tail"]]))
    entities = names.entities.append(ends[ends != "?"]).unique()
    relations = names.relations.append(pd.Index(texts["relation"])).unique()
    return replace(names, entities=entities, relations=relations)


def _cut(
    facts: pd.DataFrame, wanted: list[str], share: float, source: Path
) -> dict[str, pd.DataFrame]:
    """Random distinct facts for each wanted split. The draw is the same for every run's seed."""
    facts = facts[~pd.util.hash_pandas_object(facts, index=False).duplicated()]
    size = min(max(1, round(share * len(facts))), _MOST_HELD_OUT)
    if len(facts) <= size * len(wanted):
        raise xp.InputError(f"{source} has too few distinct facts to split: {len(facts)}.")
    drawn = np.random.default_rng(0).choice(len(facts), (len(wanted), size), replace=False)
    splits = {split: facts.iloc[np.sort(rows)] for split, rows in zip(wanted, drawn, strict=True)}
    xp.current().report.note(
        f"{size:,} random facts of {source.name} are held out as {' and as many as '.join(wanted)}."
    )
    return splits | {"train": facts.iloc[np.delete(np.arange(len(facts)), drawn.ravel())]}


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
    return SplitGraph(replace(graph.names, **ordered), **splits)
