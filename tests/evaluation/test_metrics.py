import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats
from sklearn import metrics as reference
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import xp
from xp.evaluation import bootstrap, metrics

REFERENCES = {
    "roc_auc": lambda y, p: reference.roc_auc_score(
        y, p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr"
    ),
    "balanced_accuracy": lambda y, p: reference.balanced_accuracy_score(y, p.argmax(1)),
    "f1_macro": lambda y, p: reference.f1_score(y, p.argmax(1), average="macro"),
    "f1_weighted": lambda y, p: reference.f1_score(y, p.argmax(1), average="weighted"),
    "matthews_corrcoef": lambda y, p: reference.matthews_corrcoef(y, p.argmax(1)),
    "map@2": lambda y, p: np.mean(
        [
            sum((name == true) / place for place, name in enumerate(best[:2], start=1))
            for true, best in zip(y, (-p).argsort(kind="stable"), strict=True)
        ]
    ),
    "qwk": lambda y, p: reference.cohen_kappa_score(y, p, weights="quadratic", labels=range(4)),
    "spearman": lambda y, p: stats.spearmanr(y, p).statistic,
    "smape": lambda y, p: 100 * np.mean([2 * abs(a - b) / (a + b) for a, b in np.c_[y, p]]),
    "pinball@0.9": lambda y, p: reference.mean_pinball_loss(y, p, alpha=0.9),
    "mcrmse": reference.root_mean_squared_error,
    "log_loss": reference.log_loss,
    "accuracy": lambda y, p: reference.accuracy_score(y, p.argmax(1)),
    "f1": lambda y, p: reference.f1_score(
        y, p.argmax(1), average="binary" if p.shape[1] == 2 else "macro"
    ),
    "rmse": reference.root_mean_squared_error,
    "rmsle": reference.root_mean_squared_log_error,
    "mae": reference.mean_absolute_error,
}


@pytest.mark.parametrize("name", REFERENCES)
@settings(max_examples=8)
@given(seed=st.integers(0, 1000), classes=st.integers(2, 4))
def test_a_metric_and_its_resampling_agree_with_scikit_learn(name, seed, classes):
    rng, metric = np.random.default_rng(seed), xp.find_metric(name)
    if name in ("qwk", "spearman"):
        labels, full = np.arange(40.0) % 4, rng.integers(4, size=(40, 1)).astype(float)
    elif metric.needs == "values":
        labels, full = rng.random(40), rng.random((40, 1))
    else:
        labels, votes = np.arange(40) % classes, rng.integers(1, 4, (40, classes))  # many ties
        full = votes / votes.sum(axis=1, keepdims=True)
    truth, ours = xp.Truth(pd.RangeIndex(40), labels), full[:, 1:] if full.shape[1] == 2 else full
    counts = np.append(np.ones(4, dtype=int), rng.integers(3, size=36))
    drawn = np.repeat(np.arange(40), counts)

    assert metric(truth, ours) == pytest.approx(REFERENCES[name](labels, full))
    assert metric.resampled(truth, ours)(counts) == pytest.approx(
        REFERENCES[name](labels[drawn], full[drawn])
    )
    weighted = xp.Truth(truth.ids, labels, weights=counts / 7)  # a weight is as good as copies
    assert metric(weighted, ours) == pytest.approx(REFERENCES[name](labels[drawn], full[drawn]))
    assert metric.resampled(weighted, ours)(counts) == pytest.approx(
        metric.resampled(truth, ours)(counts**2)
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", reference.get_scorer_names())
def test_every_scorer_of_scikit_learn_gives_its_number(name):
    rng, metric = np.random.default_rng(0), xp.find_metric(name)
    X = rng.random((60, 1))
    y = 2 + X[:, 0] + rng.random(60)
    if metric.needs == "values":
        model = LinearRegression().fit(X, y)
        predictions = model.predict(X)[:, None]
    elif name.endswith("_samples"):
        y = np.c_[y > 3, y > 2.7].astype(int)
        predictions = (model := KNeighborsClassifier().fit(X, y)).predict(X).astype(float)
    else:
        has_many = name.endswith(("macro", "weighted", "ovo", "ovr", "top_k_accuracy"))
        model = LogisticRegression(C=100).fit(X, y := np.digitize(y, [2.8, 3.2][: 1 + has_many]))
        predictions = model.predict_proba(X)[:, 1 - has_many :]
    found = metric(xp.Truth(pd.RangeIndex(60), y), predictions)
    assert found == pytest.approx(reference.get_scorer(name)(model, X, y))


def test_gini_scores_classes_and_values():
    rng, gini = np.random.default_rng(0), xp.find_metric("gini")
    y, scores = rng.integers(2, size=50), rng.integers(9, size=(50, 1))
    found = gini(xp.Truth(pd.RangeIndex(50), y), scores)
    assert found == pytest.approx(2 * reference.roc_auc_score(y, scores) - 1)

    def lorenz(values, order):
        return (values[np.argsort(-order)].cumsum() / values.sum()).sum() - (len(values) + 1) / 2

    y, scores = rng.exponential(size=(2, 50))
    found = gini(xp.Truth(pd.RangeIndex(50), y), scores[:, None])
    assert found == pytest.approx(lorenz(y, scores) / lorenz(y, y))
    assert [gini.suited_to(count).needs for count in (2, 50)] == ["probabilities", "values"]


def test_a_column_wise_mean_is_not_pooled():
    truth, predictions = xp.Truth(pd.RangeIndex(2), np.zeros((2, 2))), np.array([[1.0, 3.0]] * 2)
    for name in ("mcrmse", "mean_columnwise_rmse"):
        assert xp.find_metric(name)(truth, predictions) == 2


def test_a_users_metric_hides_a_newer_one_of_its_name_and_must_take_weights(monkeypatch):
    monkeypatch.setattr(metrics, "METRICS", dict(metrics.METRICS))
    options = {"greater_is_better": False, "needs": "values"}
    xp.metric("smape", **options)(lambda true, predicted: 7.0)
    xp.metric("bias", **options)(lambda y, p, sample_weight: np.average(p - y, None, sample_weight))
    plain, predictions = xp.Truth(pd.RangeIndex(2), np.zeros(2)), np.array([[0.0], [4.0]])
    weighted = xp.Truth(plain.ids, plain.labels, weights=np.array([3.0, 1.0]))

    assert xp.find_metric("smape")(plain, predictions) == 7
    assert xp.find_metric("bias")(weighted, predictions) == 1
    with pytest.raises(xp.InputError, match="smape has no parameter `sample_weight`"):
        xp.find_metric("smape")(weighted, predictions)


@pytest.mark.parametrize(
    ("name", "message"),
    [("map@0", "map@3"), ("pinball@90", "between 0 and 1"), ("balanced_acuracy", "balanced_accu")],
)
def test_a_wrong_name_is_refused_with_a_right_one(name, message):
    with pytest.raises(xp.InputError, match=message):
        xp.find_metric(name)


def test_the_standard_error_counts_a_group_as_one():
    errors = np.repeat(np.random.default_rng(0).random(50), 20)
    alone = xp.Truth(pd.RangeIndex(1000), np.zeros(1000))
    grouped = xp.Truth(alone.ids, alone.labels, np.repeat(np.arange(50), 20))
    for truth, units in [(alone, 1000), (grouped, 50)]:
        found = bootstrap.standard_error(xp.find_metric("mae"), truth, errors[:, None])
        assert found == pytest.approx(errors.std() / np.sqrt(units), rel=0.2)
