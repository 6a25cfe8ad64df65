"""Search spaces: for each dotted key, a range or a list of choices."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from xp.config.values import parsed
from xp.core import InputError

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution

    from xp.config.recipe import Recipe

Point: TypeAlias = dict[str, int | float]  # a choice is given by its position


@dataclass(frozen=True)
class IntRange:
    """Whole numbers for a search space.

    Parameters
    ----------
    low, high : int
        The bounds, both included.
    log : bool
        Search on a logarithmic scale.
    """

    low: int
    high: int
    log: bool = False


@dataclass(frozen=True)
class FloatRange:
    """Real numbers for a search space.

    Parameters
    ----------
    low, high : float
        The bounds, both included.
    log : bool
        Search on a logarithmic scale.
    """

    low: float
    high: float
    log: bool = False


class Space:
    def __init__(self, recipe: "Recipe", declared: Mapping[str, Any]) -> None:
        if not isinstance(declared, Mapping) or not declared:
            raise InputError(f"{recipe.name} has no search space. Its class or a config gives one.")
        self.recipe, self.current = recipe, {}
        self.dimensions: dict[str, IntRange | FloatRange | list[Any]] = {}
        for key, given in declared.items():
            full = recipe.resolve(key)[0]
            if full.startswith(("task.", "run.")):
                raise InputError(f"{full} cannot be tuned: trials must share their data and folds.")
            self.current[key] = recipe.parameters()[full]
            self.dimensions[key] = each = _dimension(key, given, self.current[key])
            for value in each if isinstance(each, list) else (each.low, each.high):
                recipe.with_settings({key: value})

    def distributions(self) -> dict[str, "BaseDistribution"]:
        from optuna import distributions

        def of(each: IntRange | FloatRange | list[Any]) -> "BaseDistribution":
            if isinstance(each, list):
                return distributions.CategoricalDistribution(range(len(each)))
            if isinstance(each, IntRange):
                return distributions.IntDistribution(each.low, each.high, each.log)
            return distributions.FloatDistribution(each.low, each.high, each.log)

        return {key: of(each) for key, each in self.dimensions.items()}

    def settings(self, point: Point | None) -> dict[str, Any]:
        """No point stands for the current parameters, which may lie outside the space."""
        if point is None:
            return {}
        return {
            key: each[int(point[key])] if isinstance(each, list) else point[key]
            for key, each in self.dimensions.items()
        }

    def starting_points(self) -> list[Point]:
        """The experiment's `starts`, as far as they are new and lie in this space."""
        full = {self.recipe.resolve(key)[0]: key for key in self.dimensions}
        points = []
        for start in self.recipe.starts:
            given = {self.recipe.resolve(key)[0]: value for key, value in start.items()}
            if given.keys() <= full.keys():
                points.append(self._point(self.current | {full[k]: v for k, v in given.items()}))
        return [point for point in points if point and point != self.current_point()]

    def current_point(self) -> Point | None:
        return self._point(self.current)

    def _point(self, settings: Mapping[str, Any]) -> Point | None:
        point: Point = {}
        for key, each in self.dimensions.items():
            value = settings[key]
            if isinstance(each, list):
                if value not in (choices := [parsed(choice) for choice in each]):
                    return None
                point[key] = choices.index(value)
            elif type(value) in (int, float) and each.low <= value <= each.high:
                point[key] = value
            else:
                return None
        return point


def _dimension(key: str, given: Any, current: Any) -> IntRange | FloatRange | list[Any]:
    if isinstance(given, list | tuple | range) and given:
        return list(given)
    if isinstance(given, Mapping) and {"low", "high"} <= set(given) <= {"low", "high", "log"}:
        low, high, log = (parsed(given.get(name, False)) for name in ("low", "high", "log"))
        is_whole = type(low) is type(high) is int and not isinstance(current, float)
        given = (IntRange if is_whole else FloatRange)(low, high, log is True)
    if not isinstance(given, IntRange | FloatRange):
        forms = "a list of choices or {low: 1, high: 9, log: false}"
        raise InputError(f"The space of {key} must be {forms}, not {given!r}.")
    are_numbers = all(isinstance(bound, int | float) for bound in (given.low, given.high))
    if not (are_numbers and given.low <= given.high and (given.low > 0 or not given.log)):
        raise InputError(f"The range of {key} must rise, and on a log scale be above 0: {given}.")
    return given
