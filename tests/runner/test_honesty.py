"""The rules under "Honest scores", each on an input where breaking it would show."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xp
from support import customers, experiment, lay_out, out_of_fold


def noise_table(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, columns)).round(3)).add_prefix("c")
    return table.rename_axis("id").reset_index().assign(target=rng.integers(2, size=rows))


class Spy(xp.Model):
    """Predicts one half, and notes what it was given."""

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.array([0, 1])
        for name, block in X.named.items():
            xp.current().report.numbers[name] = float(np.max(block))
        xp.current().report.note(str(xp.current().report.numbers))
        return self

    def predict_proba(self, X):
        return np.full((len(X), 2), 0.5)


def test_selecting_columns_among_noise_scores_near_chance():
    data = lay_out(noise_table(100, 2000), test_rows=0)
    assert xp.run(experiment(features=[SelectKBest(k=20)]), data).score < 0.65


def test_target_encoding_of_noise_scores_near_chance():
    table = noise_table(200, 1).assign(c0=lambda t: np.where(t.c0 > 0, "a", "b"))
    encoded = experiment(features=[xp.TargetEncoding("c0")], model=xp.LightGBM(min_child_samples=1))
    assert 0.35 < xp.run(encoded, lay_out(table, test_rows=0)).score < 0.62


class Remembers(xp.CrossFitted):
    def fit(self, X, y=None):
        self.seen_ = X.index
        return self

    def transform(self, X):
        return X.index.isin(self.seen_).astype(float)


@pytest.mark.parametrize(
    "wrap", [lambda each: each, lambda each: make_pipeline(each, "passthrough")]
)
def test_a_cross_fitted_set_never_describes_a_row_from_its_own_label(wrap):
    result = xp.run(experiment(features={"own": wrap(Remembers())}, model=Spy()), lay_out())
    assert "{'own': 0.0}" in result.notes
    assert not any("1.0" in note for note in result.notes)


class CountsRows(xp.LabelFree):
    def fit(self, X, y=None):
        assert y is None and "churned" not in X
        self.rows_, self.latest_ = len(X), X["noise"].max()
        return self

    def transform(self, X):
        return np.full(len(X), float(self.rows_))


def test_a_label_free_set_is_fitted_once_with_the_test_rows():
    result = xp.run(experiment(features={"rows": CountsRows()}, model=Spy()), lay_out())
    assert "{'rows': 300.0}" in result.notes
    assert [step for step in result.computed if step.startswith("features")] == [
        "features.rows",
        "features.rows, test rows",
    ]


def test_folds_by_time_see_only_the_past_and_skip_the_earliest_rows():
    table = customers(300).assign(noise=np.arange(300)[::-1])
    timed = experiment(task=xp.Table(time="noise"), features={"rows": CountsRows()}, model=Spy())
    result = xp.run(timed, lay_out(table), settings={"horizon": "equal"})

    seen = [note for note in result.notes if note.startswith("{")]
    assert seen == [f"{{'rows': {rows}.0}}" for rows in (40, 80, 120, 160, 200, 240)]
    scored = out_of_fold(result).merge(table, on="id")
    assert sorted(scored.noise) == list(range(40, 240))
    assert scored.sort_values("noise").fold.is_monotonic_increasing


class Mirrors(xp.Augmentation):
    def extra_rows(self, X, y):
        return X, y, np.full(len(y), 0.5)


def test_augmentation_stays_inside_the_fold():
    features = [xp.Columns(), xp.TargetEncoding("c0"), Mirrors()]
    memoriser = experiment(features=features, model=KNeighborsClassifier(1))
    assert xp.run(memoriser, lay_out(noise_table(300, 4), test_rows=0)).score < 0.6


@pytest.mark.parametrize(
    "model", [xp.LightGBM(), make_pipeline(StandardScaler(), KNeighborsClassifier())]
)
def test_changing_a_folds_labels_in_the_file_leaves_its_predictions(model):
    table = customers()
    table[["id"]].assign(fold=np.arange(len(table)) % 3).to_csv("folds.csv", index=False)
    flipped = table.copy()
    flipped.loc[::3, "churned"] = flipped.churned[::3].map({"yes": "no", "no": "yes"})
    recipe = experiment(features=[xp.Columns(), xp.TargetEncoding("city")], model=model)

    before, after = (
        out_of_fold(xp.run(recipe, lay_out(each, name), folds="folds.csv"))
        for name, each in [("a", table), ("b", flipped)]
    )

    same = before["predicted yes"] == after["predicted yes"]
    assert same[before.fold == 0].all() and not same.all()


def test_folds_ignore_the_order_of_the_file_and_follow_the_seed():
    def folds(table, name, seed):
        result = xp.run(
            experiment(task=xp.Table("churned")), lay_out(table, name, test_rows=0), seed=seed
        )
        return out_of_fold(result).set_index("id").fold.sort_index()

    table = customers()
    assert folds(table, "a", 0).equals(folds(table.sample(frac=1, random_state=0), "b", 0))
    assert not folds(table, "a", 0).equals(folds(table, "a", 1))


def test_a_group_never_spans_two_folds():
    table = customers()
    result = xp.run(experiment(task=xp.Table(group="noise")), lay_out(table))
    assert out_of_fold(result).merge(table, on="id").groupby("noise").fold.nunique().max() == 1


def test_a_file_of_folds_that_splits_a_group_is_pointed_out():
    customers()[["id"]].assign(fold=np.arange(300) % 2).to_csv("folds.csv", index=False)
    result = xp.run(experiment(task=xp.Table(group="noise")), lay_out(), folds="folds.csv")
    assert "folds.csv splits groups across folds, which flatters the score." in result.notes


def test_the_same_run_twice_gives_the_same_predictions_without_the_cache():
    from sklearn.ensemble import RandomForestClassifier

    forest, data = experiment(model=RandomForestClassifier(10)), lay_out()
    first = xp.run(forest, data)
    xp.cache(clear=True)
    second = xp.run(forest, data)
    assert second.computed == first.computed
    assert second.submission.read_text() == first.submission.read_text()


def test_a_frame_that_comes_back_in_another_order_is_joined_by_id():
    class Sorted(xp.LabelFree):
        def transform(self, X):
            return X[["x"]].sort_values("x")

    data = lay_out()
    straight = xp.run(experiment(features=[xp.Columns(["x"])]), data)
    assert xp.run(experiment(features=[Sorted()]), data).score == straight.score
