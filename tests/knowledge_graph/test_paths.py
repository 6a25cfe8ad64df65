"""The path model, and the blend `kg` that it leads."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import xp
from support import write
from xp.core.context import using
from xp_experiments.knowledge_graph.data import graph
from xp_experiments.knowledge_graph.kernels.messages import WIDTH
from xp_experiments.knowledge_graph.paths.links import Cells, Links, Queries
from xp_experiments.knowledge_graph.paths.model import Paths
from xp_experiments.knowledge_graph.paths.sending import send
from xp_experiments.knowledge_graph.paths.words import shared_words

TRIPLE = ["head", "relation", "tail"]
SHORT = {"members.kg-paths.model.epochs": 10, "dimensions": 8, "length": 0.05}


def save(**splits):
    for split, facts in splits.items():
        write(f"data/{split}.txt", pd.DataFrame(facts).to_csv(sep="\t", index=False, header=False))
    return Path("data")


def families(count=150):
    """Lines of four generations. Nothing but a path of three links leads to a great-grandparent."""
    parents = [(f"{n}.{k}", "parent", f"{n}.{k + 1}") for n in range(count) for k in range(3)]
    return parents, [(f"{n}.0", "ancestor", f"{n}.3") for n in range(count)]


def fitted(facts, **settings):
    rows = graph.queries_of(facts, graph.TAIL)
    return Paths(**settings).fit(xp.Blocks({"rows": rows}), rows["answer"].to_numpy()), rows


def test_messages_and_their_gradients_are_those_of_plain_torch():
    rng = np.random.default_rng(0)
    routes = tuple(rng.integers(5, size=40) for _ in range(4))
    start, *tables = (torch.randn(5, WIDTH, requires_grad=True) for _ in range(4))
    messages = tables[0][routes[0]] * tables[1][routes[1]] * tables[2][routes[2]]

    plain = start.index_add(0, torch.from_numpy(routes[3]), messages)
    ours = send(start.clone(), routes, *tables)

    torch.testing.assert_close(ours, plain)
    gradients = (torch.autograd.grad(e.square().sum(), [start, *tables]) for e in (ours, plain))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-3)


def test_a_hub_follows_its_rarest_links_or_those_nearest_in_time():
    facts = pd.DataFrame({"head": 0, "relation": [1] + [0] * 99, "tail": np.arange(1, 101)})
    start, first = Cells(np.array([0]), np.array([0, 1])), np.array([0])

    def reached(facts, time):
        asked = Queries(first, first, np.full((1, 2), time))
        return set(Links(facts, 101, 4, 1.0).follow(start, first, asked, 32).cells.entities) - {0}

    assert 1 in reached(facts, np.nan) and len(reached(facts, np.nan)) == 32
    assert reached(facts.assign(time=facts["tail"] * 1.0), 50.0) == set(range(34, 66))


def test_it_learns_a_rule_of_three_links_and_shows_the_path():
    parents, ancestors = families()
    save(train=parents + ancestors[40:], valid=ancestors[:20], test=ancestors[20:40])

    result = xp.run("kg-paths", "data", settings={"epochs": 15, "hops": 3})

    assert result.extra["test"]["hits_at_1"] > 0.9
    path = "20.0 -[parent]-> 20.1 -[parent]-> 20.2 -[parent]-> 20.3"
    assert xp.explain(result.name, 2, test=True).evidence[0].endswith(path)


def test_words_in_its_name_lead_to_and_from_an_entity_that_training_lacks():
    lands = ["".join(each) for each in np.random.default_rng(0).choice(list("abcdefgh"), (120, 8))]
    facts = [(f"Police ({land})", "serves", f"{land.title()}") for land in lands]
    known = [(end, "is", "known") for fact in facts[::4] for end in fact[::2]]
    save(train=facts[40:] + known, valid=facts[:20], test=facts[20:40])

    named, blind = (
        xp.run("kg-paths", "data", settings={"epochs": 40, "hops": 2, "words": words})
        for words in (True, False)
    )

    assert named.extra["test"]["mrr"] > 0.9 > 0.3 > blind.extra["test"]["mrr"]


def test_codes_and_common_prefixes_are_no_words():
    names = [f"http://example.org/Q{n}" for n in range(20)] + ["/m/027rn", "/m/027rn_x", "0012"]
    words = shared_words(pd.Index([*names, "New_York", "york minster", "Köln", "KÖLN Köln"]))
    assert list(words.items()) == [(26, "köln"), (25, "köln"), (24, "york"), (23, "york")]


@pytest.mark.parametrize("horizon", [None, 4.0])
def test_a_fact_that_is_asked_about_is_hidden_with_its_copies_and_its_future(monkeypatch, horizon):
    facts = pd.DataFrame({"head": range(60), "relation": 0, "tail": range(60, 120)})
    facts, loss, seen = facts.assign(time=np.arange(60.0)), Paths.loss, []

    def watched(model, inputs, y):
        seen.append(np.isin(y, model.links_.targets).any())
        assert not horizon or 0 < inputs[2].min() - model.links_.times.max() <= horizon
        return loss(model, inputs, y)

    monkeypatch.setattr(Paths, "loss", watched)
    with using(resources=graph.Outline(horizon=horizon)):
        model, _ = fitted(pd.concat([facts, facts], ignore_index=True), epochs=3, hops=1)

    assert seen and not any(seen) and len(model.links_.targets) == 2 * len(facts)


def test_a_querys_scores_do_not_depend_on_its_batch_and_new_names_get_scores():
    rng = np.random.default_rng(0)
    facts = pd.DataFrame(rng.integers([200, 3000, 200], size=(900, 3)), columns=TRIPLE)
    model, rows = fitted(facts, epochs=1, links=64)
    rows = rows.drop(columns="answer")[:20].copy()
    rows.loc[0, ["entity", "relation"]] = graph.UNKNOWN

    together = model.predict(xp.Blocks({"rows": rows}))

    alone = [model.predict(xp.Blocks({"rows": rows[n : n + 1]}))[0] for n in range(20)]
    assert np.isfinite(together).all() and np.allclose(together, alone, atol=1e-3)


@pytest.mark.parametrize("held_out", ["pairs", "facts"])
def test_the_blend_marks_linked_entities_down_only_where_whole_pairs_are_held_out(held_out):
    """Who likes someone also knows them, and both have a friend in common."""
    rng = np.random.default_rng(0)
    pairs = {(a, (a + step) % 90) for a in range(90) for step in rng.choice(range(1, 7), 4)}
    knows, likes = ([(a, name, b) for a, b in sorted(pairs)] for name in ("knows", "likes"))
    is_held = rng.random(len(pairs)) < 0.25
    held = [fact for fact, out in zip(likes, is_held, strict=True) if out]
    hidden = {*held, *((a, "knows", b) for a, _, b in held if held_out == "pairs")}
    save(
        train=[each for each in knows + likes if each not in hidden],
        valid=held[::2],
        test=held[1::2],
    )

    result = xp.run("kg", "data", settings=SHORT)

    weights = {each["name"].rpartition("-")[0]: each["weight"] for each in result.extra["members"]}
    assert set(weights) == {"kg-paths", "kg-complex", "kg-unlinked"}
    best = result.extra["best_member"]["score"]
    assert result.score > (best + 0.03 if held_out == "pairs" else 0.9)
