"""What holds for any rows, however they are dealt into folds."""

import numpy as np
import pandas as pd
from hypothesis import given, strategies as st

import xp
from xp.config.recipe import RunOptions
from xp.core import folds
from xp.splitting.plan import plan_folds

counts, seeds = st.integers(2, 7), st.integers(0, 2**30 - 1)


def codes(most):
    return st.lists(st.integers(0, most), min_size=7, max_size=80).map(np.array)


def imbalance(assignment, count):
    return np.ptp(np.bincount(assignment, minlength=count))


@given(st.integers(7, 200), counts, seeds)
def test_plain_folds_part_the_rows_evenly(rows, count, seed):
    split = folds.Folds(folds.plain(rows, count, seed))
    assert imbalance(split.assignment, count) <= 1
    for number in split.numbers:
        assert sorted([*split.training(number), *split.held_out(number)]) == list(range(rows))


@given(codes(4), counts, seeds)
def test_stratified_folds_part_every_class_evenly(strata, count, seed):
    assignment = folds.stratified(strata, count, seed)
    assert imbalance(assignment, count) <= 1
    assert all(imbalance(assignment[strata == each], count) <= 1 for each in set(strata))


@given(codes(15), counts, seeds, st.booleans())
def test_groups_stay_whole_and_no_fold_stays_empty(groups, count, seed, has_classes):
    strata = np.random.default_rng(seed).integers(3, size=len(groups)) if has_classes else None
    assignment = folds.by_group(groups, count, seed, strata)
    assert pd.Series(assignment).groupby(groups).nunique().max() == 1
    assert len(set(assignment)) == min(count, len(set(groups)))
    if not has_classes:
        assert imbalance(assignment, count) <= np.bincount(groups).max()


@given(codes(30), counts)
def test_folds_by_time_train_on_the_strict_past(times, count):
    split = folds.Folds(folds.by_time(times, count), times)
    assert len(split.numbers) <= count
    assert bool(split.numbers) == (len(set(times)) > 1)
    for number in split.numbers:
        assert times[split.training(number)].max() < times[split.held_out(number)].min()


@given(codes(6), st.floats(0.05, 0.5), seeds)
def test_a_hold_out_spares_every_class_and_keeps_groups_and_moments_whole(keys, share, seed):
    def parts(scheme):
        held = folds.hold_out(len(keys), share, seed=seed, **{scheme: keys})
        return set(keys[~held]), set(keys[held])

    assert parts("strata")[0] == set(keys)
    assert not set.intersection(*parts("groups"))
    assert not set.intersection(*parts("times"))


def test_a_hold_out_in_time_is_several_stretches_up_to_the_end():
    held = folds.hold_out(1000, 0.2, 0, times=np.arange(1000))
    assert held.mean() == 0.2 and held[-1] and np.diff(held).sum() == 9


@given(codes(2), seeds, st.booleans())
def test_a_rows_fold_does_not_depend_on_the_order_of_the_file(labels, seed, has_groups):
    def fold_by_id(order):
        rows = pd.DataFrame(index=[f"row {number}" for number in order])
        data = xp.Data(rows, labels[order], groups=order // 2 if has_groups else None)
        task = xp.Task()
        task.target_, task.metric_ = xp.Classes("abc"), xp.find_metric("accuracy")
        (split,) = plan_folds(data, task, RunOptions(folds=3, seed=seed)).splits
        return dict(zip(rows.index, split.assignment, strict=True))

    order = np.arange(len(labels))
    assert fold_by_id(order) == fold_by_id(np.random.default_rng(seed).permutation(order))
