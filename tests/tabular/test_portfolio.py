"""The members of `tabular`, their blend and the time budget."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import xp
from support import lay_out
from xp.core.context import using
from xp_experiments.tabular.kernel import Kernel
from xp_experiments.tabular.linear import Linear
from xp_experiments.tabular.mlp import Mlp
from xp_experiments.tabular.neighbours import Neighbours

smooth_models = pytest.mark.parametrize("model", [Kernel, Linear, Mlp])


def shops(rows=400):
    """Columns on wild scales, with gaps, and the signal that they carry."""
    rng = np.random.default_rng(0)
    size, kind = rng.uniform(-2, 2, rows), rng.choice(["kiosk", "mall", "stall"], rows)
    X = pd.DataFrame(
        {"size": size * 1e9, "kind": pd.Categorical(kind), "noise": rng.normal(size=rows)}
    )
    X.loc[::7, "noise"], X.loc[3, "noise"] = np.nan, np.inf
    return X, np.abs(size) + (kind == "mall")


@smooth_models
def test_each_model_learns_a_bent_skewed_target(model):
    X, signal = shops()
    y = np.exp(1.5 * signal)
    assert r2_score(y[300:], model().fit(X[:300], y[:300]).predict(X[300:])) > 0.9


@smooth_models
def test_each_model_learns_classes_with_a_gap_and_a_rare_one(model):
    X, signal = shops()
    y = np.where(signal > 1.2, 3, 0)
    y[0] = 1
    fitted = model().fit(X[:300], y[:300], np.ones(300))
    assert fitted.classes_.tolist() == [0, 1, 3]
    np.testing.assert_allclose(fitted.predict_proba(X[300:]).sum(axis=1), 1, rtol=1e-5)
    assert (fitted.predict(X[300:]) == y[300:]).mean() > 0.9


@smooth_models
def test_each_model_copes_with_nothing_to_learn(model):
    X, _ = shops(10)
    assert model().fit(X, np.full(10, 2.5)).predict(X).tolist() == [2.5] * 10
    assert model().fit(X, np.ones(10, int)).predict(X).tolist() == [1] * 10
    assert np.isfinite(model().fit(X[["size"]] * 0, np.arange(10.0)).predict(X[["size"]])).all()


def test_a_model_that_samples_its_rows_samples_their_groups_too(monkeypatch):
    X, signal = shops()
    monkeypatch.setattr(Linear, "row_limit", lambda self, X: 200)
    with using(groups=np.arange(400) // 4) as context:
        assert r2_score(signal, Linear().fit(X, signal).predict(X)) > 0.9
    assert context.report.notes == ["Linear learns from 200 of the rows."]


def test_the_blender_prefers_the_better_of_two_members_that_accuracy_cannot_part():
    labels = np.arange(200) % 2
    members = np.stack([0.05 + 0.9 * labels, 0.45 + 0.1 * labels])[:, :, None]
    truth = xp.Truth(pd.RangeIndex(200), labels)
    objective = xp.Objective(truth, xp.find_metric("accuracy"), xp.Classes("ab"))
    assert xp.SteadyWeights().fit(members, objective).weights_.tolist() == [1, 0]


def messy_table(rows=360):
    """The target follows a word, a weekday and a gap, and nothing else."""
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(700, size=rows), unit="D")
    words = rng.choice(["superb", "dismal"], rows)  # of one length, so only the word tells
    filler = [" ".join(rng.choice(list("abcdefgh"), 5)) for _ in range(rows)]
    is_missing = rng.random(rows) < 0.3
    return pd.DataFrame(
        {
            "id": range(rows),
            "ticket": [f"T-{number}" for number in range(rows)],
            "day": days.strftime("%d.%m.%Y"),
            "review": [f"{rest} {word}" for word, rest in zip(words, filler, strict=True)],
            "tip": np.where(is_missing, np.nan, rng.random(rows)),
            "y": (words == "superb")
            + (days.day_of_week > 4)
            + is_missing * 1.0
            + rng.random(rows) / 10,
        }
    )


def test_tabular_learns_from_text_dates_and_gaps_and_says_what_it_left_out():
    folder = lay_out(messy_table())
    result = xp.run("tabular", folder, folds=3)
    assert xp.score(result.run_id, folder / "answers.csv").score < 0.2
    assert "Left out identifier columns: ticket." in result.notes
    assert len(result.extra["members"]) == 3


def test_free_text_alone_is_enough():
    table = messy_table(200)[["id", "review"]].assign(
        y=lambda t: t["review"].str.endswith("superb")
    )
    assert xp.run("tabular", lay_out(table), folds=2).score > 0.99


def test_a_spent_budget_still_gives_a_submission_and_says_what_was_cut():
    result = xp.run("tabular", lay_out(), settings={"budget": 0.001}, folds=2)
    assert len(pd.read_csv(result.submission)) == 60
    assert "Left out tabular-kernel: the time budget was spent." in result.notes
    assert any("cut training short" in note for note in result.notes)


def houses(rows=1500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((rows, 6)), columns=["north", "east", *"abcd"])
    return X, np.sin(14 * X["north"]) * np.cos(14 * X["east"])


def test_neighbours_find_the_columns_that_place_a_row_and_never_use_its_own_label():
    X, y = houses()
    neighbours = Neighbours()
    described = neighbours.fit_transform(X, y)["target 0 of 3 neighbours"]
    assert sorted(neighbours.used_[:2]) == [0, 1]
    assert r2_score(y, described) > 0.8
    noise = np.random.default_rng(1).normal(size=len(y))
    assert r2_score(noise, Neighbours().fit_transform(X, noise)["target 0 of 3 neighbours"]) < 0


def test_neighbours_keep_no_search_tree_of_other_rows():
    X, y = houses()
    used, unused = (Neighbours().fit(X, y) for _ in range(2))
    used.transform(X)

    assert len(pickle.dumps(used)) < 1.1 * len(pickle.dumps(unused))
    first, second = (
        each.relearn(X[::2], np.asarray(y)[::2]).transform(X) for each in (used, unused)
    )
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize(
    "column", [np.zeros(60), np.full(60, np.nan), np.r_[np.inf, np.ones(59)], ["a", "b"] * 30]
)
def test_neighbours_cope_with_columns_that_place_nothing(column):
    described = Neighbours().fit_transform(pd.DataFrame({"x": column}), np.arange(60.0))
    assert described is None or np.isfinite(described.to_numpy()).all()


def test_the_preset_best_runs_the_wider_portfolio():
    quick = {"length": 0.1, "model.n_estimators": 20}
    result = xp.run("tabular", lay_out(), preset="best", settings=quick, folds=2)
    assert len(result.extra["members"]) == 9
    assert result.score > 0.85
