"""The base of the networks that complete graphs."""

from dataclasses import KW_ONLY
from typing import Literal

import xp
from xp_experiments.knowledge_graph.data import graph


class GraphNetwork(xp.Network):
    """A network whose rows are queries, and whose outputs are a score for each entity.

    Parameters
    ----------
    graphs : {'any', 'dated', 'undated'}
        The graphs on which a blend has it as a member.
    """

    _: KW_ONLY
    graphs: Literal["any", "dated", "undated"] = "any"

    def suits(self, rows: int) -> bool:
        return self.graphs in ("any", "dated" if graph.outline().is_dated else "undated")
