"""`xp show`."""

from dataclasses import dataclass
from typing import Any

from xp.config.discovery import find_experiment
from xp.config.recipe import Recipe, presets_of
from xp.core.experiment import Experiment


@dataclass(frozen=True)
class ShownExperiment:
    name: str
    summary: str
    parameters: list[dict[str, Any]]  # each with its `key`, `default` and `meaning`
    presets: dict[str, dict[str, Any]]  # the keys that each one changes
    space: dict[str, Any]


def show(experiment: str | type[Experiment]) -> ShownExperiment:
    """Describe an experiment: each key with its default and meaning, its presets and its space.

    Parameters
    ----------
    experiment : str or Experiment subclass
        A registered name, or the class.

    Examples
    --------
    >>> xp.show("tabular-lightgbm").space["model.num_leaves"]
    IntRange(low=3, high=160, log=True)
    """
    declared = find_experiment(experiment) if isinstance(experiment, str) else experiment
    recipe = Recipe.of(declared)
    keys = [{"key": k, "default": v.get(), "meaning": v.meaning} for k, v in recipe.slots()]
    defaults = {(key, repr(value)) for key, value in recipe.plain_parameters().items()}
    presets = {name: Recipe.of(declared, name).plain_parameters() for name in presets_of(declared)}
    for name, values in presets.items():
        presets[name] = {k: v for k, v in values.items() if (k, repr(v)) not in defaults}
    return ShownExperiment(recipe.name, recipe.summary, keys, presets, recipe.space)
