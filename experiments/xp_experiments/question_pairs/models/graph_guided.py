"""Graph post-processing, for any model."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import entr
from sklearn.base import clone

import xp

BLOCK = "label_graph"
_KIND = ["verdict", "contradicted", "path_length"]


class GraphGuided(xp.Model):
    """Moves a model's probability towards what the label graph implies.

    Pairs are of one kind when they agree in verdict, path length and whether a component
    contradicts itself. A kind's probability is its smoothed rate among the labelled pairs, whose
    verdicts came from other pairs' labels. It replaces the model's by the share of uncertainty
    that it removes: nearly all for a kind that is always right, and none for a coin toss.

    An inferred pair agrees with the graph by construction. So it is left out of those rates, and
    the model is not shown its graph columns.

    Parameters
    ----------
    estimator : object
        The model whose probability is moved.
    post_processing : bool
        False leaves its probability as it is.
    """

    estimator: Any
    post_processing: bool = True
    estimator_: Any = xp.learnt()
    kinds_: pd.DataFrame | None = xp.learnt()
    marks_inferred_: bool = xp.learnt()
    classes_ = np.arange(2)

    def fit(self, X: Any, y: Any, sample_weight: xp.Array | None = None) -> Self:
        inferred = xp.current().augmented
        self.marks_inferred_ = inferred is not None
        inferred = np.zeros(len(y), bool) if inferred is None else inferred
        self.estimator_ = clone(self.estimator).fit(self._shown(X, inferred), y, sample_weight)
        self.kinds_ = None
        if self.post_processing and BLOCK in X:
            self.kinds_ = calibrate(X[BLOCK][~inferred], y[~inferred])
            xp.current().report.files["graph_verdicts.csv"] = self.kinds_.to_csv().encode()
        return self

    def predict_proba(self, X: xp.Blocks) -> xp.Array:
        known = self.estimator_.predict_proba(self._shown(X, np.zeros(len(X), bool)))
        same = known @ (self.estimator_.classes_ == 1).astype(float)
        if self.kinds_ is not None:
            kinds = self.kinds_.reindex(_kinds(X[BLOCK]), fill_value=0)
            same += kinds["trust"].to_numpy() * (kinds["probability"].to_numpy() - same)
        return np.asarray(np.c_[1 - same, same])

    def predict(self, X: xp.Blocks) -> xp.Array:
        return np.asarray(self.predict_proba(X).argmax(axis=1))

    def importances(self) -> dict[str, float]:
        return dict(self.estimator_.importances())

    def _shown(self, X: xp.Blocks, inferred: xp.Array) -> xp.Blocks:
        if not self.marks_inferred_:
            return X
        changed = {"inferred": pd.DataFrame({"inferred": inferred}, dtype=np.float32)}
        if BLOCK in X and inferred.any():
            changed[BLOCK] = X[BLOCK].copy()
            changed[BLOCK].iloc[inferred] = np.nan
        return xp.Blocks(X.named | changed)


def calibrate(graph: pd.DataFrame, y: xp.Array) -> pd.DataFrame:
    """For each kind of verdict: its pairs, its probability and the trust that it gets."""
    usual, decided = (y.sum() + 1) / (len(y) + 2), graph["verdict"].to_numpy() != 0
    labels = pd.Series(y, _kinds(graph))[decided]
    kinds = labels.groupby(level=_KIND).agg(pairs="size", same="sum")
    probability = (kinds["same"] + usual) / (kinds["pairs"] + 1)
    trust = (1 - _entropy(probability) / _entropy(usual)).clip(lower=0)
    return kinds.assign(probability=probability, trust=trust)


def _kinds(graph: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(graph[_KIND].fillna(0).astype(int))


def _entropy(probability: Any) -> Any:
    return entr(probability) + entr(1 - probability)
