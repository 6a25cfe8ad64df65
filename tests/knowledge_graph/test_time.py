"""Facts with a start and an end, forecasts, and graphs of many relations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import xp
from support import write
from xp.core.context import using
from xp_experiments.knowledge_graph.data import graph
from xp_experiments.knowledge_graph.evaluation import ranking
from xp_experiments.knowledge_graph.models.history import COMMON_DIRECTIONS, History
from xp_experiments.knowledge_graph.models.recurrence import PairTerm, Recurrence
from xp_experiments.knowledge_graph.task import KnowledgeGraph

SPAN = ["head", "relation", "tail", "time", "end"]


def save(**splits):
    for split, facts in splits.items():
        write(f"data/{split}.txt", facts.to_csv(sep="\t", index=False, header=False))
    return Path("data")


def events(count=600, days=30):
    rng = np.random.default_rng(0)
    heads = rng.integers(20, size=count)
    columns = {"head": heads, "relation": "meets", "tail": (heads + rng.integers(1, 4, count)) % 20}
    return pd.DataFrame(columns).assign(day=np.arange(count) * days // count).drop_duplicates()


def test_only_answers_whose_spans_overlap_are_filtered():
    rows = [
        (0, 0, 1, 10, 20),
        (0, 0, 2, 1, 9),
        (0, 0, 3, 1, 5),
        (0, 0, 3, 20, 30),
        (0, 0, 3, 9, 11),
    ]
    facts = pd.DataFrame(rows, columns=SPAN)

    known = ranking.AnswerIndex(facts, graph.queries_of(facts[:1], graph.TAIL)).of(np.arange(1))

    assert (known.entities.tolist(), known.facts.tolist()) == ([1, 3], [0, 3])


def test_a_vote_is_at_the_same_time_where_its_span_overlaps():
    facts = pd.DataFrame([(0, 0, 1, 0, 50), (0, 0, 2, 10, 12), (0, 0, 3, 45, 60)], columns=SPAN)
    query = pd.DataFrame({"entity": [0], "relation": 0, "side": 0, "time": 30, "end": 45})

    features = History(facts, 100).features(query)

    assert features.voted[features.ballots[features.same_day]].tolist() == [1, 3]


def test_a_model_learns_that_a_fact_holds_until_its_end():
    """People change clubs in years of their own, and are asked about years in between."""
    rng, train, asked = np.random.default_rng(0), [], []
    for person in range(60):
        clubs, change = rng.choice(8, 2, replace=False), 2004 + 4 * (person % 3)
        for club, start, end in [(clubs[0], 2000, change - 1), (clubs[1], change, 2016)]:
            train.append((f"p{person}", "plays for", f"c{club}", start, end))
            asked.append((f"p{person}", "plays for", f"c{club}", end - 1, end - 1))
    save(train=pd.DataFrame(train), valid=pd.DataFrame(asked[:60]), test=pd.DataFrame(asked[60:]))
    settings = {"dimensions": 32, "epochs": 20, "batch_size": 32}

    result = xp.run("kg-temporal", "data", settings=settings)

    assert result.extra["test"]["hits_at_1"] > 0.8


@pytest.mark.parametrize("valid", ["none", "mixed in", "later"])
def test_later_test_facts_are_validated_on_the_latest_facts(valid):
    facts = events()
    known, test = facts[facts["day"] < 26], facts[facts["day"] >= 26]
    is_valid = known["day"] >= 24 if valid == "later" else known.index % 10 == 0
    given = {"train": known[~is_valid], "valid": known[is_valid]}
    folder = save(**({"train": known} if valid == "none" else given), test=test)

    data = KnowledgeGraph().read(folder)

    first = 24 if valid == "later" else 22
    assert set(data.times[data.folds == 0]) == set(range(first, 26))
    assert set(data.times[data.folds < 0]) == set(range(first))
    assert data.resources.horizon == 4


def test_test_facts_among_the_training_facts_are_no_forecast():
    facts = events().sample(frac=1, random_state=0)
    data = KnowledgeGraph().read(save(train=facts[50:], test=facts[:50]))
    assert data.times is None and data.resources.horizon is None


def test_a_forecaster_is_trained_on_votes_from_the_past_only(monkeypatch):
    facts = events().assign(relation=0).rename(columns={"day": "time"})
    rows, lags, features = graph.queries_of(facts, graph.TAIL), [], History.features

    def watched(history, queries):
        lags.append(queries["time"].min() - history.times.max())
        return features(history, queries)

    monkeypatch.setattr(History, "features", watched)
    with using(resources=graph.Outline(horizon=4)):
        model = Recurrence(batch_size=16).fit(xp.Blocks({"rows": rows}), rows["answer"].to_numpy())

    assert min(lags) == 1
    assert model.pasts_ is None and model.history_.times.max() == 29


def test_pair_terms_are_the_same_from_the_table_and_one_by_one():
    term, pairs = PairTerm(10, 3), torch.randperm(100)
    for parameter in (term.own, term.shared):
        torch.nn.init.normal_(parameter)
    torch.testing.assert_close(term.of_pairs(pairs), term(pairs))


def test_the_weights_of_many_relations_grow_with_their_number():
    rng, relations = np.random.default_rng(0), 5000
    facts = pd.DataFrame(rng.integers([50, relations, 50], size=(300, 3)), columns=SPAN[:3])
    facts.loc[:99, "relation"] = relations - 1
    rows = graph.queries_of(facts, graph.TAIL)

    model = Recurrence(epochs=1).fit(xp.Blocks({"rows": rows}), rows["answer"].to_numpy())

    weights = sum(each.numel() for each in model.module_.parameters())
    assert weights < 8 * COMMON_DIRECTIONS**2 + 500 * relations
    assert model.history_.places[relations - 1] == 0
    assert np.isfinite(model.predict(xp.Blocks({"rows": rows.drop(columns="answer")}))).all()
