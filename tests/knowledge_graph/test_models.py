import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone

import xp
from xp.core.context import using
from xp_experiments.knowledge_graph import similarity
from xp_experiments.knowledge_graph.data import graph, sample
from xp_experiments.knowledge_graph.embedding import Embedding
from xp_experiments.knowledge_graph.models import factorisations
from xp_experiments.knowledge_graph.models.factorisations import ComplEx, TNTComplEx
from xp_experiments.knowledge_graph.models.history import History
from xp_experiments.knowledge_graph.models.recurrence import Recurrence
from xp_experiments.knowledge_graph.models.translations import (
    TransD,
    TransE,
    TransH,
    TransR,
    TTransE,
)
from xp_experiments.knowledge_graph.task import KnowledgeGraph
from xp_experiments.knowledge_graph.training import optimizer
from xp_experiments.knowledge_graph.training.fused import FusedTrainer
from xp_experiments.knowledge_graph.training.sampling import BatchSampler
from xp_experiments.knowledge_graph.training.trainer import GraphTrainer


class DistMult(Embedding):
    def move(self, given, relation):
        return given * relation


@pytest.fixture
def problem(project):
    sample.write_sample(project)
    return Problem(project)


class Problem:
    def __init__(self, folder):
        self.task = KnowledgeGraph()
        data = self.task.read(folder)
        self.valid, training = data.rows[data.folds == 0], data.rows[data.folds < 0]
        self.X, self.y = xp.Blocks({"rows": training}), training["answer"].to_numpy()

    def fit(self, model):
        return clone(model).fit(self.X, self.y)

    def mrr(self, model):
        def scorer(rows):
            return self.task.target_.scores(model, xp.Blocks({"rows": rows}))

        kept = self.task.target_.keep(scorer, self.valid)
        return self.task.choose_metric()(xp.Truth(self.valid.index, kept[:, 0]), kept)


def complex_of(vector):
    return torch.complex(vector[0::2], vector[1::2])


def unit(vector):
    return vector / vector.norm()


def transh(w, entity, r):
    normal = unit(w["normals"][r])
    return w["entities"][entity] - normal @ w["entities"][entity] * normal


def transr(w, entity, r):
    return w["entities"][entity] @ w["matrices"][r].view(8, 6)


def transd(w, entity, r):
    outer = torch.outer(w["relation_projections"][r], w["entity_projections"][entity])
    return (outer + torch.eye(6, 8)) @ w["entities"][entity]


def translated(project, order=2):
    return lambda w, h, r, t, _: (
        -(project(w, h, r) + w["relations"][r] - project(w, t, r)).norm(order)
    )


def ttranse(w, h, r, t, time):
    entities, moves = w["entities"], unit(w["relations"][r]) + unit(w["times"][time])
    return -(unit(entities[h]) + moves - unit(entities[t])).norm(1)


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        (TransE(), translated(lambda w, entity, r: w["entities"][entity])),
        (TransH(distance="l1"), translated(transh, 1)),
        (TransR(relation_dimensions=6), translated(transr)),
        (TransD(relation_dimensions=6), translated(transd)),
        (TTransE(distance="l1", normalise="all"), ttranse),
    ],
    ids=lambda each: type(each).__name__,
)
def test_translations_score_by_their_papers_formula_on_both_sides(problem, model, formula):
    model = problem.fit(model.set_params(dimensions=8, inverse=False, epochs=1))
    weights = {name: table.weight.detach() for name, table in model.module_.items()}
    queries = problem.valid[:12]

    scores = model.predict(xp.Blocks({"rows": queries}))

    for candidate in (0, 7):
        facts = graph.facts_of(queries, np.full(12, candidate)).assign(
            time=model.time_codes(queries)[:, 0]
        )
        expected = [formula(weights, *fact) for fact in facts.itertuples(index=False)]
        np.testing.assert_allclose(scores[:, candidate], expected, atol=1e-4)


def test_tntcomplex_scores_by_its_papers_formula(problem):
    model = problem.fit(TNTComplEx(dimensions=8, epochs=1))
    w = {name: table.weight.detach() for name, table in model.module_.items()}
    queries = problem.valid[:6]

    scores = model.predict(xp.Blocks({"rows": queries}))

    for query, time, row in zip(
        queries.itertuples(), model.time_codes(queries)[:, 0], scores, strict=True
    ):
        r = 2 * query.relation + query.side
        relation = complex_of(w["timed_relations"][r]) * complex_of(w["times"][time])
        moved = complex_of(w["entities"][query.entity]) * (relation + complex_of(w["relations"][r]))
        expected = (moved * complex_of(w["entities"][3]).conj()).real.sum()
        assert row[3] == pytest.approx(float(expected), abs=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        *(kind(dimensions=16, epochs=8) for kind in (TransE, TransH, TransR, TransD, TTransE)),
        *(kind(dimensions=16, epochs=8) for kind in (ComplEx, TNTComplEx, DistMult)),
        TransE(dimensions=16, epochs=8, negatives=8, sharing=4),
        TransH(dimensions=16, epochs=8, negatives=5, sharing=1, objective="margin", distance="l1"),
        Recurrence(epochs=4, batch_size=32),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_model_learns_the_sample(problem, model):
    assert problem.mrr(problem.fit(model)) > 0.18  # guessing gives 0.09


@pytest.mark.parametrize(
    "model",
    [
        TransE(distance="l1", normalise="all", inverse=False, sharing=1),
        TransE(distance="l2", normalise="nothing", optimizer="sgd", corrupt="head", sharing=4),
        TTransE(distance="l2", normalise="all", corrupt="either"),
        TTransE(distance="l1", normalise="entities", optimizer="sgd", sharing=1),
        TransH(distance="l1", normalise="all", optimizer="sgd", sharing=1),
        TransH(distance="l2", normalise="nothing", corrupt="tail"),
        TransD(distance="l2", normalise="entities", sharing=2),
        TransD(distance="l1", normalise="nothing", optimizer="sgd"),
    ],
)
def test_the_fused_step_equals_autograd(problem, model):
    model.set_params(objective="margin", negatives=3, dimensions=20, regularisation=0, epochs=1)
    model.module_ = model.build(problem.X, problem.y)
    examples = xp.Examples(problem.X, problem.y, np.linspace(0.5, 2, len(problem.y)))
    fused, plain = model.make_trainer(examples), GraphTrainer(copy.deepcopy(model), examples)
    before = copy.deepcopy(model.module_.state_dict())
    assert isinstance(fused, FusedTrainer)

    for _, batch in list(fused.batches.epoch(np.random.default_rng(0)))[-3:]:
        assert fused.step(batch) == pytest.approx(float(plain.step(batch)), rel=1e-4)

    for name, weights in fused.module.state_dict().items():
        assert not torch.equal(weights, before[name])
        torch.testing.assert_close(weights, plain.module.state_dict()[name], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "measure", [similarity.Dot(), similarity.Euclidean(), similarity.Manhattan()]
)
@pytest.mark.parametrize(
    ("count", "tolerance"), [(70, 1e-4), (1100, 3e-2)]
)  # the second in bfloat16
def test_scoring_all_against_all_equals_the_definition(measure, count, tolerance):
    torch.manual_seed(0)
    vectors = [torch.randn(2, size, 12, requires_grad=True) for size in (32, count)]
    expected, weights = similarity.Similarity.crossed(measure, *vectors), torch.randn(2, 32, count)

    with torch.no_grad(), using(threads=2):
        torch.testing.assert_close(measure.crossed(*vectors), expected, atol=1e-4, rtol=1e-4)
    gradients = torch.autograd.grad((measure.crossed(*vectors) * weights).sum(), vectors)

    for ours, theirs in zip(
        gradients, torch.autograd.grad((expected * weights).sum(), vectors), strict=True
    ):
        assert (ours - theirs).norm() < tolerance * theirs.norm()


def test_a_step_changes_only_the_rows_that_it_reads(problem):
    model = TransE(negatives=2, batch_size=4, epochs=1)
    model.module_ = model.build(problem.X, problem.y)
    trainer = model.make_trainer(xp.Examples(problem.X, problem.y, None))
    before = model.module_["entities"].weight.detach().clone()
    _, batch = next(trainer.batches.epoch(np.random.default_rng(0)))

    trainer.step(batch)

    changed = (model.module_["entities"].weight != before).any(dim=1).nonzero().flatten()
    assert set(changed.tolist()) == {*batch.ends.ravel(), *batch.negatives.ravel()}


@pytest.mark.parametrize("kind", [TransE, TransR])
def test_processes_partition_the_facts(problem, monkeypatch, kind):
    model = kind(batch_size=30)
    model.build(problem.X, problem.y)
    facts = np.c_[np.zeros((500, 2), int), np.arange(500) % 4, np.arange(500)]
    dealt = []
    for process in range(3):
        monkeypatch.setattr(xp.devices, "rank", lambda process=process: process)
        monkeypatch.setattr(xp.devices, "world_size", lambda: 3)
        batches = [
            batch for _, batch in BatchSampler(model, facts, None).epoch(np.random.default_rng(0))
        ]
        dealt.append([batch.times[batch.weights > 0] for batch in batches])
        if model.projects:
            assert all(
                ((b.relations == b.relations[:, :1]) | (b.weights == 0)).all() for b in batches
            )

    assert len({len(steps) for steps in dealt}) == 1
    assert sorted(np.concatenate([rows for steps in dealt for rows in steps])) == list(range(500))


@pytest.mark.parametrize(
    "model", [TNTComplEx(epochs=3, patience=1, dimensions=8, negatives=8), Recurrence(epochs=1)]
)
def test_a_model_learns_nothing_of_validation_or_test_facts(problem, project, model):
    queries = xp.Blocks({"rows": problem.valid.drop(columns="answer")})
    before = problem.fit(model).predict(queries)
    for split in ("valid", "test"):
        Path(f"{split}.txt").write_text(f"a stranger\tignores\tone of {split}\t1999-01-01\n")

    np.testing.assert_array_equal(Problem(project).fit(model).predict(queries), before)


def test_stopping_watches_facts_held_out_of_training(problem):
    with using() as context:
        problem.fit(ComplEx(epochs=60, patience=2, regularisation=0, dimensions=64))
    model = TransE(patience=1)
    model.module_ = model.build(problem.X, problem.y)
    trainer = model.make_trainer(xp.Examples(problem.X, problem.y, None))

    assert 3 <= len(context.report.curves["inner_loss"]) < 60
    assert len(trainer.stopping) + len(trainer.batches.facts) == len(problem.y)
    assert len(trainer.stopping) == len(problem.y) // 10


def test_a_training_fact_is_hidden_from_its_own_query():
    rows = [(0, 0, 1, 5.0), (0, 0, 2, 5.0), (3, 1, 0, 9.0), (0, 0, 1, 6.0), (2, 0, 1, 7.0)]
    facts = pd.DataFrame(rows, columns=["head", "relation", "tail", "time"])
    query = graph.queries_of(facts[:1], graph.TAIL)

    hidden = History(facts, 100).features(query)
    absent = History(facts[1:], 100).features(query.drop(columns="answer"))

    assert hidden.voted[hidden.ballots].tolist() == [2, 1, 3]
    assert hidden.settled.tolist() == [2]
    np.testing.assert_array_equal(hidden.counts[:5, 1:], absent.counts[:5, 1:])
    np.testing.assert_array_equal(hidden.counts[6:, 1], absent.counts[6:, 1])
    latest = History(facts, 2).features(query.drop(columns="answer").assign(time=9.0))
    assert latest.voted[latest.ballots].tolist() == [1, 3]


def test_paths_lead_to_a_partners_partner_on_that_day():
    rows = [(0, 0, 1, 1.0), (1, 0, 2, 1.0), (1, 0, 3, 2.0), (4, 0, 5, 1.0)]
    facts = pd.DataFrame(rows, columns=["head", "relation", "tail", "time"])

    features = History(facts, 100).features(graph.queries_of(facts[:1], 0).drop(columns="answer"))

    reached = [np.flatnonzero(counts).tolist() for counts in features.counts[5:]]
    assert reached == [[0, 2, 3], [0, 2], [0, 2, 3], [0, 2]]


def test_a_temporal_model_refuses_a_graph_without_dates(problem):
    with pytest.raises(xp.InputError, match="needs a date"):
        TTransE().fit(xp.Blocks({"rows": problem.X["rows"].drop(columns="time")}), problem.y)


@pytest.mark.parametrize("is_compiled", [True, False])
@pytest.mark.parametrize("kind", [torch.optim.Adagrad, torch.optim.SGD])
def test_the_row_optimizer_equals_torchs(monkeypatch, kind, is_compiled):
    if not is_compiled:
        monkeypatch.setattr(optimizer.RowOptimizer, "arrays", {})
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Embedding(9, 4, sparse=True), torch.nn.Linear(4, 2))
    theirs = copy.deepcopy(ours)
    theirs[0].sparse = False
    lr_scales = dict.fromkeys(ours.parameters(), 0.5)
    adaptive = kind is torch.optim.Adagrad
    steppers = (
        optimizer.RowOptimizer(lr_scales, 0.2, adaptive=adaptive),
        kind(theirs.parameters(), 0.1),
    )

    for ids in torch.randint(9, (3, 6)):
        theirs.zero_grad()
        for module, stepper in zip((ours, theirs), steppers, strict=True):
            module(ids).square().mean().backward()
            stepper.step()

    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_n3_penalty_has_the_slope_of_its_definition():
    vectors = torch.randn(5, 6, requires_grad=True)
    expected = torch.complex(vectors[:, 0::2], vectors[:, 1::2]).abs().pow(3).sum(dim=1)

    found = factorisations._cubed_moduli(vectors)

    torch.testing.assert_close(found, expected)
    gradients = (
        torch.autograd.grad(each @ torch.arange(5.0), vectors) for each in (found, expected)
    )
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("kind", [TransE, TransH])
def test_weighted_negatives_stand_for_every_entity_once(problem, kind):
    model = kind(negatives=40)
    model.module_ = model.build(problem.X, problem.y)
    batches = model.make_trainer(xp.Examples(problem.X, problem.y, None)).batches
    totals, sets = np.zeros(batches.entities), 0

    for seed in range(60):
        for _, batch in batches.epoch(np.random.default_rng(seed)):
            np.add.at(totals, batch.negatives, np.exp(batch.log_weights))
            sets += len(batch.negatives)

    np.testing.assert_allclose(totals / sets, 1, atol=0.2)
