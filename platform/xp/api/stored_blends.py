"""Loads a stored run as a blend's member. If it is a blend itself, it can be fitted again."""

from functools import partial
from typing import Any

from xp.api.references import load_outcome
from xp.config.discovery import find_blender
from xp.config.values import parsed
from xp.core import InputError
from xp.ensemble.nesting import Blend
from xp.results.outcome import Outcome
from xp.tracking.store import Store, StoredRun


def load_member(store: Store, run: StoredRun) -> Outcome:
    outcome = load_outcome(store, run)
    if run.members:
        outcome.blend = partial(_blend_of, store, run, outcome)
    return outcome


def _blend_of(store: Store, run: StoredRun, outcome: Outcome) -> Blend:
    members = [load_member(store, store.get(each)) for each in run.members]
    if outcome.load_predictor is None:
        blender = find_blender(run.parameters["blender"])()
        given = {name: run.parameters.get(f"blender.{name}") for name in blender.get_params()}
        given = {name: text for name, text in given.items() if text is not None}
        if given.get("estimator", "None") != "None":
            raise InputError("it rests on imported predictions, so its model was not stored.")
        return Blend(members, blender.set_params(**parsed(given)))
    if (rule := getattr(outcome.predictor.predict_new, "rule", None)) is None:
        raise InputError("its features need the data, so make it a member of an experiment.")
    method: Any = getattr(rule, "rule", rule)
    return Blend(members, method.__self__)
