"""Tries a blend's members on the first fold, so that the other folds go to those that help."""

import time
from dataclasses import dataclass, replace

import numpy as np

from xp.config.recipe import Recipe
from xp.core import Array, progress
from xp.ensemble.blender import Auditions, Objective
from xp.runner import budget
from xp.runner.head_start import HeadStart
from xp.runner.validation import Validation
from xp.runner.workbench import Workbench

_FEWEST_ROWS = 500  # in the fold; with fewer, chance decides, and members cost little
_ROWS_OF_CHANCE = 2_000  # on so many rows, a member must gain twice as much


@dataclass(frozen=True)
class Audition:
    member: Recipe
    predictions: Array
    seconds: float  # that its other folds will take


def chosen_members(recipe: Recipe, bench: Workbench, end: float, ahead: HeadStart) -> list[Recipe]:
    """The members to run in full."""
    members, blender, split = budget.suited_members(recipe, bench), recipe.blender, bench.splits[0]
    rows = split.held_out(split.numbers[0])
    # Under folds by time, the first fold has too short a past to speak for the others.
    can_judge = len(rows) >= _FEWEST_ROWS and len(split.numbers) > 1 and not split.forward
    has_choice = len(members) > 1 and not any(each.members for each in members)
    if not (isinstance(blender, Auditions) and blender.least_gain and can_judge and has_choice):
        return members
    ahead.fit(members, bench, lambda validation: list(validation.jobs.values())[:1])
    now = time.monotonic()
    turns = budget.in_turn(members, bench, now + (end - now) * 2 / (len(split.numbers) + 1))
    auditions = [_audition(member, bench, deadline, ahead) for member, deadline in turns]
    objective = Objective(bench.data.truth.take(rows), bench.task.metric_, bench.task.target_)
    with bench.context():
        kept = _helpful(auditions, blender, objective, bench, end)
    return [each.member for each in kept]


def _audition(member: Recipe, bench: Workbench, deadline: float, ahead: HeadStart) -> Audition:
    validation = Validation(member, bench)
    first, *others = validation.jobs.values()
    job = replace(first, seconds=budget.seconds_per_job(1, bench, deadline))
    (fold,) = validation.run([job])
    ahead.add(member, validation.report.computed, (fit := fold.step.value).seconds)
    assert fit.predictions is not None
    progress.say(f"{member.name} on the first fold: {bench.task.metric_.name} {fold.score:.6g}")
    seconds = fit.seconds * len(others) / bench.workers.count
    return Audition(member, fit.predictions, seconds)


def _helpful(
    auditions: list[Audition],
    blender: Auditions,
    objective: Objective,
    bench: Workbench,
    end: float,
) -> list[Audition]:
    """Drop the member that is missed least, until each is needed and all fit in the time."""

    def loss(chosen: list[Audition]) -> float:
        return blender.best_loss(np.stack([each.predictions for each in chosen]), objective)

    kept = list(auditions)
    least = blender.least_gain * (1 + _ROWS_OF_CHANCE / len(objective.truth))
    while len(kept) > 1:
        without = [loss(kept[:place] + kept[place + 1 :]) for place in range(len(kept))]
        place, whole = int(np.argmin(without)), loss(kept)
        is_needed = without[place] - whole > least * abs(whole)
        if is_needed and sum(each.seconds for each in kept) < budget.seconds_to_fit(end):
            break
        cause = "the time budget is too short" if is_needed else "it did not help on the first fold"
        bench.report.note(f"Left out {kept.pop(place).member.name}: {cause}.")
    return kept
