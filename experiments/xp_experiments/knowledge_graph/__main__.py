"""Converts a folder of facts to Euler's graph JSON."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import xp
from xp_experiments.knowledge_graph.data import euler
from xp_experiments.knowledge_graph.data.reading import read_graph
from xp_experiments.knowledge_graph.task import KnowledgeGraph


def to_euler(
    data: Path,
    out: Path,
    encoding: str = KnowledgeGraph.encoding,
    settings: Annotated[
        list[str] | None, typer.Option("--set", help="columns= or encoding=")
    ] = None,
) -> None:
    """Write the graph in the folder DATA into the new folder OUT, as Euler's JSON."""
    given: dict[str, Any] = dict(setting.partition("=")[::2] for setting in settings or ())
    try:
        if others := given.keys() - {"columns", "encoding"}:
            raise xp.InputError(f"--set takes columns and encoding, not {xp.listed(others)}.")
        if not data.is_dir():
            raise xp.InputError(f"There is no folder {data}.")
        if out.exists() and (out.is_file() or any(out.iterdir())):
            raise xp.InputError(f"{out} exists already. Name a new or empty folder.")
        columns = given["columns"].split(",") if "columns" in given else None
        encoding, share = given.get("encoding", encoding), KnowledgeGraph.held_out_share
        print(euler.write(read_graph(data, encoding, share, columns=columns), out))
    except xp.XpError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(error.exit_status) from error


if __name__ == "__main__":
    typer.run(to_euler)
