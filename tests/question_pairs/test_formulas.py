"""Every feature against a plain statement of its formula, on generated pairs."""

import runpy
from math import sqrt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from support import ROOT
from xp.core.context import using
from xp_experiments.question_pairs.features import overlap
from xp_experiments.question_pairs.features.cooccurrence import CoOccurrence
from xp_experiments.question_pairs.features.label_graph import LabelGraph
from xp_experiments.question_pairs.features.overlap import TextOverlap
from xp_experiments.question_pairs.features.powerful import PowerfulTokens
from xp_experiments.question_pairs.features.token_weights import GRAMS, TokenWeights
from xp_experiments.question_pairs.graphs.graph import Graph
from xp_experiments.question_pairs.resources import PairResources
from xp_experiments.question_pairs.tokens import Tokens

plain = runpy.run_path(str(ROOT / "tests/question_pairs/plain_formulas.py"))

WORDS = st.lists(
    st.sampled_from(["a", "b", "ab", "ba", "的", "手机", "nan"]), min_size=1, max_size=6
)


@st.composite
def problems(draw):
    """Fitted pairs, their labels, and other pairs, which may have new questions and tokens."""
    texts = draw(st.lists(WORDS.map(" ".join), min_size=3, max_size=12, unique=True))
    known, any_text = st.sampled_from(texts), st.sampled_from([*texts, "new a", "b 新"])
    fitted = draw(st.lists(st.tuples(known, known, st.integers(0, 1)), min_size=1, max_size=25))
    others = draw(st.lists(st.tuples(any_text, any_text), min_size=1, max_size=4))
    return (
        as_pairs(fitted),
        np.array([label for *_, label in fitted]),
        as_pairs(others + fitted[:2]),
    )


def as_pairs(rows):
    columns = {}
    for side in (1, 2):
        words = [row[side - 1] for row in rows]
        chars = [" ".join(text.replace(" ", "")) for text in words]
        columns |= {f"q{side}": words, f"words{side}": words, f"chars{side}": chars}
    return pd.DataFrame(columns)


def listed(pairs):
    return list(pairs.itertuples())


def assert_agrees(found, expected):
    expected = pd.DataFrame(expected).astype(np.float32)
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)


@given(problems())
def test_text_overlap(problem):
    pairs, _, others = problem
    statement = plain["text_overlap"](listed(pairs))

    assert_agrees(TextOverlap().fit(pairs).transform(others), map(statement, listed(others)))


def test_a_transposition_costs_one_edit():
    found = TextOverlap().fit_transform(as_pairs([("a b", "b a")]))

    assert found["words_edit_distance"].item() == 1 / 2


@given(problems(), st.integers(1, 3), st.sampled_from([0.0, 0.51, 0.63]))
def test_powerful_tokens(problem, min_pairs, min_rate):
    pairs, y, others = problem
    statement = plain["powerful_tokens"](listed(pairs), y.tolist(), min_pairs, min_rate)

    found = PowerfulTokens(min_pairs, min_rate).fit(pairs, y).transform(others)

    assert_agrees(found, map(statement, listed(others)))


@given(problems())
def test_the_seven_statistics(problem):
    pairs, y, _ = problem
    sides = [plain["sides"](pair, "words") for pair in listed(pairs)]
    usual = (y.sum() + 1) / (len(y) + 2)

    for token, row in PowerfulTokens(smoothing=2).statistics(pairs, y, "words").iterrows():
        two, one = (y[[token in each[side] for each in sides]] for side in sides[0])
        count = len(two) + len(one)
        assert row.to_dict() == pytest.approx(
            {
                "pairs": count,
                "share": count / len(y),
                "right": (sum(two) + sum(1 - one)) / count,
                "one_sided_share": len(one) / count,
                "one_sided_rate": (sum(1 - one) + 2 * (1 - usual)) / (len(one) + 2),
                "two_sided_share": len(two) / count,
                "two_sided_rate": (sum(two) + 2 * usual) / (len(two) + 2),
            }
        )


@given(problems())
def test_tags_keep_their_columns_and_take_their_values_from_the_labels_given(problem):
    pairs, y, others = problem
    fitted = PowerfulTokens(min_pairs=1, min_rate=0.5, tags=3).fit(pairs, y)

    relearnt = fitted.relearn(pairs, 1 - y)
    found = relearnt.transform(others)

    assert list(found) == list(fitted.transform(others))
    for (level, side), tokens in fitted.tagged_.items():
        for token in tokens:
            has = [token in plain["sides"](pair, level)[side] for pair in listed(others)]
            expected = np.array(has) & (token in relearnt.rates_[level, side])
            np.testing.assert_array_equal(found[f"{level}_{side}_{token}"], expected)


@given(problems())
def test_token_weights(problem):
    pairs, y, others = problem
    fitted = TokenWeights().fit(pairs, y)

    def weight(weights, gram, size):
        key = Tokens.of(as_pairs([(gram, gram)]), "words").ngrams(size).vocabulary[0]
        return weights.get(key, 0)

    def statement(pair):
        sums, logit = [0, 0], fitted.intercept_
        for i, (level, size) in enumerate(GRAMS):
            two, one = plain["sides"](pair, level, size).values()
            logit += fitted.overlap_weights_[i] * len(two) / len(two | one)
            for side, grams in enumerate([two, one]):
                total = sum(weight(fitted.weights_[i][side], gram, size) for gram in grams)
                sums[side] += total / sqrt(len(grams) or 1)
        names = ["two_sided_weight", "one_sided_weight", "token_logit"]
        return dict(zip(names, [*sums, logit + sum(sums)], strict=True))

    assert_agrees(fitted.transform(others[:1]), map(statement, listed(others[:1])))


@given(problems())
def test_co_occurrence_describes_each_pair_as_if_it_alone_had_been_fitted_too(problem):
    pairs, _, others = problem

    found = CoOccurrence().fit(pairs).transform(others)

    expected = [plain["co_occurrence"]([*listed(pairs), pair])(pair) for pair in listed(others)]
    assert_agrees(found, expected)


@given(st.integers(0, 10_000), st.integers(10, 120))
def test_cores_and_paths_of_larger_graphs(seed, edges):
    rng = np.random.default_rng(seed)
    old, new = rng.integers(40, size=(edges, 2)), rng.integers(40, size=(12, 2))
    graph = Graph(*old.T, 40)

    found = zip(*graph.cores_with_edge(*new.T), graph.detours(*new.T), strict=True)

    for (a, b), (low, high, detour) in zip(new.tolist(), found, strict=True):
        grown = plain["graph_of"]([*old.tolist(), (a, b)])
        cores = plain["core_numbers"](grown)
        assert [low, high] == sorted([cores.get(a, 0), cores.get(b, 0)])
        assert detour == plain["path_length"](grown, a, b, direct=False)


@given(problems())
def test_label_graph(problem):
    pairs, y, others = problem
    unlabelled = pd.concat([pairs, others[:1]])

    with using(resources=PairResources(unlabelled)):
        found = LabelGraph().fit(pairs, y).transform(others)

    statement = plain["all_of_label_graph"]
    expected = [statement(listed(pairs), y, [*listed(unlabelled), p])(p) for p in listed(others)]
    assert_agrees(found, expected)


def test_the_contests_columns_are_among_the_extended_ones():
    pairs = as_pairs([("a b c", "b a"), ("a", "b a"), ("a", "a b c")])
    for feature_set, count in [(TextOverlap, 10), (CoOccurrence, 5)]:
        few, many = (feature_set(extended).fit_transform(pairs) for extended in (False, True))

        assert few.shape[1] == count
        pd.testing.assert_frame_equal(few, many[list(few)])


def test_edit_distances_are_the_same_with_more_tokens_than_there_are_characters(monkeypatch):
    texts = {"1": ["a b c", "d"], "2": ["b a c e", "d f"]}
    pairs = pd.DataFrame(
        {f"{level}{side}": texts[side] for level in ("words", "chars") for side in texts}
    )
    as_strings = overlap.TextOverlap().fit_transform(pairs)

    monkeypatch.setattr(overlap, "_SPARE_CHARACTERS", 2)

    pd.testing.assert_frame_equal(overlap.TextOverlap().fit_transform(pairs), as_strings)
