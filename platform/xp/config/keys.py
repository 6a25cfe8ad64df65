"""Dotted keys: what each one names, and how a short one finds its owner."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from xp.config import values
from xp.config.discovery import find_blender
from xp.core import InputError, docstrings, listed, unknown
from xp.core.component import clone
from xp.core.experiment import summary_of


def resolve(key: str, known: list[str], experiment: str) -> list[str]:
    """Try ever looser readings of `key`, and take the first that fits."""
    wanted = key.strip().casefold()
    for fits in (
        lambda full: full == key,
        lambda full: full.casefold() in (wanted, f"task.{wanted}", f"run.{wanted}"),
        lambda full: f".{full.casefold()}".endswith(f".{wanted}") and not is_switch(full),
        lambda full: f".{full.casefold()}".endswith(f".{wanted}"),
        lambda full: _skips_middle(wanted, full.casefold()),
    ):
        if found := [full for full in known if fits(full)]:
            if len({_in_member(full) for full in found}) > 1:
                raise InputError(f"{key} is ambiguous. Use one of: {listed(found, 10)}.")
            return found
    raise unknown("parameter", key, known, f" of {experiment}")


@dataclass
class Parameter:
    root: Any
    path: str  # in scikit-learn's spelling, with `__` between levels
    owner: Any
    current: Any

    def get(self) -> Any:
        return self.current

    def set(self, key: str, value: Any) -> None:
        new = values.converted(key, value, values.declared_type(type(self.owner), self.name))
        if isinstance(new, list) and isinstance(self.get(), tuple):
            new = tuple(new)
        with suppress(TypeError):
            if value == values.as_plain(self.get()) and type(value) is str:
                return  # text that only looks like something else, such as "none"
        self.root.set_params(**{self.path: new})

    @property
    def name(self) -> str:
        return self.path.rpartition("__")[2]

    @property
    def meaning(self) -> str:
        _, text = docstrings.parameters(*type(self.owner).__mro__).get(self.name, ("", ""))
        return " ".join(text.partition("\n\n")[0].split())


@dataclass
class Switch:
    switched_off: set[str]
    name: str
    meaning: str

    def get(self) -> bool:
        return self.name not in self.switched_off

    def set(self, key: str, value: Any) -> None:
        is_on = values.converted(key, value, bool)
        (self.switched_off.discard if is_on else self.switched_off.add)(self.name)


@dataclass
class Part:
    """The whole model or blender. A preset may replace either; a blender also goes by name."""

    recipe: Any
    name: str

    @property
    def meaning(self) -> str:
        return summary_of(type(getattr(self.recipe, self.name)))

    def get(self) -> Any:
        part = getattr(self.recipe, self.name)
        return getattr(part, "registered_name", None) or part

    def set(self, key: str, value: Any) -> None:
        if isinstance(value, str):
            if self.name == "model":
                raise InputError(f"{key} is chosen in code. Set its parameters: model.NAME=VALUE.")
            if value == self.get():
                return
            value = find_blender(value)()
        setattr(self.recipe, self.name, clone(as_estimator(value), safe=False))


Slot = Parameter | Switch | Part


def as_estimator(model: Any) -> Any:
    """A torch module as a network that xp trains; anything else as it is."""
    torch = sys.modules.get("torch")  # a module implies that torch is loaded already
    if torch and isinstance(model, torch.nn.Module):
        from xp.models.torch_module import TorchModule

        return TorchModule(model)
    return model


def parameters_of(prefix: str, root: Any) -> Iterator[tuple[str, Parameter]]:
    parameters = root.get_params() if hasattr(root, "get_params") else {}
    for path in parameters:
        owner = parameters.get(path.rpartition("__")[0], root)
        yield f"{prefix}.{path.replace('__', '.')}", Parameter(root, path, owner, parameters[path])


def _in_member(key: str) -> str:
    return re.sub(r"^(members\.[^.]+\.)+", "", key)


def is_switch(key: str) -> bool:
    return re.fullmatch(r"(features|members)\.[^.]+", _in_member(key)) is not None


def _skips_middle(short: str, full: str) -> bool:
    """`model.num_leaves` finds `model.booster.num_leaves`."""
    head, _, last = short.rpartition(".")
    starts = full.startswith(f"{head}.") or _in_member(full).startswith(f"{head}.")
    return starts and full.endswith(f".{last}")
