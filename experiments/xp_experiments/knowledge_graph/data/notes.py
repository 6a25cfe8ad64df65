"""What a run says about the graph that it read."""

import pandas as pd

import xp
from xp_experiments.knowledge_graph.data.graph import SPLITS, TIMES, SplitGraph


def report(graph: SplitGraph) -> None:
    _report_sizes(graph)
    if graph.horizon:
        xp.current().report.note("The test facts come after training's, so this is forecasting.")


def _report_sizes(graph: SplitGraph) -> None:
    splits = [getattr(graph, split) for split in SPLITS]
    counts = {"entities": len(graph.names.entities), "relations": len(graph.names.relations)}
    times = [facts[name].drop_duplicates() for facts in splits for name in TIMES if name in facts]
    if times:
        counts["times"] = pd.concat(times).nunique()
    sizes = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
    train, valid, test = map(len, splits)
    xp.current().report.note(
        f"Read {sizes}{'' if times else ' and no times'}: "
        f"{train:,} training, {valid:,} validation and {test:,} test facts."
    )
