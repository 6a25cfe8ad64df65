from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import ndcg_score

import xp
from support import experiment, out_of_fold
from xp.tasks.summaries import keep

ROWS = st.tuples(st.integers(0, 4), st.integers(0, 3), st.sampled_from([-1, 0, 0.5, 1, 2.5]))


def ndcg(groups, gains, scores, cutoff=None):
    truth = xp.Truth(pd.RangeIndex(len(gains)), np.array(gains, dtype=float), np.array(groups))
    return xp.ndcg(cutoff)(truth, np.array(scores, dtype=float)[:, None])


@given(st.lists(ROWS, min_size=1, max_size=30), st.sampled_from([None, 1, 3]))
def test_ndcg_is_scikit_learns_where_both_are_defined_and_otherwise_one(rows, cutoff):
    table = pd.DataFrame(rows, columns=["group", "gain", "score"])
    expected = [
        ndcg_score([part["gain"]], [part["score"]], k=cutoff)
        if len(part) > 1 and part["gain"].any()
        else 1
        for _, part in table.groupby("group")
    ]
    assert ndcg(*table.to_numpy().T, cutoff) == pytest.approx(np.mean(expected))


def test_tied_scores_earn_nothing_from_the_order_of_rows():
    best_first, worst_first = (ndcg([0] * 3, gains, [1] * 3) for gains in ([2, 1, 0], [0, 1, 2]))
    assert best_first == worst_first < 0.82


def test_a_group_is_never_split_between_batches():
    grades, seen = xp.Grades("query"), []
    grades.batch_size = 4
    rows = pd.DataFrame({"query": list("abcabcddddde"), "x": np.arange(12.0)})

    def scorer(batch):
        seen.append(set(batch["query"]))
        return batch[["x"]].to_numpy()

    assert keep(grades, scorer, rows).ravel().tolist() == list(range(12))
    assert len(seen) > 1
    assert sum(map(len, seen)) == 5


def test_a_group_is_never_split_between_the_pieces_of_a_file():
    groups = pd.Series([0, 0, 1, 2, 1, 2, 3])
    rows = groups.to_frame("group")
    pieces = xp.Grades.whole_groups(iter([rows[:3], rows[3:4], rows[4:]]), groups)
    assert [piece.index.tolist() for piece in pieces] == [[0, 1], [2, 3, 4, 5, 6]]


def searches(folder="data", **task):
    """Shuffled rows, so that no query's results lie together."""
    task = xp.Ranking(group="query", target="relevance", **task)
    Path(folder).mkdir()
    task.write_sample(Path(folder))
    for path in Path(folder).iterdir():
        pd.read_csv(path).sample(frac=1, random_state=0).to_csv(path, index=False)
    return task


@pytest.mark.parametrize(
    "model",
    [Ridge(), LogisticRegression(), xp.LightGBM(), xp.LightGBM(objective="lambdarank")],
    ids=["regressor", "classifier", "boosting", "lambdarank"],
)
def test_any_kind_of_model_ranks_a_table(model):
    task = searches(grades=["poor", "fair", "Fine"])

    result = xp.run(experiment(task=task, model=model), "data", folds=3)

    scored = xp.score(result.run_id, "data/answers.csv")
    assert result.metric == "ndcg"
    assert min(result.score, scored.score) > 0.93  # a random order scores 0.78
    assert list(pd.read_csv(result.submission)) == ["id", "relevance"]
    again = xp.predict(result.run_id, "data", "again.csv")
    assert again.submission.read_bytes() == result.submission.read_bytes()


def test_folds_keep_queries_whole_and_a_cutoff_names_the_metric():
    result = xp.run(experiment(task=searches(cutoff=3), model=Ridge()), "data")
    rows = out_of_fold(result)
    assert result.metric == "ndcg_at_3"
    assert rows.groupby(rows["id"].astype(int) // 8)["fold"].nunique().max() == 1


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"group": None}, "--set group=COLUMN"),
        ({"grades": ["0", "1"]}, r"line \d+, column 'relevance': '2' is not one of 0, 1"),
        ({"target": "age"}, r"line \d+, column 'age': .* is negative"),
        ({"metric": "accuracy"}, "accuracy cannot judge"),
    ],
)
def test_what_is_no_ranking_is_refused(settings, problem):
    task = searches().set_params(**settings)
    with pytest.raises(xp.InputError, match=problem):
        xp.run(experiment(task=task, model=Ridge()), "data")
