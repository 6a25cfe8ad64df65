"""The base of tasks, feature sets, models and blenders."""

import copy
import dataclasses
import inspect
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeAlias, dataclass_transform

import sklearn.base
from pydantic import Field

from xp.core.docstrings import with_inherited_parameters

if TYPE_CHECKING:
    # scikit-learn is untyped, and with an untyped base mypy would accept any attribute.
    class BaseEstimator:
        def get_params(self, deep: bool = True) -> dict[str, Any]: ...
        def set_params(self, **parameters: Any) -> Self: ...
        @classmethod
        def _get_param_names(cls) -> list[str]: ...

else:
    from sklearn.base import BaseEstimator


Count: TypeAlias = Annotated[int, Field(ge=1)]
Amount: TypeAlias = Annotated[float, Field(ge=0)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]


def learnt(*, init: Literal[False] = False) -> Any:
    """Declare an attribute that fitting sets, as opposed to a parameter.

    Parameters
    ----------
    init : bool
        Always False. It tells type checkers that the constructor lacks the attribute.

    Examples
    --------
    >>> class Centred(xp.LabelFree):
    ...     column: str = "x"
    ...     mean_: float = xp.learnt()
    >>> Centred().get_params()
    {'column': 'x'}
    """
    return dataclasses.field(init=init)


def clone(estimator: Any, *, safe: bool = True) -> Any:
    """scikit-learn's `clone`, which refuses a CatBoost model that has a list as a parameter."""
    try:
        return sklearn.base.clone(estimator, safe=safe)
    except RuntimeError:  # the constructor did not keep the very object that it was given
        return copy.deepcopy(estimator)


@dataclass_transform(eq_default=False, field_specifiers=(learnt,))
class Component(BaseEstimator):
    """A scikit-learn estimator whose annotated attributes become its constructor.

    Subclasses inherit parameters and may change a default by assigning to it. A class that
    writes its own `__init__` is an ordinary estimator.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        annotations = inspect.get_annotations(cls)
        for name, inherited in getattr(cls, "__dataclass_fields__", {}).items():
            if name in vars(cls) and inherited.init and "ClassVar" not in str(inherited.type):
                annotations.setdefault(name, inherited.type)
                default = vars(cls)[name]
                setattr(cls, name, dataclasses.field(default=default, kw_only=inherited.kw_only))
        if annotations and "__init__" not in vars(cls):
            cls.__annotations__ = annotations
            dataclasses.dataclass(cls, eq=False, repr=False)
        if cls.__doc__:
            cls.__doc__ = with_inherited_parameters(*cls.__mro__)
