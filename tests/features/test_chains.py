"""Feature sets one after another, in xp and in scikit-learn's pipelines."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import xp
from support import customers, experiment, lay_out
from xp.features import blocks


def rows_and_labels(rows=300):
    table, rng = customers(rows), np.random.default_rng(0)
    y = (table.pop("churned") == "yes").to_numpy(int)
    fillers = (" ".join(rng.choice(list("abcdefgh"), 5)) for _ in y)
    return table.drop(columns="id").assign(
        shop=rng.integers(150, size=rows).astype(str),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(700, size=rows), unit="D"),
        tip=np.where(rng.random(rows) < 0.3, np.nan, rng.random(rows)),
        review=[
            f"{rest} {['fine', 'awful'][label]}" for rest, label in zip(fillers, y, strict=True)
        ],
    ), y


def test_a_selector_in_the_list_chooses_among_the_sets_before_it_within_each_fold():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(160, 300)).round(2)).add_prefix("n")
    table = pd.concat([customers(160)[["id", "city"]], noise], axis=1)
    folder = lay_out(table.assign(y=rng.integers(2, size=160)), test_rows=20)
    selecting = experiment(features=[xp.Columns(), SelectKBest()])

    result = xp.run(selecting, folder, folds=2, settings={"features.select_kbest.k": 15})

    assert result.score < 0.65  # chosen on all rows, these columns would score over 0.8
    again = xp.predict(result.run_id, folder, "again.csv")
    assert again.submission.read_text() == result.submission.read_text()


def test_a_selector_judges_target_means_cross_fitted_and_keeps_columns_as_they_were():
    X, y = rows_and_labels()
    chain = xp.Chain(
        [xp.Columns(["city", "x", "tip"]), xp.TargetEncoding("shop", 0)], SelectKBest(k=2)
    )
    kept = chain.fit_transform(X, y)
    assert list(kept) == list(chain.get_feature_names_out()) == ["city", "x"]
    pd.testing.assert_frame_equal(chain.transform(X[5:6]), kept[5:6])
    assert kept["city"].dtype == "category"


def test_selection_for_values_and_for_several_targets():
    X, _ = rows_and_labels()
    chain = xp.Chain(xp.Columns(["noise", "tip", "x"]), SelectKBest(k=1))
    assert list(chain.fit_transform(X, X["x"] ** 3)) == ["x"]
    assert list(chain.fit_transform(X, X[["x", "noise"]] ** 3)) == ["noise", "x"]


def test_selection_keeps_words_sparse():
    X, y = rows_and_labels()
    kept = xp.Chain([xp.Words(), xp.Columns(["city"])], SelectKBest(k=2)).fit_transform(X, y)
    assert sparse.issparse(kept) and kept.shape == (300, 2)
    np.testing.assert_array_equal(kept.toarray() > 0, np.c_[y, 1 - y])


def test_any_transformer_or_feature_set_may_follow():
    X, y = rows_and_labels()
    reduced = xp.Chain([xp.Columns(), xp.Words()], TruncatedSVD(3)).fit(X, y)
    assert reduced.transform(X[:4]).shape == (4, 3)
    assert reduced.get_feature_names_out()[-1] == "truncatedsvd2"
    by_month = xp.Chain(xp.Dates(), xp.TargetEncoding("day month"))
    assert list(by_month.fit_transform(X, y)) == ["day month target 1"]


def test_a_transformer_that_meets_text_is_told_how_to_get_numbers():
    with pytest.raises(xp.InputError, match=r"xp.Chain\(xp.Columns\(\), PCA"):
        xp.run(experiment(features=[xp.Columns(), PCA()]), lay_out(), folds=2)


def test_target_means_do_not_leak_inside_a_pipeline():
    X, y = rows_and_labels()
    model = make_pipeline(xp.TargetEncoding("shop", 0), StandardScaler(), LogisticRegression())
    assert abs(model.fit(X, pd.Series(y))[-1].coef_.item()) < 0.4
    assert cross_val_score(model, X, y, cv=2, scoring="neg_log_loss").mean() > -0.75


def test_built_in_sets_name_their_columns_and_join_in_a_union():
    X, y = rows_and_labels()
    sets = [xp.Columns(["x", "noise"]), xp.Counts(), xp.Dates(), xp.Missing(), xp.TargetEncoding()]
    sets += [xp.GroupAggregates("city"), xp.Topics(size=2), xp.Words(), xp.CodeStatistics()]
    for table in (X, X[["x", "noise", "city"]]):  # most have nothing to give for the second
        union = make_union(*sets)
        joined = union.fit_transform(table, y)
        assert joined.shape == (300, len(set(union.get_feature_names_out())))
        assert union.transform(table[:2]).shape == (2, joined.shape[1])
    framed = make_pipeline(xp.Dates(), StandardScaler()).set_output(transform="pandas")
    assert list(framed.fit_transform(X)) == list(framed.get_feature_names_out())


@pytest.mark.parametrize("sort", [lambda X: X.sort_values("x"), lambda X: X.sort_index(), None])
@pytest.mark.parametrize("ids", ["aaaa", "baba"])
def test_a_feature_set_that_sorts_rows_is_put_back_in_order_where_ids_repeat(sort, ids):
    rows = pd.DataFrame({"x": [3, 1, 4, 2]}, index=list(ids))
    block = blocks.transform("sorted", FunctionTransformer(sort), rows)
    pd.testing.assert_frame_equal(block, rows)
