"""Divides the time of a run between the members of a blend, and a member's between its folds."""

import math
import time
from collections.abc import Iterator

from xp.config.recipe import Recipe
from xp.models.model import as_model
from xp.runner.workbench import Workbench

_FOR_FITTING = 0.8  # the rest goes to predicting and storing
_SHORTEST_TURN = 3.0  # seconds, in which a further member could do little but start


def suited_members(recipe: Recipe, bench: Workbench) -> list[Recipe]:
    members, rows = recipe.active_members, len(bench.y)
    with bench.context():
        suited = [each for each in members if as_model(each.model).suits(rows)] or members
    if names := sorted({each.name for each in members} - {each.name for each in suited}):
        bench.report.note(f"Left out {', '.join(names)}: for data of another size or kind.")
    return suited


def in_turn(members: list[Recipe], bench: Workbench, end: float) -> Iterator[tuple[Recipe, float]]:
    """Each member with its deadline: half of the time that is left, or for the last one, all."""
    for number, member in enumerate(members):
        now = time.monotonic()
        if number and end - now < _SHORTEST_TURN:
            bench.report.note(f"Left out {member.name}: the time budget was spent.")
        else:
            is_last = number == len(members) - 1 or end - now < 2 * _SHORTEST_TURN
            yield member, end if is_last else now + (end - now) / 2


def seconds_to_fit(deadline: float) -> float:
    return (deadline - time.monotonic()) * _FOR_FITTING


def seconds_per_job(jobs: int, bench: Workbench, deadline: float) -> float:
    return seconds_to_fit(deadline) / math.ceil(jobs / bench.workers.count)
