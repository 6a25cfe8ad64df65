from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xp
from support import write
from xp_experiments.knowledge_graph.data import sample
from xp_experiments.knowledge_graph.evaluation import ranking, target
from xp_experiments.knowledge_graph.models.factorisations import ComplEx
from xp_experiments.knowledge_graph.task import KnowledgeGraph


class Constant(xp.Model):
    value: float = 0.0

    def fit(self, X, y, sample_weight=None):
        self.entities_ = max(X["rows"]["entity"].max(), y.max()) + 1
        return self

    def predict(self, X):
        assert "answer" not in X["rows"]
        return np.full((len(X), self.entities_), self.value)


def run(model, **files):
    for name, text in files.items():
        write(f"data/{name}.txt", text.replace(" ", "\t"))
    experiment = type("Trial", (xp.Experiment,), {"task": KnowledgeGraph(), "model": model})
    return xp.run(experiment, "data")


@pytest.mark.parametrize("is_dated", [False, True])
def test_ranks_and_best_entities_match_a_plain_loop(project, monkeypatch, is_dated):
    monkeypatch.setattr(ranking, "_SCORES_IN_CACHE", 0)
    monkeypatch.setattr(ranking, "_MOST_SCORES", 100)  # so that there are several batches
    sample.write_sample(project)
    splits = {}
    for path in project.glob("*.txt"):
        facts = [line.split("\t")[: 3 + is_dated] for line in path.read_text().splitlines()]
        path.write_text("".join("\t".join(fact) + "\n" for fact in facts))
        splits[path.stem] = [tuple(fact) for fact in facts]
    task = KnowledgeGraph()
    test = task.read(project).test
    names = list(task.target_.names.entities)
    scores = np.random.default_rng(0).integers(12, size=(test.rows.index.max() + 1, len(names)))

    kept = task.target_.keep(lambda rows: scores[rows.index].astype(np.float32), test.rows)

    known = set(splits["train"]) - set(splits["test"]) | set(splits["valid"])
    for query, row in zip(test.layout.itertuples(), kept, strict=True):
        fact, end = splits["test"][query.line - 1], 0 if query.side else 2
        facts = [(*fact[:end], name, *fact[end + 1 :]) for name in names]
        scored = pd.Series(scores[query.Index], index=names)
        is_wrong = [each == fact or each not in {*known, *splits["test"]} for each in facts]
        assert row[target.RAW_RANK] == scored.rank(ascending=False)[fact[end]]
        assert row[target.RANK] == scored[is_wrong].rank(ascending=False)[fact[end]]
        news = scored[[each not in known for each in facts]]
        best = [names[int(code)] for code in row[target.ENTITIES]]
        assert news[best].tolist() == news.nlargest(10).tolist() == row[target.SCORES].tolist()


def test_a_constant_model_ranks_in_the_middle_and_unseen_entities_count():
    result = run(Constant(), train="a r b\nc r d\n", valid="a r d\n", test="b r new\nc s a\n")

    assert result.score == pytest.approx(1 / 2.5)  # among 4 of the 5, on both sides
    assert result.extra["test"] == {
        "mrr": pytest.approx(1 / 3),
        "mean_rank": 3,
        "hits_at_1": 0,
        "hits_at_3": 1,
        "hits_at_10": 1,
        "facts": 2,
        "unseen_entities": 1,
        "facts_with_unseen_entities": 1,
    }
    assert xp.score(result.run_id, "data/test.txt").score == pytest.approx(1 / 3)


def test_nan_scores_are_an_error():
    with pytest.raises(xp.XpError, match="NaN"):
        run(Constant(np.nan), train="a r b\n", valid="b r a\n")


def test_the_submission_leaves_out_what_is_known_on_that_date():
    train = "a r b 2014-01-01\na r c 2014-01-02\n"
    test = "a r e 2014-01-01\n\n? r c 2014-01-02\n"
    result = run(Constant(), train=train, valid="a r d 2014-01-01\n", test=test)

    lines = [line.split("\t") for line in Path(result.submission).read_text().splitlines()]

    assert [(*line[:2], "".join(sorted(line[2:]))) for line in lines] == [
        ("1", "head", "abcde"),
        ("1", "tail", "ace"),
        ("3", "head", "bcde"),
    ]


def test_a_held_out_fact_is_never_trained_on():
    held_out = {"valid": "c r a\n", "test": "d r b\n"}
    clean = run(ComplEx(epochs=2), train="a r b\nb r c\n", **held_out)
    leaky = run(ComplEx(epochs=2), train="d r b\na r b\nc r a\nb r c\nd r b\n", **held_out)

    assert "Left out of training: 3 facts that are validation or test facts too." in leaky.notes
    assert leaky.extra["test"] == clean.extra["test"]
    assert leaky.extra["test"]["unseen_entities"] == 1
    with pytest.raises(xp.InputError, match=r"Every fact of .* is a validation or test fact too"):
        run(Constant(), train="c r a\n", **held_out)


@pytest.mark.parametrize("width", [3, 352, 1001])
def test_the_best_of_a_row_are_those_that_sorting_finds(width):
    scores = np.random.default_rng(0).normal(size=(50, width)).astype(np.float32)
    scores[0, -1] = 9

    values, columns = ranking.best(scores, 10)

    np.testing.assert_array_equal(columns, np.argsort(-scores)[:, :10])
    np.testing.assert_array_equal(values, -np.sort(-scores)[:, :10])
