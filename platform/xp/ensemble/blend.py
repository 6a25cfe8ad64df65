"""Blends outcomes into a new one, scored on rows that its weights were not fitted to."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, InputError, PredictFunction, positions
from xp.ensemble.blender import Blender, Objective
from xp.ensemble.nesting import Blend, Features, FittedNode, Fitter, unfolded
from xp.ensemble.readings import reading_alike
from xp.ensemble.stacking import Stacked
from xp.results.alignment import aligned, have_same_test_rows
from xp.results.outcome import Outcome, TestPredictions
from xp.results.predictor import Blended, Predictor
from xp.tasks.summaries import Member, Summarises, for_any_width, mix


def blend_outcomes(
    members: list[Outcome], blender: Blender, features: Features | None = None
) -> Outcome:
    """The first member gives the task, the metric and the order of rows."""
    members = aligned(members)
    first, blend = members[0], Blend(members, blender, features)
    _check(members, blender, features)
    tree, runs = unfolded(blend)
    target, truth, metric = first.task.target_, first.truth, first.task.metric_
    sources = [Member(each.out_of_fold, partial(_held_out_scores, each)) for each in runs]
    if isinstance(target, Summarises):
        inputs, truth, metric = target.blend_inputs(sources, truth, metric)
    else:
        inputs = np.stack([each.out_of_fold for each in runs])
    fitter, every = Fitter(first, inputs, Objective(truth, metric, target)), np.arange(len(truth))
    parts, order = [], []
    for others, rows in fitter.folds(tree, every):
        unseen = [replace(source, kept=source.kept[rows]) for source in sources]
        ids = first.truth.ids[rows]
        parts.append(mix(target, unseen, partial(fitter.fit(tree, others), ids=ids), ids))
        order.append(rows)
    out_of_fold = np.concatenate(parts)[np.argsort(np.concatenate(order))]
    outcome = Outcome("blend", first.task, first.fingerprint, first.truth, first.folds, out_of_fold)
    outcome.scheme, outcome.forward, outcome.digests = first.scheme, first.forward, first.digests
    outcome.blend = lambda: blend
    drifts = (each.likeness for each in members if each.likeness)
    outcome.likeness = max(drifts, key=lambda each: each.auc, default=None)
    final = fitter.fit(tree, every)
    outcome.test = _blended_test(members, final)
    if all(each.load_predictor for each in _used(members, final.blender) if each):
        outcome.load_predictor = partial(_predictor, outcome, members, final)
    outcome.extra = _beside_members(members, final.blender)
    return outcome


def _check(members: list[Outcome], blender: Blender, features: Features | None) -> None:
    first = members[0]
    if features is None and getattr(blender, "passthrough", False):
        advice = "Name these runs' experiments as the `members` of another, with this blender."
        raise InputError(f"`passthrough` needs the data, which stored runs lack. {advice}")
    for other in members[1:]:
        both = f"{first.name} and {other.name}"
        pairs = blender.needs_same_folds and len(np.unique(np.c_[first.folds, other.folds], axis=0))
        if pairs > min(len(np.unique(first.folds)), len(np.unique(other.folds))):
            raise InputError(
                f"{both} ran on different folds, which would leak labels into a stacked model. "
                "Run them with the same --folds and --seed, or blend by weights."
            )
        if not have_same_test_rows(first, other):
            raise InputError(f"{both} predicted different test rows.")


def _blended_test(members: list[Outcome], final: FittedNode) -> TestPredictions | None:
    if (first := members[0].test) is None:
        return None
    ids, sources = first.layout.index, []
    for member in members:
        assert member.test is not None
        rows = positions(ids, member.test.layout.index, f"{member.name} lacks these test ids")
        sources.append(Member(member.test.values[rows], partial(_scores, member)))
    table = final.features.test_rows if final.features else None
    rule = partial(final.combine, rows=None if table is None else table.loc[ids])
    values = mix(members[0].task.target_, sources, rule, ids)
    return replace(first, values=values)


def _held_out_scores(member: Outcome, rows: pd.DataFrame) -> Array:
    return member.predictor.predict_held_out(rows)


def _scores(member: Outcome, rows: pd.DataFrame) -> Array:
    return member.predictor.predict_new(rows)


def _used(members: list[Outcome], blender: Blender) -> list[Outcome | None]:
    weights = getattr(blender, "weights_", np.ones(len(members)))
    return [member if weight else None for member, weight in zip(members, weights, strict=True)]


def _predictor(outcome: Outcome, members: list[Outcome], final: FittedNode) -> Predictor:
    used = [each.predictor if each else None for each in _used(members, final.blender)]
    is_one_reading = all(each.fingerprint == outcome.fingerprint for each in members)
    if not is_one_reading:
        used = reading_alike(outcome.task, used)
    present = [each for each in used if each]

    def blended(parts: list[Any]) -> PredictFunction:
        if final.describe:
            return Stacked(parts, final.blender, final.describe)
        return Blended(parts, for_any_width(final.target, final.blender.combine))

    imports = [each.imports for each in [*present, final.features] if each]
    return replace(
        present[0],
        task=outcome.task if is_one_reading else present[0].task,
        predict_held_out=blended([each and each.predict_held_out for each in used]),
        predict_new=blended([each and each.predict_new for each in used]),
        decision=outcome.decision,
        imports=frozenset().union(*imports),
    )


def _beside_members(members: list[Outcome], blender: Blender) -> dict[str, Any]:
    task = members[0].task
    weights = getattr(blender, "weights_", [None] * len(members))
    listing = [
        {"name": member.name, "score": replace(member, task=task).score, "weight": weight}
        for member, weight in zip(members, weights, strict=True)
    ]
    best = max(listing, key=lambda member: task.metric_.sign * member["score"])
    return {"members": listing, "best_member": {"name": best["name"], "score": best["score"]}}
