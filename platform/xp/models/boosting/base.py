"""What LightGBM, XGBoost and CatBoost share: all but the calls of their libraries."""

import time
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, fields
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if

from xp.core import Array, Count, InputError, current, is_classification, learnt, listed, take
from xp.evaluation.losses import matching_loss
from xp.features.blocks import Blocks
from xp.features.matrices import CodedMatrix
from xp.models.boosting.objectives import OwnObjective, linked
from xp.models.boosting.rounds import Rounds
from xp.models.model import Model, fit_on_weighty_rows

_MOST_SLOWING = 5
_TIME_TO_FIND_ROUNDS = 0.45  # of a time budget, as the fit on all rows follows
_SMALLEST_LOG_LOSS_GAIN = 1e-4  # on labels without noise, the loss creeps towards 0 for ever
_FEWEST_ROWS_TO_STOP_BY_RANK = 500  # with fewer, an AUC peaks by chance long before the loss does
_FAR_FROM_ZERO = 1000  # deviations; the libraries hold labels in single precision
_LOSSES_OF_VALUES = ("squared", "absolute", "quantile", "relative", "poisson", "gamma")
_LOSSES_OF_DIFFERENCES = ("squared", "absolute", "quantile")
_CELLS_PER_PREDICTED_ROW = 1000


@dataclass(frozen=True)
class TreeRows:
    """Some rows in a library's own form, with the user's objective on them if there is one."""

    dataset: Any
    objective: OwnObjective | None


@dataclass(frozen=True)
class _Plan:
    """The settings that xp acts on itself, and does not hand to the library."""

    n_estimators: int
    early_stopping_rounds: int | None
    holdout: float
    refit_trees: int
    refit_factor: float
    class_weight: Any
    objective: Any


class BoostedTrees(Model):
    """Stops early on a part of its training rows, then trains on all of them for as many rounds.

    Parameters
    ----------
    n_estimators : int
        The most boosting rounds.
    learning_rate : float
        How much each tree contributes.
    objective : str or callable, optional
        One of the library's objectives, or a function from `(y, raw scores)` to their gradients and
        Hessians. By default it follows the target and the metric.
    class_weight : 'balanced' or dict, optional
        A weight for each class, by its number from 0 in sorted order.
    early_stopping_rounds : int, optional
        Rounds without a gain before stopping. With 0, exactly `n_estimators` are trained.
    holdout : float
        The share of training rows that early stopping watches.
    refit_trees : int
        Where stopping finds fewer trees than this, the second fit takes more and smaller steps, so
        `learning_rate` can be high and the search short.
    refit_factor : float
        The second fit takes at least so many times the steps, each that much smaller, so a loss
        that fell for long gets most of the time. It does not apply to over two classes.
    random_state : int, optional
        The seed. By default the run's.
    extra : dict, optional
        Any other parameters of the library, under any of its names for them.
    """

    _: KW_ONLY
    n_estimators: Count = 2000
    learning_rate: float = 0.05
    objective: str | Callable[..., Any] | None = None
    class_weight: Literal["balanced"] | dict[Any, float] | None = None
    early_stopping_rounds: Annotated[int, Field(ge=0)] | None = 50
    holdout: Annotated[float, Field(ge=0, lt=1)] = 0.15
    refit_trees: int = 0
    refit_factor: Annotated[float, Field(ge=1, le=_MOST_SLOWING)] = 1.0
    random_state: int | None = None
    extra: dict[str, Any] | None = None
    booster_: Any = learnt()
    matrix_: CodedMatrix = learnt()
    link_ = "identity"  # see `linked`
    offset_ = 0.0  # see `_offset`

    # The library's names for each kind of loss. `{}` is the level of a quantile.
    objectives: ClassVar[Mapping[str, str]]
    metrics: ClassVar[Mapping[str, str]]
    metric_key: ClassVar[str]

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        blocks, y = Blocks.of(X), np.asarray(y)
        if y.ndim > 1:
            raise InputError(f"{type(self).__name__} learns one target, not {y.shape[1]}.")
        return fit_on_weighty_rows(self._fit, blocks, y, sample_weight)

    @available_if(lambda self: hasattr(self, "classes_"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        shares = self._predicted(X)
        if shares.ndim > 1:
            return shares
        return np.array([1 - shares, shares]).T[:, : len(self.classes_)]

    def predict(self, X: Any) -> Array:
        if hasattr(self, "classes_"):
            return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
        return self._predicted(X) + self.offset_

    def importances(self) -> dict[str, float]:
        gains = self._gains()
        return {self.matrix_.names[i]: gains[i] / gains.sum() for i in np.flatnonzero(gains)}

    def contributions(self, X: Any) -> Array:
        """TreeSHAP values of the raw scores: (rows, outputs, the columns and then a base value)."""
        blocks = Blocks.of(X)
        values = np.array(self._contributions(self.matrix_(blocks)), dtype=np.float64)
        values = values.reshape(len(blocks), -1, len(self.matrix_.names) + 1)
        values[:, :, -1] += self.offset_
        return values

    def settings(self) -> dict[str, Any]:
        """The parameters with `extra` among them, each under one name."""
        raise NotImplementedError

    def _datasets(
        self,
        X: Blocks,
        y: Array,
        weights: Array | None,
        settings: dict[str, Any],
        inner: tuple[Array, ...],
    ) -> list[Any]:
        """All the rows, and then each part of the inner split."""
        raise NotImplementedError

    def _parts(
        self, X: Blocks, y: Array, weights: Array | None, inner: tuple[Array, ...]
    ) -> list[tuple[Any, Array, Array | None]]:
        """The numbers, labels and weights of all the rows, and then of each inner part."""
        numbers = self.matrix_(X)
        parts = [(numbers[rows], y[rows], take(weights, rows)) for rows in inner]
        return [(numbers, y, weights), *parts]

    def _completed(self, settings: dict[str, Any], y: Array) -> dict[str, Any]:
        """Add what depends on the objective and the labels, and set `link_`."""
        raise NotImplementedError

    def _boost(
        self, settings: dict[str, Any], training: TreeRows, watched: TreeRows, rounds: Rounds
    ) -> Any:
        """Train for as long as `rounds` says, and give the library's model."""
        raise NotImplementedError

    def _outputs(self, numbers: Any, threads: int) -> Array:
        raise NotImplementedError

    def _gains(self) -> Array:
        raise NotImplementedError

    def _contributions(self, numbers: Any) -> Any:
        raise NotImplementedError

    def _trees_per_round(self) -> int:
        classes = len(getattr(self, "classes_", ()))
        return classes if classes > 2 else 1

    def _adds_trees(self, settings: dict[str, Any]) -> bool:
        """Whether more and smaller steps lead to the same place, as they do not under dropout."""
        return True

    def _given(self, library: type["BoostedTrees"], aliases: Mapping[str, str]) -> dict[str, Any]:
        """`library`'s parameters, over which those in `extra` win. Aliases lead to one name."""
        given = {name: getattr(self, name) for name in library._get_param_names()}
        spellings: dict[str, str] = {}
        for alias, value in (given.pop("extra") or {}).items():
            name = aliases.get(alias, alias)
            if spellings.setdefault(name, alias) != alias:
                raise InputError(f"`extra` has both {spellings[name]} and {alias}, which are one.")
            if name in given and given[name] != value:
                current().report.note(f"{name} is {value}, as `extra` sets it with {alias}.")
            given[name] = value
        return given | {"random_state": given["random_state"] or 0}

    def _fit(self, X: Blocks, y: Array, sample_weight: Array | None) -> Self:
        context, settings = current(), self.settings()
        plan = _Plan(**{each.name: settings.pop(each.name) for each in fields(_Plan)})
        weights = _with_class_weights(plan.class_weight, y, sample_weight)
        vars(self).pop("classes_", None)
        if is_classification(y):
            self.classes_, y = np.unique(y, return_inverse=True)
        self.matrix_ = CodedMatrix(X)
        wants_stopping = plan.early_stopping_rounds and plan.holdout
        split = context.inner_split(y, plan.holdout) if wants_stopping else ()
        inner = split if all(map(len, split)) else ()

        loss, level = self._loss()
        objective = plan.objective or loss
        named = None if callable(objective) else self.objectives.get(objective, objective)
        settings["objective"] = named and named.format(level)
        kinds = self._watched(plan.objective, loss, len(inner[1]) if inner else 0)
        watched = [self.metrics[kind].format(level) for kind in kinds if kind in self.metrics]
        settings = self._completed(settings, y)
        self.offset_ = _offset(y, objective)

        def on(rows: Any, dataset: Any) -> TreeRows:
            if not callable(objective):
                return TreeRows(dataset, None)
            own = OwnObjective(objective, y[rows], take(weights, rows), self.offset_)
            return TreeRows(dataset, own)

        datasets = self._datasets(X, y - self.offset_, weights, settings, inner)
        everything, *parts = map(on, [slice(None), *inner], datasets)
        del datasets
        count = plan.n_estimators
        if inner:
            started = time.monotonic()
            count = self._best_round({self.metric_key: watched} | settings, plan, *parts)
            count, settings = self._slowed(count, settings, plan, time.monotonic() - started)
        del parts
        rounds, settings = Rounds(count), {self.metric_key: watched[-1:]} | settings
        self.booster_ = self._boost(settings, everything, everything, rounds)
        rounds.report("train")
        context.report.numbers["rounds"] = rounds.done
        context.report.numbers["learning_rate"] = settings["learning_rate"]
        return self

    def _loss(self) -> tuple[str, float]:
        """The kind of loss to train on by default, and its level."""
        if hasattr(self, "classes_"):
            return "multiclass" if len(self.classes_) > 2 else "binary", 0.5
        matching = matching_loss(current().control.metric)
        return next(k for k in (matching.kind, "squared") if k in _LOSSES_OF_VALUES), matching.level

    def _watched(self, objective: Any, loss: str, held_out: int) -> list[str]:
        """The kinds of loss to stop by. With none, the objective's own decides."""
        kind = matching_loss(current().control.metric).kind
        if not hasattr(self, "classes_"):
            return [loss] if objective is None or kind in (loss, "logarithmic") else []
        by_rank = kind in ("auc", "average_precision") and loss == "binary"
        if by_rank and held_out >= _FEWEST_ROWS_TO_STOP_BY_RANK:
            return [str(kind)] if callable(objective) else [str(kind), loss]
        return [loss] if objective is None else []

    def _best_round(
        self, settings: dict[str, Any], plan: _Plan, training: TreeRows, stopping: TreeRows
    ) -> int:
        now = time.monotonic()
        rounds = Rounds(
            plan.n_estimators,
            patience=plan.early_stopping_rounds or 0,
            smallest_gain=_SMALLEST_LOG_LOSS_GAIN if hasattr(self, "classes_") else 0.0,
            deadline=now + (current().control.deadline - now) * _TIME_TO_FIND_ROUNDS,
        )
        self._boost(settings, training, stopping, rounds)
        rounds.report("inner")
        current().report.numbers["inner_best_round"] = rounds.best
        return rounds.best

    def _slowed(
        self, rounds: int, settings: dict[str, Any], plan: _Plan, searched: float
    ) -> tuple[int, dict[str, Any]]:
        """`searched` is the seconds that finding `rounds` took."""
        per_round = self._trees_per_round()
        least = int(rounds * plan.refit_factor) if per_round == 1 else 0
        wanted = max(plan.refit_trees // per_round, least)
        more = min(wanted, plan.n_estimators, rounds * _MOST_SLOWING)
        if more <= rounds or not self._adds_trees(settings):
            return rounds, settings
        if current().is_out_of_time(current().control.deadline - searched * more / rounds):
            return rounds, settings
        return more, settings | {"learning_rate": settings["learning_rate"] * rounds / more}

    def _threads(self, rows: int) -> int:
        return current().threads_for(rows * len(self.matrix_.names))

    def _predicted(self, X: Any) -> Array:
        numbers = self.matrix_(Blocks.of(X))
        cells = numbers.shape[0] * _CELLS_PER_PREDICTED_ROW
        outputs = self._outputs(numbers, current().threads_for(cells))
        return linked(np.asarray(outputs, dtype=np.float64), self.link_)


def _offset(y: Array, objective: Any) -> float:
    """What is taken from the labels and added to predictions. A user's objective starts there."""
    if is_classification(y):
        return 0.0
    is_far = objective in _LOSSES_OF_DIFFERENCES and abs(y.mean()) > _FAR_FROM_ZERO * y.std()
    return float(y.mean()) if is_far or callable(objective) else 0.0


def _with_class_weights(class_weight: Any, y: Array, weights: Array | None) -> Array | None:
    if class_weight is None:
        return weights
    if not is_classification(y):
        raise InputError("`class_weight` needs classes, and the target has values.")
    if isinstance(class_weight, dict):
        classes = np.unique(y).tolist()
        if strangers := [name for name in class_weight if name not in classes]:
            known = f"The model knows the classes, in sorted order, as {listed(classes)}."
            raise InputError(f"`class_weight` names {listed(map(repr, strangers))}. {known}")
    elif class_weight != "balanced":
        raise InputError(f"`class_weight` is 'balanced' or a dict, not {class_weight!r}.")
    by_class: Array = compute_sample_weight(class_weight, y)
    return by_class if weights is None else by_class * weights
