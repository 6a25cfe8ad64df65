"""Blends outcomes into a new one, scored on rows that its weights were not fitted to."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from xp.core import Array, InputError, XpError, positions
from xp.ensemble.blender import Blender, Objective
from xp.results.alignment import aligned
from xp.results.outcome import Outcome, TestPredictions
from xp.results.predictor import Blended, Predictor
from xp.tasks.summaries import Member, Summarises, mix


def blend_outcomes(members: list[Outcome], blender: Blender) -> Outcome:
    """The first member gives the task, the metric and the order of rows."""
    members = aligned(members)
    first = members[0]
    _check(members, blender)
    target = first.task.target_
    sources = [Member(each.out_of_fold, partial(_held_out_scores, each)) for each in members]
    truth, metric = first.truth, first.task.metric_
    inputs = np.stack([member.out_of_fold for member in members])
    if isinstance(target, Summarises):
        inputs, truth, metric = target.blend_inputs(sources, truth, metric)
    objective = Objective(truth, metric, target)
    parts, order = [], []
    for others, rows in first.cross_fitting():
        fitted = clone(blender).fit(inputs.take(others, axis=1), objective.on(others))
        unseen = [replace(source, kept=source.kept[rows]) for source in sources]
        parts.append(mix(target, unseen, partial(_combined, fitted), first.truth.ids[rows]))
        order.append(rows)
    out_of_fold = np.concatenate(parts)[np.argsort(np.concatenate(order))]
    outcome = Outcome("blend", first.task, first.fingerprint, first.truth, first.folds, out_of_fold)
    final = clone(blender).fit(inputs, objective)
    outcome.test = _blended_test(members, final)
    if all(each.load_predictor for each in _used(members, final) if each):
        outcome.load_predictor = partial(_predictor, outcome, members, final)
    outcome.extra = _beside_members(members, final)
    return outcome


def _check(members: list[Outcome], blender: Blender) -> None:
    first = members[0]
    for other in members[1:]:
        both = f"{first.name} and {other.name}"
        pairs = blender.needs_same_folds and len(np.unique(np.c_[first.folds, other.folds], axis=0))
        if pairs > min(len(np.unique(first.folds)), len(np.unique(other.folds))):
            raise InputError(
                f"{both} ran on different folds, which would leak labels into a stacked model. "
                "Run them with the same --folds and --seed, or blend by weights."
            )
        if (first.test and first.test.fingerprint) != (other.test and other.test.fingerprint):
            raise InputError(f"{both} predicted different test rows.")


def _combined(blender: Blender, members: Array) -> Array:
    combined = blender.combine(members)
    if combined.shape != members.shape[1:] or not np.isfinite(combined).all():
        raise XpError(f"{blender} must give finite numbers of shape {members.shape[1:]}.")
    return combined


def _blended_test(members: list[Outcome], blender: Blender) -> TestPredictions | None:
    if (first := members[0].test) is None:
        return None
    ids, sources = first.layout.index, []
    for member in members:
        assert member.test is not None
        rows = positions(ids, member.test.layout.index, f"{member.name} lacks these test ids")
        sources.append(Member(member.test.values[rows], partial(_scores, member)))
    values = mix(members[0].task.target_, sources, partial(_combined, blender), ids)
    return replace(first, values=values)


def _held_out_scores(member: Outcome, rows: pd.DataFrame) -> Array:
    return member.predictor.predict_held_out(rows)


def _scores(member: Outcome, rows: pd.DataFrame) -> Array:
    return member.predictor.predict_new(rows)


def _used(members: list[Outcome], blender: Blender) -> list[Outcome | None]:
    weights = getattr(blender, "weights_", np.ones(len(members)))
    return [member if weight else None for member, weight in zip(members, weights, strict=True)]


def _predictor(outcome: Outcome, members: list[Outcome], blender: Blender) -> Predictor:
    used = [each.predictor if each else None for each in _used(members, blender)]
    present = [each for each in used if each]
    return Predictor(
        task=outcome.task,
        predict_held_out=Blended(
            [each.predict_held_out if each else None for each in used], blender.combine
        ),
        predict_new=Blended([each.predict_new if each else None for each in used], blender.combine),
        decision=outcome.decision,
        example=present[0].example,
        imports=frozenset(name for each in present for name in each.imports),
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
