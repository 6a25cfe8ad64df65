"""Any torch module as a model of a table."""

import copy
from typing import Any

import numpy as np
import torch
from sklearn.utils.metaestimators import available_if
from torch import Tensor, nn
from torch.nn import functional

from xp.core import InputError, learnt
from xp.core.arrays import Array, as_columns, is_classification, mean_and_std
from xp.features.blocks import Blocks
from xp.features.matrices import FilledMatrix
from xp.models.network import Network


class TorchModule(Network):
    """Trains a torch module from standardised features to logits, or to standardised values.

    Parameters
    ----------
    module : object
        An instance, which is copied with its weights for each fold, or a function of the numbers of
        inputs and outputs that makes one. Two classes may share a single logit.

    Examples
    --------
    >>> import torch
    >>> X = np.arange(40.0)[:, None]
    >>> xp.TorchModule(torch.nn.Linear, epochs=2).fit(X, X[:, 0]).predict(X).shape
    (40,)
    """

    module: Any
    patience = 10
    matrix_: FilledMatrix = learnt()

    def make_module(self, inputs: int, outputs: int) -> nn.Module:
        given = self.module
        made: nn.Module = (
            copy.deepcopy(given) if isinstance(given, nn.Module) else given(inputs, outputs)
        )
        return made

    def build(self, X: Blocks, y: Array) -> nn.Module:
        self.matrix_ = FilledMatrix(X, standardise=True, dtype=np.float32)
        if not is_classification(y):
            self.centre_, std = mean_and_std(y)
            self.spread_ = std + 1e-12
            outputs = as_columns(y).shape[1]
        else:
            outputs = max(2, int(y.max()) + 1)
        probe = torch.tensor(self.prepare(X[np.arange(2)])["x"])
        module = self.make_module(probe.shape[1], outputs).eval()
        try:
            width = module(probe).reshape(2, -1).shape[1]  # also gives lazy layers their size
        except RuntimeError as error:
            cause = f"The module cannot take the {probe.shape[1]} feature columns: {error}"
            raise InputError(f"{cause}. Start it with torch.nn.LazyLinear.") from error
        if is_classification(y):
            self.classes_ = np.arange(max(2, width))
        if len(getattr(self, "classes_", range(width))) < outputs:
            raise InputError(f"The module gives {width} outputs, and {outputs} are needed.")
        return module

    def prepare(self, X: Blocks) -> Blocks:
        return Blocks({"x": np.ascontiguousarray(self.matrix_(X))})

    def inputs(self, X: Blocks) -> tuple[Array, ...]:
        return (X["x"],)

    def loss(self, inputs: tuple[Tensor, ...], y: Tensor) -> Tensor:
        if hasattr(self, "classes_"):
            return functional.cross_entropy(self._logits(inputs), y, reduction="none")
        standardised = (y - y.new_tensor(self.centre_)) / y.new_tensor(self.spread_)
        errors = self._forward(inputs) - standardised.reshape(len(y), -1).float()
        return errors.square().mean(dim=1)

    def outputs(self, inputs: tuple[Tensor, ...]) -> Tensor:
        if hasattr(self, "classes_"):
            return self._logits(inputs).softmax(dim=1)
        values = self._forward(inputs).double()
        values = values * values.new_tensor(self.spread_) + values.new_tensor(self.centre_)
        return values.squeeze(1)

    @available_if(lambda self: hasattr(self, "classes_"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        return super().predict(X)

    def predict(self, X: Any) -> Array:
        outputs = super().predict(X)
        return outputs.argmax(axis=1) if hasattr(self, "classes_") else outputs

    def _forward(self, inputs: tuple[Tensor, ...]) -> Tensor:
        outputs: Tensor = self.module_(*inputs)
        return outputs.reshape(len(inputs[0]), -1)

    def _logits(self, inputs: tuple[Tensor, ...]) -> Tensor:
        logits = self._forward(inputs)
        return functional.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits
