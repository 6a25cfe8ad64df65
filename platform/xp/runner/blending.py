"""Blends the members of a recipe, once they have run."""

from dataclasses import replace

from xp.config.keys import as_estimator
from xp.config.recipe import Recipe
from xp.core import Report
from xp.core.component import clone
from xp.ensemble.blend import blend_outcomes
from xp.ensemble.stacking import Stacking
from xp.results.outcome import Outcome
from xp.runner.questions import Remark
from xp.runner.stack_features import stack_features
from xp.runner.workbench import Workbench


def blend_members(recipe: Recipe, bench: Workbench, members: list[Outcome]) -> Outcome:
    report, features = Report(), stack_features(recipe, bench)
    blender = clone(recipe.blender)
    if isinstance(blender, Stacking):
        blender.set_params(estimator=as_estimator(blender.estimator))
    with bench.context(report=report):
        outcome = blend_outcomes(members, blender, features)
    for member in members:
        notes = [note for note in member.report.notes if not isinstance(note, Remark)]
        outcome.report.absorb(replace(member.report.without_results(), notes=notes))
    if features:
        outcome.report.absorb(features.validation.report)
    outcome.report.absorb(report.without_results())
    return outcome
