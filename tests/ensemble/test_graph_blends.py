"""Graphs keep a summary of their predictions, and their rows hold the answers."""

import numpy as np
import pytest

import xp
from xp_experiments.knowledge_graph.task import KnowledgeGraph


class Copies(xp.FeatureSet):
    def transform(self, X):
        return X[["answer"]].rename(columns={"answer": "copy"})


class CopiesOnce(Copies, xp.LabelFree):
    pass


class Believes(xp.Model):
    """Gives the copied answer the best score, and other entities their share of the answers."""

    power: float = 1.0

    def fit(self, X, y, sample_weight=None):
        self.shares_ = (np.bincount(y) / len(y)) ** self.power
        return self

    def predict(self, X):
        copies = X["copies"]["copy"].to_numpy()[:, None]
        return self.shares_ + (np.arange(len(self.shares_)) == copies)


def graph_run(copies, power=1.0):
    parts = {"task": KnowledgeGraph(), "features": {"copies": copies}, "model": Believes(power)}
    return xp.run(type("Graph", (xp.Experiment,), parts))


@pytest.fixture
def runs():
    return [graph_run(Copies()), graph_run(CopiesOnce(), 2.0)]


def test_no_feature_set_sees_an_answer_that_is_scored_and_rank_blends_predict(runs, project):
    assert all(run.score < 0.5 and run.extra["test"]["mrr"] < 0.5 for run in runs)

    ranked = xp.blend(*(run.name for run in runs), method="rank")
    nested = xp.blend(ranked.name, runs[0].name)
    (sample,) = project.glob(".xp/samples/*")
    for blend in (ranked, nested):
        again = xp.predict(blend.name, sample, "again.csv")
        assert again.submission.read_text() == blend.submission.read_text()
