import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn import metrics as reference

import xp
from xp.evaluation import bootstrap

REFERENCES = {
    "roc_auc": lambda y, p: reference.roc_auc_score(
        y, p[:, 1] if p.shape[1] == 2 else p, multi_class="ovr"
    ),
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
@given(seed=st.integers(0, 1000), classes=st.integers(2, 4))
def test_a_metric_and_its_resampling_agree_with_scikit_learn(name, seed, classes):
    rng, metric = np.random.default_rng(seed), xp.find_metric(name)
    if metric.needs == "values":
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


def test_the_standard_error_counts_a_group_as_one():
    errors = np.repeat(np.random.default_rng(0).random(50), 20)
    alone = xp.Truth(pd.RangeIndex(1000), np.zeros(1000))
    grouped = xp.Truth(alone.ids, alone.labels, np.repeat(np.arange(50), 20))
    for truth, units in [(alone, 1000), (grouped, 50)]:
        found = bootstrap.standard_error(xp.find_metric("mae"), truth, errors[:, None])
        assert found == pytest.approx(errors.std() / np.sqrt(units), rel=0.2)
