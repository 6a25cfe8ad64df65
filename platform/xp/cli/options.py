"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from xp.errors import InputError


def _experiments(incomplete: str) -> list[str]:
    from xp.experiments.discovery import experiment_names

    return [name for name in experiment_names() if name.startswith(incomplete)]


_REFERENCE = "A run's name or id (or its start), MODEL/3 or MODEL@champion."

Name = Annotated[str, Argument(help="An experiment from `xp list`.", autocompletion=_experiments)]
Reference = Annotated[str, Argument(metavar="REF", help=_REFERENCE)]
References = Annotated[list[str], Argument(metavar="REF REF...", help=_REFERENCE)]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Data = Annotated[Path | None, Option(metavar="DIR", help="The data. Default: a small sample.")]
Preset = Annotated[str | None, Option(help="A named set of parameters, such as `original`.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a parameter. Repeatable.")
]
Config = Annotated[Path | None, Option(metavar="FILE", help="YAML with the keys of --set.")]
Folds = Annotated[str | None, Option(metavar="K", help="How many folds, or a file of id,fold.")]
Seed = Annotated[int | None, Option(help="Seeds the folds and the models. Default: 0.")]
Repeats = Annotated[int | None, Option(help="Repeat the folds with new shuffles.")]
Seeds = Annotated[int | None, Option(help="Average each fold over this many seeds.")]
Refit = Annotated[
    bool | None, Option("--refit/--no-refit", help="Predict with one model of all the rows.")
]
Jobs = Annotated[int, Option(help="Local processes, which divide the threads between them.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Default: submissions/RUN.csv.")]
RunName = Annotated[str | None, Option("--name", help="A name for the run.")]
Alias = Annotated[str, Option(help="The registry alias.")]


def settings(pairs: list[str] | None, **options: Any) -> dict[str, Any]:
    """`--set` pairs in order, then the run's options that were given."""
    parsed: dict[str, Any] = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise InputError(f"--set takes KEY=VALUE, not {pair!r}.")
        parsed.pop(key, None)
        parsed[key] = value
    return parsed | {f"run.{key}": value for key, value in options.items() if value is not None}
