"""A user's own model as a classifier, whichever of the usual things it predicts."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import is_regressor

from xp.core import Array, InputError, as_columns, learnt, listed, take
from xp.models.boosting import BoostedTrees
from xp.models.libraries import fit_estimator, last_step, library_of
from xp.models.model import AnyEstimator, Model

_KEEP_THE_CONVENTION = ("xp", "xp_experiments", "sklearn", "lightgbm", "xgboost", "catboost")
_ROWS_PROBED = 500


class OwnClassifier(Model):
    """Reads a model's outputs as labels, probabilities or logits.

    Which they are is settled once, on training rows, so no row's reading depends on its batch.
    """

    model: Any
    method_: str = learnt()
    reading_: str = learnt()
    columns_: Array = learnt()  # the class of each column of the outputs

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        fit_estimator(self.model, X, y, sample_weight)
        methods = ("predict_proba", "decision_function", "predict")
        self.method_ = next(name for name in methods if hasattr(self.model, name))
        self.classes_ = np.unique(y)
        if hasattr(self.model, "classes_") and self.method_ != "predict":
            self.classes_ = self.columns_ = np.asarray(self.model.classes_)
            self.reading_ = "probabilities" if self.method_ == "predict_proba" else "logits"
        else:
            rows = np.arange(len(y))[:: -(-len(y) // _ROWS_PROBED)]
            self._choose_reading(self._outputs(take(X, rows)), y[rows])
        return self

    def predict_proba(self, X: Any) -> Array:
        return self._read(self._outputs(X), self.reading_)

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    def importances(self) -> dict[str, float]:
        return dict(self.model.importances())

    def _outputs(self, X: Any) -> Array:
        return as_columns(getattr(self.model, self.method_)(X))

    def _choose_reading(self, outputs: Array, y: Array) -> None:
        width, classes = outputs.shape[1], self.classes_
        self.columns_ = classes if max(2, width) == len(classes) else np.arange(max(2, width))
        are_whole = outputs.dtype.kind != "f" or (len(classes) > 2 and not (outputs % 1).any())
        if width == 1 and are_whole and self.method_ == "predict":
            self.reading_ = "labels"
            return
        if outputs.ndim > 2 or not np.isin(classes, self.columns_).all():
            raise InputError(
                f"The target has {len(classes)} classes, but the model gives each row an array of "
                f"shape {outputs.shape[1:]}. Give a label, or each class's probability or logit."
            )

        def log_loss(reading: str) -> float:
            of_truth = self._read(outputs, reading)[y[:, None] == classes]
            return float(-np.log(of_truth + 1e-3).mean())

        reach = np.abs(outputs - 0.5).max()
        sum_to_one = np.allclose(outputs.sum(axis=1), 1, atol=1e-3)
        if self.method_ == "decision_function" or reach > 1:
            self.reading_ = "logits"
        elif reach <= 0.5 and (self.method_ == "predict_proba" or sum_to_one):
            self.reading_ = "probabilities"
        else:  # a weak model's logits lie here too, and a line's probabilities stray a little
            self.reading_ = min(("probabilities", "logits"), key=log_loss)

    def _read(self, outputs: Array, reading: str) -> Array:
        if reading == "labels":
            if len(strangers := np.setdiff1d(outputs, self.classes_)):
                known = f"It was trained on {listed(self.classes_)}."
                raise InputError(f"The model predicted the class {listed(strangers)}. {known}")
            return np.asarray(outputs == self.classes_, dtype=np.float64)
        outputs = outputs.astype(np.float64)
        if outputs.shape[1] < len(self.columns_):  # one number stands for the second of two classes
            outputs = np.c_[0 * outputs if reading == "logits" else 1 - outputs, outputs]
        seen = outputs[:, np.isin(self.columns_, self.classes_)]
        if reading == "logits":
            return np.asarray(softmax(seen, axis=1))
        shares = seen.clip(1e-300, 1)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def as_classifier(model: Any) -> Any:
    """A model that has `classes_` once it is fitted, unless it is a regressor."""
    inner = last_step(model.estimator) if isinstance(model, AnyEstimator) else model
    is_known = library_of(inner) in _KEEP_THE_CONVENTION or isinstance(inner, BoostedTrees)
    if is_known or (hasattr(inner, "__sklearn_tags__") and is_regressor(inner)):
        return model
    return OwnClassifier(model)
