"""Models on a pretrained backbone: its top layers tuned, or all of it frozen."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import torch
from sklearn.utils.metaestimators import available_if
from torch import Tensor, nn
from torch.nn import functional

from xp.core import Amount, Array, InputError, Share, current, devices, is_classification, learnt
from xp.core.component import clone
from xp.evaluation.losses import matching_loss
from xp.features.blocks import Blocks
from xp.features.states import PictureStates, States
from xp.models.batches import batches
from xp.models.model import Model, as_model, fit_on_weighty_rows
from xp.models.network import Network
from xp.models.precision import mixed_precision
from xp.models.tuned_layers import TunedLayers

_ROWS_FOR_THE_HEAD = 4_000
_PENALTIES = (100.0, 10.0, 1.0, 0.1)
# Several targets ask one network about the same rows.
_predicted: WeakKeyDictionary[Blocks, tuple[Any, list[Array]]] = WeakKeyDictionary()


class FineTuner(Network):
    """Tunes the top layers of the backbone behind `xp.TextStates` or `xp.ImageStates`.

    It learns classes, values, grades, or several targets with one network. Its head is first fitted
    to the frozen backbone, so that few epochs are needed (Kumar et al., 2022).

    Parameters
    ----------
    layer_decay : float
        Each layer's learning rate is this share of the one above it.
    head_rate : float
        The peak learning rate of the head.
    dropout : float
        The dropout rate within the tuned layers. On a CPU it costs a fifth of the time.
    label_smoothing : float
        The share of a class's label that is spread over all classes.

    Examples
    --------
    >>> class Reviews(xp.Experiment):
    ...     task = xp.Table(target="stars")
    ...     features = [xp.TextStates("review")]
    ...     model = xp.FineTuner(epochs=2)
    """

    _: KW_ONLY
    layer_decay: Share = 0.85
    head_rate: Amount = 1e-3
    dropout: Share = 0.0
    label_smoothing: Share = 0.0
    epochs = 3
    batch_size = 32
    learning_rate = 2e-4
    warmup = 0.1
    gradient_clip = 1.0
    module_: TunedLayers = learnt()
    classes_of_: list[Array] = learnt()  # for each target; empty for values
    scales_: Array = learnt()  # the mean and the deviation of each target's values
    is_absolute_: bool = learnt()

    mixed_precision = True
    prediction_batches = 2

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        columns = np.asarray(y).reshape(len(y), -1)
        self.is_absolute_ = matching_loss(current().control.metric).kind == "absolute"
        if is_classification(columns):
            found = [np.unique(each, return_inverse=True) for each in columns.T]
            self.classes_of_ = [classes for classes, _ in found]
            self.classes_, labels = found[0][0], np.column_stack([codes for _, codes in found])
        else:
            self.classes_of_, spreads = [], columns.std(axis=0)
            self.scales_ = np.array([columns.mean(axis=0), np.where(spreads > 0, spreads, 1)])
            labels = ((columns - self.scales_[0]) / self.scales_[1]).astype(np.float32)
        return super().fit(X, labels, sample_weight)

    def fit_several(self, X: Any, y: Array, sample_weight: Array | None) -> list[Any]:
        self.fit(X, y, sample_weight)
        kind = _ClassesOfOneTarget if self.classes_of_ else _ValuesOfOneTarget
        return [kind(self, number) for number in range(y.shape[1])]

    @available_if(lambda self: hasattr(self, "classes_"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        return self.by_target(X)[0]

    def predict(self, X: Any) -> Array:
        first = self.by_target(X)[0]
        return np.asarray(self.classes_[first.argmax(axis=1)]) if self.classes_of_ else first[:, 0]

    def by_target(self, X: Any) -> list[Array]:
        """Probabilities or a column of values, from the mean output over the views."""
        if _predicted.get(blocks := Blocks.of(X), [None])[0] is not self.module_:
            states, predict = _states_in(blocks), super().predict
            views = (Blocks.of(replace(states, view=view)) for view in range(states.views))
            with devices.quick_products():
                outputs = np.mean([predict(view) for view in views], axis=0, dtype=np.float64)
            if self.classes_of_:
                parts = [each.softmax(1).numpy() for each in self._split(torch.tensor(outputs))]
            else:
                parts = list((outputs * self.scales_[1] + self.scales_[0]).T[:, :, None])
            _predicted[blocks] = self.module_, parts
        return _predicted[blocks][1]

    def build(self, X: Blocks, y: Array) -> nn.Module:
        states, device = _states_in(X), devices.select(self.device)
        texts = states.codes.shape[1] if states.is_text else 0
        layers = TunedLayers(states.backbone, texts, self.dropout).to(device).eval()
        some = np.random.default_rng(self.random_state or 0).permutation(len(y))[
            :_ROWS_FOR_THE_HEAD
        ]
        order = batches(some, self.batch_size, states.lengths)
        with torch.no_grad(), mixed_precision(layers, device):
            inputs = (devices.to_tensors(states[rows].batch(), device) for rows in order)
            vectors = torch.cat([layers.pooled(*each) for each in inputs])
        layers.add_head(vectors, sum(map(len, self.classes_of_)) or y.shape[1])
        (labels,) = devices.to_tensors([y[np.concatenate(order)]], device)
        self._fit_head(layers.head, layers.standardised(vectors), labels)
        return layers

    def make_optimizer(self, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
        layers = self.module_
        new = [*layers.head.parameters(), *layers.parameters(recurse=False)]
        groups: Any = [{"params": new, "lr": self.head_rate}]
        for depth, block in enumerate(reversed(layers.upper.blocks)):
            rate = self.learning_rate * self.layer_decay**depth
            groups.append({"params": list(block.parameters()), "lr": rate})
        return super().make_optimizer(groups)

    def lengths(self, X: Blocks) -> Array | None:
        return _states_in(X).lengths

    def inputs(self, X: Blocks) -> tuple[Array, ...]:
        states = _states_in(X)
        if self.module_.training:
            states = replace(states, view=int(torch.randint(states.training_views, ())))
        return states.batch()

    def loss(self, inputs: tuple[Tensor, ...], y: Tensor) -> Tensor:
        return self._losses(self.module_(*inputs), y)

    def outputs(self, inputs: tuple[Tensor, ...]) -> Tensor:
        outputs: Tensor = self.module_(*inputs)
        return outputs

    def _split(self, outputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(outputs.split([len(each) for each in self.classes_of_], dim=1))

    def _losses(self, outputs: Tensor, y: Tensor) -> Tensor:
        if not self.classes_of_:
            return ((outputs - y).abs() if self.is_absolute_ else (outputs - y) ** 2).mean(dim=1)
        options: Any = {"reduction": "none", "label_smoothing": self.label_smoothing}
        pairs = zip(self._split(outputs), y.T, strict=True)
        return torch.stack([functional.cross_entropy(*each, **options) for each in pairs]).mean(0)

    def _fit_head(self, head: nn.Linear, vectors: Tensor, y: Tensor) -> None:
        """Under ever weaker penalties, until the loss of every fifth row stops falling."""
        is_held_out, least = torch.arange(len(y)) % 5 == 4, torch.inf
        training, labels, best = vectors[~is_held_out], y[~is_held_out], None
        for each in head.parameters():
            nn.init.zeros_(each)
        for penalty in _PENALTIES:

            def loss(penalty: float = penalty) -> Tensor:
                head.zero_grad()
                total = self._losses(head(training), labels).sum()
                total = (total + penalty / 2 * head.weight.square().sum()) / len(labels)
                total.backward()
                return total

            torch.optim.LBFGS(head.parameters(), line_search_fn="strong_wolfe").step(loss)
            with torch.no_grad():
                held_out = self._losses(head(vectors[is_held_out]), y[is_held_out]).sum().item()
            if best and not held_out < least:
                break
            least, best = held_out, {name: each.clone() for name, each in head.state_dict().items()}
        head.load_state_dict(best or {})


@dataclass(frozen=True)
class _ValuesOfOneTarget:
    tuner: FineTuner
    number: int

    def predict(self, X: Any) -> Array:
        return self.tuner.by_target(X)[self.number]

    def importances(self) -> dict[str, float]:
        return {}


class _ClassesOfOneTarget(_ValuesOfOneTarget):
    predict_proba = _ValuesOfOneTarget.predict

    @property
    def classes_(self) -> Array:
        return self.tuner.classes_of_[self.number]


class FrozenBackbone(Model):
    """Any model on the frozen vectors of `xp.ImageStates`, beside the other feature sets' columns.

    Parameters
    ----------
    estimator : object
        The model.
    """

    estimator: Any
    estimator_: Any = learnt()

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        self.estimator_ = as_model(clone(self.estimator))
        fit_on_weighty_rows(self.estimator_.fit, _with_vectors(X), y, sample_weight)
        if hasattr(self.estimator_, "classes_"):
            self.classes_ = self.estimator_.classes_
        return self

    @available_if(lambda self: hasattr(self.estimator_, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self.estimator_.predict_proba(_with_vectors(X))

    def predict(self, X: Any) -> Any:
        return self.estimator_.predict(_with_vectors(X))


def _with_vectors(X: Blocks) -> Blocks:
    named = X.named.items()
    return Blocks({n: e.row_vectors() if isinstance(e, PictureStates) else e for n, e in named})


def _states_in(X: Blocks) -> States:
    blocks = [X[name] for name in X.names]
    if len(blocks) != 1 or not isinstance(blocks[0], States):
        raise InputError(
            "xp.FineTuner takes one feature set: xp.TextStates or xp.ImageStates. "
            "For other columns too, blend it with another experiment."
        )
    return blocks[0]
