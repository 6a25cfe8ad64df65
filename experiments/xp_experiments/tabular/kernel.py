"""Kernel ridge regression that learns how much each column matters."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

import xp
from xp_experiments.tabular.scaling import Scaled
from xp_experiments.tabular.smooth import SmoothModel

_WIDTHS = (1.5, 4.0)  # times the usual distance between two rows
_PENALTIES = np.geomspace(1e-4, 10, 16)
_ROWS_TO_CHOOSE_ON = 500
_COMMONEST_LEVELS = 30


@dataclass(frozen=True)
class _Choice:
    loss: float
    scales: xp.Array
    penalty: float
    coefficients: xp.Array


class Kernel(SmoothModel):
    """Kernel ridge regression with a Matérn kernel, tuned by its exact leave-one-out error.

    Classes are fitted as indicators, and a softmax turns the fits into probabilities.

    Parameters
    ----------
    rounds : int
        How often columns are reweighted by the fit's mean squared gradient, as in a recursive
        feature machine.
    most_rows : int
        A blend leaves it out on more training rows than this.
    most_points : int
        It learns from a sample of so many rows. Memory grows with their square, time with the cube.
    """

    rounds: int = 2
    most_rows: int = 5_000
    most_points: int = 3_000
    scales_: xp.Array = xp.learnt()
    points_: xp.Array = xp.learnt()
    coefficients_: xp.Array = xp.learnt()
    centre_: xp.Array = xp.learnt()
    softmax_: xp.Array | None = xp.learnt()

    rows_at_once = 2_000

    def suits(self, rows: int) -> bool:
        return rows <= self.most_rows

    def row_limit(self, X: xp.Blocks) -> int:
        return self.most_points

    def learn(self, scaled: Scaled, y: xp.Array, weights: xp.Array | None) -> None:
        points = self._points(scaled)
        targets = np.eye(y.max() + 1)[y] if xp.is_classification(y) else y[:, None]
        self.centre_ = np.average(targets, axis=0, weights=weights)
        targets = targets - self.centre_
        some = np.random.default_rng(self.random_state or 0).permutation(len(y))
        choice = self._choose(points[some[:_ROWS_TO_CHOOSE_ON]], targets[some[:_ROWS_TO_CHOOSE_ON]])
        self.scales_, self.points_ = choice.scales, points * choice.scales
        gram = _matern(_distances(self.points_, self.points_))
        trust = 1.0 if weights is None else np.maximum(weights / weights.mean(), 1e-6)
        gram[np.diag_indices(len(y))] += choice.penalty / trust
        factor = linalg.cholesky(gram, lower=True, overwrite_a=True, check_finite=False)
        self.coefficients_ = linalg.cho_solve((factor, True), targets, check_finite=False)
        self.softmax_ = None
        if xp.is_classification(y):
            inverse_diagonal = np.square(linalg.lapack.dtrtri(factor, lower=True)[0]).sum(axis=0)
            left_out = targets - self.coefficients_ / inverse_diagonal[:, None]
            self.softmax_ = _calibrated(left_out, y)

    def outputs(self, scaled: Scaled) -> xp.Array:
        distances = _distances(self._points(scaled) * self.scales_, self.points_)
        fits = _matern(distances) @ self.coefficients_
        if self.softmax_ is None:
            return np.asarray(fits[:, 0] + self.centre_)
        return np.asarray(special.softmax(fits * self.softmax_[0] + self.softmax_[1:], axis=1))

    def _points(self, scaled: Scaled) -> xp.Array:
        return self.scaler_.points(scaled, _COMMONEST_LEVELS)

    def _choose(self, points: xp.Array, targets: xp.Array) -> _Choice:
        def tried(weights: xp.Array, width: float) -> _Choice:
            usual_distance = np.sqrt(2 * (points * weights).var(axis=0).sum()) or 1.0
            return _leave_one_out(points, targets, weights / usual_distance / width)

        by_width = {width: tried(np.ones(points.shape[1]), width) for width in _WIDTHS}
        width = min(by_width, key=lambda each: by_width[each].loss)
        choices = [by_width[width]]
        for _ in range(self.rounds):
            choices.append(tried(_relevance(points, choices[-1]), width))
        # Each round has seen the labels that it is judged on, so it must win clearly.
        flattery = 1 + min(1.0, points.shape[1] / len(points)) / 2
        return min(enumerate(choices), key=lambda pair: pair[1].loss * flattery ** pair[0])[1]


def _distances(rows: xp.Array, others: xp.Array) -> xp.Array:
    squares = -2 * rows @ others.T
    squares += np.square(rows).sum(axis=1)[:, None]
    squares += np.square(others).sum(axis=1)
    return np.asarray(np.sqrt(3 * np.maximum(squares, 0, out=squares), out=squares))


def _matern(distances: xp.Array) -> xp.Array:
    return np.asarray((1 + distances) * np.exp(-distances))


def _leave_one_out(points: xp.Array, targets: xp.Array, scales: xp.Array) -> _Choice:
    """One eigendecomposition gives the error of every penalty."""
    values, vectors = linalg.eigh(_matern(_distances(*[points * scales] * 2)), driver="evd")
    rotated, squared, choices = vectors.T @ targets, np.square(vectors), []
    for penalty in _PENALTIES:
        coefficients = vectors @ (rotated / (values + penalty)[:, None])
        errors = coefficients / (squared @ (1 / (values + penalty)))[:, None]
        choices.append(_Choice(np.square(errors).mean(), scales, penalty, coefficients))
    return min(choices, key=lambda choice: choice.loss)


def _relevance(points: xp.Array, fit: _Choice) -> xp.Array:
    """The root of each column's typical gradient, which leaves weak columns a little weight."""
    pulls = np.exp(-_distances(*[points * fit.scales] * 2))
    squares = np.zeros(points.shape[1])
    for coefficients in fit.coefficients.T[:20]:
        gradients = (pulls * coefficients) @ points - (pulls @ coefficients)[:, None] * points
        squares += np.square(gradients * fit.scales**2).mean(axis=0)
    return np.asarray((squares / (squares.max() or 1) + 1e-6) ** 0.3)


def _calibrated(fits: xp.Array, y: xp.Array) -> xp.Array:
    """The softmax's sharpness, then its offset for each class. Labels are smoothed as Platt's."""
    classes = fits.shape[1]
    smoothed = (np.eye(classes)[y] * len(y) + 1 / classes) / (len(y) + 1)

    def loss(parameters: xp.Array) -> tuple[float, xp.Array]:
        logs = special.log_softmax(fits * parameters[0] + parameters[1:], axis=1)
        misses = np.exp(logs) - smoothed
        gradients = np.append((misses * fits).sum(), misses.sum(axis=0) + parameters[1:])
        return -(smoothed * logs).sum() + np.square(parameters[1:]).sum() / 2, gradients

    start, bounds = np.append(4.0, np.zeros(classes)), [(0, None)] + [(None, None)] * classes
    return np.asarray(optimize.minimize(loss, start, jac=True, bounds=bounds).x)
