"""The class that users subclass, and the registry of those subclasses."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from xp.core.errors import InputError

C = TypeVar("C", bound=type)

_NAME = re.compile(r"\w[\w-]*")


class Experiment:
    """A recipe, declared by class attributes: a task with feature sets and a model, or a blend.

    `task` reads the folder. `features` is a list of feature sets or a dict that names them, and
    `model` any scikit-learn estimator or torch module. A blend has `members` and a `blender`
    instead. `settings` are dotted keys that always apply, `presets` named sets of them,
    `space` what `xp.tune` searches, and `starts` the settings in it that are tried first.

    Examples
    --------
    >>> class Trees(xp.Experiment):
    ...     task = xp.Table()
    ...     features = [xp.Columns()]
    ...     model = xp.LightGBM(n_estimators=20)
    >>> xp.run(Trees, folds=2).score > 0.9
    True
    """

    task: ClassVar[Any] = None
    features: ClassVar[Sequence[Any] | Mapping[str, Any]] = ()
    model: ClassVar[Any] = None
    members: ClassVar[Sequence[Any]] = ()  # experiment classes or their names
    blender: ClassVar[Any] = None
    settings: ClassVar[Mapping[str, Any]] = {}  # dotted keys, such as {"folds": 3}
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    space: ClassVar[Mapping[str, Any]] = {}
    starts: ClassVar[Sequence[Mapping[str, Any]]] = ()


EXPERIMENTS: dict[str, type[Experiment]] = {}
BLENDERS: dict[str, type[Any]] = {}


def register(name: str) -> Callable[[C], C]:
    """Give an experiment or a blender the name that commands know it by.

    Parameters
    ----------
    name : str
        Letters, digits, `_` and `-`.
    """
    check_name(name)

    def add(cls: C) -> C:
        table = EXPERIMENTS if issubclass(cls, Experiment) else BLENDERS
        if table is BLENDERS and not hasattr(cls, "combine"):
            raise InputError(f"{cls.__name__} is neither an xp.Experiment nor an xp.Blender.")
        # The same class again is a notebook's cell that was run twice.
        if name in table and _origin(table[name]) != _origin(cls):
            places = f"{_origin(table[name])} and {_origin(cls)}"
            raise InputError(f"The name {name!r} is registered twice: by {places}.")
        table[name] = cls
        return cls

    return add


def check_name(name: str) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f"A name has only letters, digits, _ and -, unlike {name!r}.")


def name_of(cls: type[Experiment]) -> str:
    return next((name for name, each in EXPERIMENTS.items() if each is cls), cls.__name__)


def summary_of(cls: type) -> str:
    return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]


def _origin(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"
