"""Augmentation, post-processing, and graphs of awkward shapes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import xp
from xp.core.context import using
from xp_experiments.question_pairs.features.augmentation import InferredPairs
from xp_experiments.question_pairs.features.cooccurrence import CoOccurrence
from xp_experiments.question_pairs.features.label_graph import LabelGraph
from xp_experiments.question_pairs.graphs.components import Components
from xp_experiments.question_pairs.graphs.graph import FAR
from xp_experiments.question_pairs.models.graph_guided import GraphGuided


def pairs_of(edges):
    a, b = np.asarray(edges)[:, :2].T
    return pd.DataFrame({"q1": a, "words1": a.astype(str), "q2": b, "words2": b.astype(str)})


def inferred(edges, **settings):
    rows, y, weights = InferredPairs(**settings).extra_rows(pairs_of(edges), np.array(edges)[:, 2])
    assert (rows["words1"] == rows["q1"].astype(str)).all()
    assert (rows["words2"] == rows["q2"].astype(str)).all()
    assert len(rows) == len(y) == len(weights)
    return [(*sorted(pair), label) for *pair, label in zip(rows["q1"], rows["q2"], y, strict=True)]


CHAIN = [(0, 1, 1), (1, 2, 1), (2, 3, 1), (3, 4, 1), (9, 0, 0)]


def test_pairs_are_inferred_up_to_a_distance_and_against_a_question_with_no_positive():
    found = inferred(CHAIN, max_distance=2, ratio=10)

    assert {pair for pair in found if pair[2]} == {(0, 2, 1), (1, 3, 1), (2, 4, 1)}
    assert {pair for pair in found if not pair[2]} < {(q, 9, 0) for q in (1, 2, 3, 4)}


def test_nothing_is_inferred_from_a_large_component_or_one_that_contradicts_itself():
    assert inferred(CHAIN, max_component=4) == []
    assert inferred([*CHAIN, (0, 4, 0)]) == []


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), min_size=15, max_size=40))
def test_inferred_pairs_are_true_new_and_balanced(asked):
    edges = [(a, b, int(a % 3 == b % 3)) for a, b in asked]

    found = inferred(edges, ratio=1)

    assert all(label == (a % 3 == b % 3) and a != b for a, b, label in found)
    assert len(set(found)) == len(found) <= len(edges)
    assert not {(a, b) for a, b, _ in found} & {tuple(sorted(pair)) for pair in asked}
    assert 2 * sum(label for *_, label in found) == len(found)


class Undecided(xp.Model):
    """Answers one half, and keeps what it was shown."""

    classes_ = np.arange(2)

    def fit(self, X, y, sample_weight=None):
        self.shown_ = X
        return self

    def predict_proba(self, X):
        return np.full((len(X), 2), 0.5)


def verdicts(*groups):
    """Blocks and labels from groups of (verdict, contradicted, same, different)."""
    rows = [
        (verdict, contradicted, 2 if verdict == 1 else np.nan, label)
        for verdict, contradicted, same, different in groups
        for label in [1] * same + [0] * different
    ]
    table = pd.DataFrame(rows, columns=["verdict", "contradicted", "path_length", "y"])
    return xp.Blocks({"label_graph": table.drop(columns="y")}), table["y"].to_numpy()


def test_a_verdict_counts_for_as_much_as_its_record_and_is_never_certain():
    X, y = verdicts((1, 0, 500, 0), (-1, 0, 10, 490), (1, 1, 50, 50), (0, 0, 100, 100))
    asked, _ = verdicts((1, 0, 1, 0), (-1, 0, 1, 0), (1, 1, 1, 0), (0, 0, 1, 0), (-1, 1, 1, 0))

    found = GraphGuided(Undecided()).fit(X, y).predict_proba(asked)[:, 1]
    switched_off = GraphGuided(Undecided(), post_processing=False).fit(X, y).predict_proba(asked)

    assert 0.99 < found[0] < 500.5 / 501
    assert 0.02 < found[1] < 0.1
    assert found[2:] == pytest.approx(0.5, abs=1e-3)
    assert (switched_off == 0.5).all()


def test_inferred_pairs_do_not_vouch_for_the_graph():
    X, y = verdicts((1, 0, 20, 20), (1, 0, 900, 0))

    with using(augmented=np.arange(len(y)) >= 40):
        model = GraphGuided(Undecided()).fit(X, y)

    shown = model.estimator_.shown_["label_graph"]
    assert shown[:40].notna().all(axis=None) and shown[40:].isna().all(axis=None)
    assert X["label_graph"].notna().all(axis=None)
    assert model.predict_proba(X)[:, 1] == pytest.approx(0.5)


def test_a_long_chain_is_one_component_whose_ends_are_far_apart():
    chain = pairs_of(np.c_[np.arange(50_000), np.arange(1, 50_001)])
    known = Components(chain, np.ones(len(chain)))

    found = known.distances(*known.nodes(pairs_of([(0, 1), (0, 6), (0, 50_000), (3, 3), (0, -1)])))

    np.testing.assert_array_equal(found, [1, 6, FAR, 0, np.nan])


def test_a_hub_of_fifty_thousand_questions_is_described_exactly():
    star = pairs_of(np.c_[np.zeros(50_000, int), np.arange(1, 50_001)])
    leaves = pairs_of(np.c_[np.arange(1, 50_000), np.arange(2, 50_001)])

    labelled = LabelGraph(text=False).fit(star, np.ones(len(star))).transform(leaves)
    asked = CoOccurrence().fit(star).transform(leaves)

    assert (labelled["path_length"] == 2).all()
    assert (asked[["common_neighbours", "detour"]] == [1, 2]).all(axis=None)
