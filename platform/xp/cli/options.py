"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from xp.core import InputError


def _experiments(incomplete: str) -> list[str]:
    from xp.config.discovery import experiment_names

    return [name for name in experiment_names() if name.startswith(incomplete)]


F = TypeVar("F", bound=Callable[..., Any])

_SET = "Set a key from `xp show`. Repeatable."
_REFERENCE = "A run's name or id (or its start), MODEL/3 or MODEL@champion."

Name = Annotated[str, Argument(help="An experiment from `xp list`.", autocompletion=_experiments)]
NameOrVersion = Annotated[
    str, Argument(help="An experiment, MODEL/3 or MODEL@champion.", autocompletion=_experiments)
]
Reference = Annotated[str, Argument(metavar="REF", help=_REFERENCE)]
References = Annotated[list[str], Argument(metavar="REF REF...", help=_REFERENCE)]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Default: submissions/RUN.csv.")]
RunName = Annotated[str | None, Option("--name", help="A name for the run.")]
Alias = Annotated[str, Option(help="The registry alias.")]

OF_RECIPE = {
    "data": Annotated[Path | None, Option(metavar="DIR|FILE", help="Default: a sample.")],
    "preset": Annotated[str | None, Option(help="A named set of parameters, such as `original`.")],
    "pairs": Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help=_SET)],
    "config": Annotated[Path | None, Option(metavar="FILE", help="YAML with the keys of --set.")],
    "folds": Annotated[str | None, Option(metavar="K", help="Folds, or a file of id,fold.")],
    "seed": Annotated[int | None, Option(help="Seeds the folds and the models. Default: 0.")],
}
OF_RUN = {
    "repeats": Annotated[int | None, Option(help="Repeat the folds with new shuffles.")],
    "seeds": Annotated[int | None, Option(help="Average each fold over this many seeds.")],
    "refit": Annotated[bool | None, Option(help="Predict with one model of all the rows.")],
    "jobs": Annotated[int | None, Option(help="Local processes. Default: xp decides.")],
    "cluster": Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler.")],
    "out": Out,
    "name": RunName,
}


def adding(*groups: dict[str, Any]) -> Callable[[F], F]:
    """Give a command shared options in place of its `**given`. Typer reads the signature."""

    def add(command: F) -> F:
        *own, _ = inspect.signature(command).parameters.values()
        keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY, default=None)
        shared = [keyword(name, annotation=kind) for each in groups for name, kind in each.items()]
        vars(command)["__signature__"] = inspect.Signature([*own, *shared])
        return command

    return add


def for_api(given: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments as its function takes them: `--set` pairs and fold options as keys."""
    settings: dict[str, Any] = {}
    for pair in given.pop("pairs") or []:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise InputError(f"--set takes KEY=VALUE, not {pair!r}.")
        settings.pop(key, None)
        settings[key] = value
    for key in ("repeats", "seeds", "refit"):
        if (value := given.pop(key, None)) is not None:
            settings[f"run.{key}"] = value
    return {key: each for key, each in given.items() if each is not None} | {"settings": settings}
