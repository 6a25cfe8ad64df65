"""The graph JSON of Alibaba's Euler, which knows entities and relations only by number."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

import xp
from xp_experiments.knowledge_graph.data.fact_files import is_json
from xp_experiments.knowledge_graph.data.graph import SIDES, SPLITS, SplitGraph

_NAME_FILES = {"entities": "entity2id.txt", "relations": "relation2id.txt"}


def find(folder: Path) -> Path | None:
    found = [path for path in sorted(folder.glob("[!.]*")) if is_json(path)]
    if len(found) > 1:
        return xp.require_file(folder, "graph.json")
    return found[0] if found else None


def read(path: Path, encoding: str) -> dict[str, pd.DataFrame]:
    """The facts of each split that has any, as text, numbered from 1."""
    try:
        with xp.open_text(path, encoding) as file:
            edges = json.load(file)["edges"]
    except (ValueError, LookupError, TypeError, OSError, EOFError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise xp.InputError(f"{path} is not a JSON object with `edges` ({cause}).") from error
    rows = [_fact(edge, f"{path}, edge {n}") for n, edge in enumerate(edges or [], start=1)]
    facts = pd.DataFrame(rows, columns=["head", "relation", "tail", "split"], dtype=str)
    for kind, columns in [("entities", SIDES), ("relations", ("relation",))]:
        if file_of_names := xp.find_file(path.parent, _NAME_FILES[kind]):
            names = _read_names(file_of_names, encoding)
            for column in columns:
                lacking = facts[column][~facts[column].isin(names.index)].unique()
                if len(lacking):
                    raise xp.InputError(f"{file_of_names} lacks the ids {xp.listed(lacking)}.")
                facts[column] = facts[column].map(names)
    splits = {split: facts[facts["split"] == split].drop(columns="split") for split in SPLITS}
    if splits["train"].empty:
        raise xp.InputError(f"{path} has no edge of the type `train`.")
    return {k: each.set_axis(range(1, len(each) + 1)) for k, each in splits.items() if len(each)}


def write(graph: SplitGraph, folder: Path) -> Path:
    """Write `graph.json`, and beside it the names that its numbers stand for."""
    if graph.names.calendar:
        raise xp.InputError("Euler's graph JSON has no place for dates.")
    if (graph.test[list(SIDES)] < 0).any(axis=None):
        raise xp.InputError("Euler's graph JSON has no place for a test line with a question mark.")
    for kind, name in _NAME_FILES.items():
        lines = (f"{text}\t{code}\n" for code, text in enumerate(getattr(graph.names, kind)))
        with xp.atomic(folder / name) as temporary:
            temporary.write_text("".join(lines), encoding="utf-8")
    with xp.atomic(folder / "graph.json") as temporary, temporary.open("w") as file:
        _write_list(file, '{"nodes": [', _nodes(graph))
        _write_list(file, '], "edges": [', _edges(graph))
        file.write("]}\n")
    return folder / "graph.json"


def _fact(edge: Any, place: str) -> tuple[str, ...]:
    try:
        ((relation,),) = (each["value"] for each in edge["features"] if each["name"] == "id")
        ids, split = [edge["src"], relation, edge["dst"]], edge["type"]
        is_sound = split in SPLITS and all(int(each) == each for each in ids)
    except (LookupError, TypeError, ValueError, OverflowError):
        is_sound = False
    if not is_sound:
        raise xp.InputError(
            f"{place} needs whole numbers as `src`, `dst` and the value of the feature `id`, and "
            f"train, valid or test as `type`: {json.dumps(edge)[:200]}"
        )
    return *(str(int(each)) for each in ids), split


def _read_names(path: Path, encoding: str) -> pd.Series:
    table = xp.read_table(
        path, names=["name", "id"], separator="\t", quoted=False, encoding=encoding
    )
    return table["name"].set_axis(xp.to_ids(table["id"].str.strip(), path))


def _nodes(graph: SplitGraph) -> Iterator[dict[str, Any]]:
    start = 0
    for split in SPLITS:
        stop = int(np.max(getattr(graph, split)[list(SIDES)].to_numpy(), initial=start - 1)) + 1
        yield from (
            {"id": n, "type": split, "weight": 1, "features": []} for n in range(start, stop)
        )
        start = stop


def _edges(graph: SplitGraph) -> Iterator[dict[str, Any]]:
    for split in SPLITS:
        for head, relation, tail in getattr(graph, split).itertuples(index=False):
            feature = {"name": "id", "type": "dense", "value": [relation]}
            yield {"src": head, "dst": tail, "type": split, "weight": 1, "features": [feature]}


def _write_list(file: IO[str], opening: str, items: Iterable[dict[str, Any]]) -> None:
    file.write(opening)
    file.writelines(f"{',' if n else ''}\n{json.dumps(item)}" for n, item in enumerate(items))
