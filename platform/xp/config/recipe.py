"""An experiment with its parameters resolved, and the dotted keys that name them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, runtime_checkable

from pydantic import Field, InstanceOf

from xp.config import keys, values
from xp.config.discovery import find_blender, find_experiment, load_metric
from xp.core import Component, Count, InputError, unknown
from xp.core.component import clone
from xp.core.experiment import Experiment, name_of, summary_of
from xp.evaluation.metrics import find_metric
from xp.features.chain import chained
from xp.tasks.task import Task


@runtime_checkable
class Splitter(Protocol):
    """A cross-validator of scikit-learn's."""

    def split(self, X: Any, y: Any, groups: Any) -> Iterator[Any]: ...

    def get_n_splits(self) -> int: ...


class RunOptions(Component):
    """How an experiment is validated.

    Parameters
    ----------
    folds : int, path or splitter
        How many folds, a file of ids and fold numbers, or a scikit-learn splitter.
    split : {'auto', 'random', 'stratified', 'plain'}
        `auto` mirrors the test rows: by time, by group, or with twins together. The others deal
        rows at random: `random` stratifies classes, `stratified` also balances values by decile,
        and `plain` does neither.
    seed : int
        Seeds the folds and the models.
    repeats : int
        How many shuffles of the folds. A row's predictions are averaged.
    seeds : int
        How many seeds each fold is fitted with. Their predictions are averaged.
    refit : bool, optional
        Predict the test rows with one model of all the rows. By default only where folds withhold
        rows, as by time.
    budget : float, optional
        Seconds for the whole run, divided between members and folds.
    horizon : float or str, optional
        Under folds by time, how long a span each fold scores: days for dates, or a length such as
        `12h`, and otherwise in the column's unit. By default the test rows' own. `equal` cuts
        all of time into spans of like size, as without later test rows.
    gap : float or str, optional
        How much time is left out between a fold's training rows and those that it scores. By
        default as much as before the test rows.
    allow : list of {'columns', 'duplicates', 'leak', 'classes'}, optional
        The checks whose failure does not stop the run.
    """

    folds: int | Path | InstanceOf[Splitter] = 5
    split: Literal["auto", "random", "stratified", "plain"] = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**30)] = 0
    repeats: Count = 1
    seeds: Count = 1
    refit: bool | None = None
    budget: Annotated[float, Field(gt=0)] | None = None
    horizon: float | str | None = None
    gap: float | str | None = None
    allow: list[Literal["columns", "duplicates", "leak", "classes"]] | None = None


@dataclass
class Recipe:
    name: str
    task: Any
    run: RunOptions = field(default_factory=RunOptions)
    features: dict[str, Any] = field(default_factory=dict)
    switched_off: set[str] = field(default_factory=set)
    model: Any = None
    members: dict[str, "Recipe"] = field(default_factory=dict)
    blender: Any = None
    space: dict[str, Any] = field(default_factory=dict)
    starts: tuple[Mapping[str, Any], ...] = ()
    preset: str | None = None
    summary: str = ""
    modules: frozenset[str] = frozenset()  # where the experiment's code starts
    declared: dict[str, Any] = field(default_factory=dict)  # the plain parameters before settings

    @classmethod
    def of(cls, experiment: str | type[Experiment], preset: str | None = None) -> "Recipe":
        declared = find_experiment(experiment) if isinstance(experiment, str) else experiment
        if preset is not None and preset not in presets_of(declared):
            raise unknown("preset", preset, presets_of(declared), f" of {name_of(declared)}")
        return _declared(declared, preset)

    @property
    def active_features(self) -> dict[str, Any]:
        return chained({n: each for n, each in self.features.items() if n not in self.switched_off})

    @property
    def active_members(self) -> list["Recipe"]:
        """The members that are on, with this recipe's task and folds."""
        active = (each for name, each in self.members.items() if name not in self.switched_off)
        return [replace(member, task=self.task, run=self.run) for member in active]

    def parameters(self) -> dict[str, Any]:
        return {key: slot.get() for key, slot in self.slots()}

    def plain_parameters(self) -> dict[str, Any]:
        """Those that a config file can hold. The rest come from the code and the preset."""
        plain = {}
        for key, value in self.parameters().items():
            with suppress(TypeError):
                plain[key] = values.as_plain(value)
        return plain

    def resolve(self, key: str) -> list[str]:
        """The full keys that a key stands for: its one owner, or that owner in every member."""
        return self._resolved(key, [full for full, _ in self.slots()])

    def _resolved(self, key: str, known: list[str]) -> list[str]:
        """A member that is switched off makes no key ambiguous."""
        off = tuple(f"members.{name}." for name in self.members if name in self.switched_off)
        with suppress(InputError):
            return keys.resolve(
                key, [full for full in known if not full.startswith(off)], self.name
            )
        return keys.resolve(key, known, self.name)

    def with_settings(self, settings: Mapping[str, Any]) -> "Recipe":
        changed = self._copy()
        slots: dict[str, keys.Slot] = {}
        for key, value in changed._flattened(settings):
            slots = slots or dict(changed.slots())
            for full in changed._resolved(key, list(slots)):
                before = slots[full].get()
                slots[full].set(full, value)
                is_estimator = any(hasattr(e, "get_params") for e in (before, slots[full].get()))
                if is_estimator or isinstance(slots[full], keys.Part):
                    slots = dict(changed.slots())  # another estimator has other keys
        return changed

    def check(self) -> None:
        """Refuse what cannot work, before any data is read."""
        metric = getattr(self.task, "metric", None)
        if self.task.own_metrics:
            self.task.choose_metric()
        elif isinstance(metric, str):
            load_metric(metric)
            find_metric(metric)
        if self.members and not self.active_members:
            raise InputError(f"Every member of {self.name} is switched off.")
        if self.features and not self.active_features and not self.members:
            raise InputError(f"Every feature set of {self.name} is switched off.")
        if self.members and self.active_features:
            self._check_stack()
        for estimator in [self.model, *self.active_features.values()]:
            if hasattr(estimator, "_parameter_constraints"):
                try:
                    estimator._validate_params()
                except ValueError as error:
                    raise InputError(str(error)) from error
        for member in self.active_members:
            member.check()

    def _check_stack(self) -> None:
        if not hasattr(self.blender, "passthrough"):
            raise InputError(
                f"{self.name} has features beside its members, and only a stack can use them. "
                "Give it `blender = xp.Stacking()`, or move them into a member."
            )
        if adding := [n for n, each in self.active_features.items() if hasattr(each, "extra_rows")]:
            raise InputError(
                f"A stack cannot add rows, as {adding[0]} does. Move it into a member."
            )

    def _flattened(
        self, settings: Mapping[str, Any], prefix: str = ""
    ) -> Iterator[tuple[str, Any]]:
        for name, value in settings.items():
            key = f"{prefix}{name}"
            if isinstance(value, Mapping) and not self._takes_mapping(key):
                yield from self._flattened(value, f"{key}.")
            else:
                yield key, value

    def _takes_mapping(self, key: str) -> bool:
        with suppress(InputError):
            full = self.resolve(key)[0]
            has_parts = any(other.startswith(f"{full}.") for other, _ in self.slots())
            return not (has_parts or keys.is_switch(full))
        return False

    def _copy(self) -> "Recipe":
        return replace(
            self,
            task=clone(self.task),
            run=clone(self.run),
            features={name: clone(each, safe=False) for name, each in self.features.items()},
            switched_off=set(self.switched_off),
            model=clone(self.model, safe=False),
            members={name: member._copy() for name, member in self.members.items()},
            blender=clone(self.blender, safe=False),
        )

    def slots(self, *, is_member: bool = False) -> Iterator[tuple[str, keys.Slot]]:
        if not is_member:
            yield from keys.parameters_of("task", self.task)
            yield from keys.parameters_of("run", self.run)
        for name, feature_set in self.features.items():
            summary = summary_of(type(feature_set))
            yield f"features.{name}", keys.Switch(self.switched_off, name, summary)
            yield from keys.parameters_of(f"features.{name}", feature_set)
        for name, member in self.members.items():
            yield f"members.{name}", keys.Switch(self.switched_off, name, member.summary)
            yield from ((f"members.{name}.{key}", s) for key, s in member.slots(is_member=True))
        part = "blender" if self.members else "model"
        yield part, keys.Part(self, part)
        yield from keys.parameters_of(part, getattr(self, part))


def presets_of(experiment: type[Experiment]) -> list[str]:
    of_members = (name for member in _member_classes(experiment) for name in presets_of(member))
    return sorted({*experiment.presets, *of_members})


def _member_classes(experiment: type[Experiment]) -> list[type[Experiment]]:
    return [find_experiment(each) if isinstance(each, str) else each for each in experiment.members]


def _declared(experiment: type[Experiment], preset: str | None) -> Recipe:
    name = name_of(experiment)
    members = {name_of(each): _declared(each, preset) for each in _member_classes(experiment)}
    first = next(iter(members.values()), None)
    task = experiment.task or (first and first.task)
    if task is None or (experiment.model is None) == (first is None):
        raise InputError(f"{name} needs a task and either a model or members.")
    if not isinstance(task, Task) or isinstance(experiment.model, type):
        raise InputError(f"{name} needs instances as its task and model, such as xp.Table().")
    blender = experiment.blender or ("stacking" if experiment.features else "optimised")
    parts = [task, experiment.model, blender, *_named(experiment.features).values()]
    modules = {cls.__module__ for cls in [*experiment.__mro__, *map(type, parts)]}
    recipe = Recipe(
        name=name,
        task=task,
        run=first.run if first else RunOptions(),
        features=_named(experiment.features),
        model=keys.as_estimator(experiment.model),
        members=members,
        blender=first and (find_blender(blender)() if isinstance(blender, str) else blender),
        space=dict(experiment.space),
        starts=tuple(experiment.starts),
        preset=preset,
        summary=summary_of(experiment),
        modules=frozenset(modules.union(*(member.modules for member in members.values()))),
    )
    chosen = experiment.presets.get(preset, {}) if preset else {}
    recipe = recipe.with_settings(experiment.settings).with_settings(chosen)
    space = recipe.space or {
        key if key.startswith(("task.", "run.")) else f"members.{member.name}.{key}": choices
        for member in recipe.active_members
        for short, choices in member.space.items()
        for key in member.resolve(short)
    }
    return replace(recipe, space=space, declared=recipe.plain_parameters())


def _named(features: Any) -> dict[str, Any]:
    """A list's feature sets are named after their classes: `target_encoding`, `..._2`."""
    if isinstance(features, Mapping):
        return dict(features)
    named: dict[str, Any] = {}
    for feature_set in features:
        if isinstance(feature_set, type) or not hasattr(feature_set, "fit"):
            raise InputError(f"A feature set is a transformer's instance, unlike {feature_set}.")
        base = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(feature_set).__name__).lower()
        names = (base if count == 1 else f"{base}_{count}" for count in range(1, len(named) + 2))
        named[next(name for name in names if name not in named)] = feature_set
    return named
