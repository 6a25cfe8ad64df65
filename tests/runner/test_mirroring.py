"""Held-out rows stand to a fold's training rows as the test rows stand to all of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import xp
from mirrored import bench_of, daily, outcome_of, pairs, visits, with_signal, written
from support import customers, experiment, lay_out
from xp.core import folds
from xp.splitting.plan import plan_folds

RIDGE = experiment(task=xp.Table("y"), model=Ridge())
MEMORISER = experiment(task=xp.Table("y"), model=KNeighborsClassifier(1))
DAY = pd.Timedelta(days=1)


def bench(table, is_test, **settings):
    return bench_of(RIDGE, written(table, is_test), **settings)[1]


def reaches(made):
    """Each fold's gap and horizon in days."""
    return [
        ((held.date.min() - known.date.max()) / DAY - 1, np.ptp(held.date) / DAY + 1)
        for known, held in pairs(made)
    ]


def share(made, name):
    return np.mean([held[name].isin(known[name]).mean() for known, held in pairs(made)])


def test_test_rows_like_training_rows_leave_the_folds_as_they_were():
    table = daily().assign(buyer=lambda t: np.arange(len(t)) % 300)
    table = table[["buyer", "date", "shop", "x", "y"]]
    made = bench(table, np.random.default_rng(0).random(len(table)) < 0.2)
    assert (made.splits[0].assignment == folds.plain(len(made.y), 5, 0)).all()
    assert made.scheme == xp.current().scheme and "at random" in made.plan.account


def test_later_test_rows_give_folds_with_their_horizon_and_gap():
    table = daily()
    table = table[~table.date.between("2023-01-01", "2023-01-07")]
    made = bench(table, table.date > "2023-01-01")
    assert reaches(made) == [(7, 28)] * 5
    assert made.plan.account == (
        "Folds: 5, by time ('date') with a horizon of 28 days after a gap of 7 days, "
        "as the test rows come later by as much."
    )
    assert reaches(bench(table, table.date > "2023-01-01", horizon="2w", gap=0)) == [(0, 14)] * 5
    assert not bench(table, table.date > "2023-01-01", split="random").splits[0].forward


def test_a_long_horizon_gives_fewer_folds():
    table = daily()
    made = bench(table, table.date >= "2022-11-17")
    assert reaches(made) == [(0, 80)] * 3 and "too little past" in made.plan.account


@pytest.mark.parametrize(
    "spell",
    [
        lambda dates: {"when": dates},
        lambda dates: {"Period": dates.strftime("%Y%m").astype(int)},
        lambda dates: {"order_date": dates.strftime("%Y%m%d").astype(int)},
        lambda dates: {"year": dates.year, "month": dates.month},
        lambda dates: {"TransactionDT": dates.astype("int64") // 10**6},
    ],
)
def test_months_are_found_however_they_are_written(spell):
    dates = pd.date_range("2019-02-01", periods=44, freq="MS").repeat(15)
    made = bench(with_signal(pd.DataFrame(spell(dates))), dates >= "2022-07-01")
    assert [len(held) for _, held in pairs(made)] == [45] * 5
    assert len(pairs(made)[-1][0]) == (41 - 3) * 15


@pytest.mark.parametrize("name", ["customer", "k"])
def test_new_entities_give_folds_by_group_and_are_not_learnt_from(name):
    table = visits().rename(columns={"customer": name})
    folder = written(table, table[name] >= 160)
    outcome = outcome_of(MEMORISER, folder)
    assert outcome.score < 0.62 and f"by group ({name!r})" in outcome.scheme
    assert f"{name!r} is not learnt from" in outcome.scheme
    assert outcome.board == outcome_of(MEMORISER, folder, group=name).board
    assert outcome_of(MEMORISER, folder, split="random").score > 0.9


def test_entities_that_are_half_new_are_half_kept_apart():
    table = visits(400)
    is_test = (table.customer >= 370) | ((table.index % 6 == 0) & (table.customer < 180))
    made = bench(table, is_test)
    assert share(made, "customer") == pytest.approx(0.5, abs=0.1) and not made.scheme.unlearnt


def test_new_users_and_new_items_are_both_kept_apart():
    rng = np.random.default_rng(0)
    table = with_signal(pd.DataFrame(rng.integers(60, size=(3000, 2)), columns=["user", "item"]))
    is_test = np.arange(3000) >= 2700
    table.loc[is_test, ["user", "item"]] += 100
    made = bench(table, is_test)
    assert share(made, "user") == share(made, "item") == 0


@pytest.mark.parametrize("given", [{}, {"time": "date", "group": "shop"}])
@pytest.mark.parametrize("lasts", [True, False])
def test_time_and_groups_hold_at_once(given, lasts):
    table = daily(300, 12)
    is_test = table.date >= "2022-10-01"
    turn = (table.index // 12 + table.index % 12 * 8) // 90
    table["shop"] += np.where(is_test, "new", "" if lasts else "-" + turn.astype(str))
    made = bench(table, is_test, **given)
    assert share(made, "shop") == 0
    assert all(known.date.max() < held.date.min() for known, held in pairs(made))


def test_twins_stay_together_unless_test_rows_have_them_as_often():
    once = visits(400, 1).drop(columns="customer")
    twice = pd.concat([once[:300], once]).assign(ticket=np.arange(700) * 7)[
        ["ticket", "a", "b", "y"]
    ]
    for is_test in (np.arange(700) >= 600, np.zeros(700, dtype=bool)):
        outcome = outcome_of(MEMORISER, written(twice, is_test, f"data{is_test.sum()}"))
        assert outcome.score < 0.6 and "twins" in outcome.scheme
    assert bench(twice, np.random.default_rng(0).random(700) < 0.2).data.groups is None


def test_twins_that_chance_explains_need_no_test_rows_to_be_left_alone():
    table = pd.DataFrame(np.random.default_rng(0).integers(4, size=(500, 5)), columns=[*"abcdy"])
    assert bench(table, np.zeros(500, dtype=bool)).data.groups is None


@pytest.mark.parametrize("features", [[xp.Columns()], []])
def test_a_number_that_is_sorted_by_label_is_not_learnt_from(features):
    table = visits(500, 1).drop(columns="customer")
    table.insert(0, "tkt", 1000 + 3 * table.y[:400].rank(method="first").reindex(table.index))
    table.loc[400:, "tkt"] = 5000 + np.arange(100)
    tree = experiment(features=features, model=DecisionTreeClassifier(max_depth=2))
    assert outcome_of(tree, written(table.astype({"tkt": int}), table.index >= 400)).score < 0.6


def test_a_file_of_folds_trains_on_the_past_only_under_time():
    table = daily(120)
    folder = written(table, np.zeros(360, dtype=bool))
    pd.read_csv(folder / "train.csv")[["id"]].assign(f=np.arange(360) // 90).to_csv(
        "f.csv", index=False
    )
    made = bench_of(RIDGE, folder, folds="f.csv", time="date")[1]
    assert reaches(made) == [(0, 30)] * 3 and made.scheme.lead == 30


@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.KFold(3),
        model_selection.GroupKFold(3),
        model_selection.TimeSeriesSplit(3, gap=6),
        model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
        model_selection.ShuffleSplit(3, test_size=0.2, train_size=0.5, random_state=0),
    ],
)
def test_any_splitter_gives_its_own_folds_and_scores(splitter):
    table, is_grouped = daily(60), isinstance(splitter, model_selection.GroupKFold)
    plain = experiment(task=xp.Table("y"), features=[xp.Columns(["x"])], model=Ridge())
    settings = {"folds": splitter} | ({"group": "shop"} if is_grouped else {})
    outcome = outcome_of(plain, written(table, np.zeros(180, dtype=bool)), **settings)
    expected = model_selection.cross_val_score(
        Ridge(),
        table[["x"]],
        table.y,
        groups=table.shop if is_grouped else None,
        cv=splitter,
        scoring="neg_root_mean_squared_error",
    )
    np.testing.assert_allclose(outcome.fold_scores, -expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"horizon": 7}, "for folds by time"),
        ({"time": "date", "horizon": "soon"}, "12h, 28d or 6w"),
        ({"time": "x", "gap": "3d"}, "no date"),
        ({"time": "date", "horizon": 1000}, "no rows to train on"),
        ({"time": "date", "gap": -1}, "length of time"),
        ({"folds": model_selection.GroupKFold()}, "group=COLUMN"),
    ],
)
def test_options_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(xp.InputError, match=cause):
        bench(daily(40), np.zeros(120, dtype=bool), **settings)


def test_a_choice_that_leaves_out_what_the_test_rows_show_is_pointed_out():
    table = daily()
    made = bench(table, table.date > "2023-01-01", group="shop", folds=3)
    assert made.plan.advice["date"].endswith("Try --set time=date.")


class OtherFile(xp.Augmentation):
    def extra_rows(self, X, y):
        other = pd.read_csv("other.csv", parse_dates=["date"] if "date" in X else None)
        return other[list(X)], other["y"].to_numpy(), np.ones(len(other))


def test_each_fold_drops_the_extra_rows_that_give_its_own_away():
    table = visits(300, 1).drop(columns="customer")
    table.to_csv("other.csv")
    added = experiment(
        task=xp.Table("y"), features=[xp.Columns(), OtherFile()], model=KNeighborsClassifier(1)
    )
    assert outcome_of(added, written(table, np.zeros(300, dtype=bool))).score < 0.6

    table = visits()
    table.assign(a=table.a + 0.001).to_csv("other.csv")
    assert outcome_of(added, written(table, table.customer >= 160, "grouped")).score < 0.62


def test_unscored_rows_leave_the_folds_alone_and_never_come_from_the_future():
    table = daily(200)
    made = bench(table, table.date >= "2022-07-01")
    data, size = replace(made.data, times=None), len(made.y)
    again = data.rows.assign(x=data.rows.x + 1).rename(index="more {}".format)
    more = replace(
        data,
        rows=pd.concat([data.rows, again]),
        labels=np.tile(data.labels, 2),
        unscored=np.arange(2 * size) >= size,
    )
    (split,) = plan_folds(more, made.task, made.options).splits
    assert (split.assignment == np.append(made.splits[0].assignment, np.full(size, -1))).all()
    for number in split.numbers:
        own = made.splits[0].training(number)
        assert (split.training(number) == np.append(own, own + size)).all()


def test_runs_on_the_same_scored_rows_compare_and_blend_whatever_else_they_read():
    table = customers()
    data, more = (
        lay_out(table),
        pd.concat([table, customers(40, seed=1).assign(id=lambda t: "x" + t.id)]),
    )
    more[["id"]].assign(f=np.where(more.id.str[0] == "x", -1, np.arange(340) % 2)).to_csv(
        "f.csv", index=False
    )
    runs = [
        xp.run(experiment(), folder, folds="f.csv", settings={"ignore": ignored}).name
        for folder, ignored in [(data, "x"), (data, "city"), (lay_out(more, "more"), None)]
    ]
    assert xp.compare(*runs).differences[1].verdict == "better"
    assert len(xp.list_runs().boards) == 1
    for members in (runs[:2], runs[::2]):
        blended = xp.blend(*members, method="mean")
        again = xp.predict(blended.name, data, "again.csv")
        assert again.submission.read_text() == blended.submission.read_text()


def test_an_odd_last_stretch_does_not_stop_a_booster_before_it_has_learnt():
    table = daily(600, 2)
    table["y"] = 3 * table.x + (table.y - table.x) / 2
    is_test, is_odd = table.date >= "2023-06-01", table.date.between("2023-03-10", "2023-05-31")
    folder = written(table.assign(y=table.y.where(~is_odd, 0)), is_test)
    trees = experiment(features=[xp.Columns(["x"])], model=xp.LightGBM(learning_rate=0.2))
    by_time, at_random = (
        np.std(outcome_of(trees, folder, folds=2, split=split).test.values[:, 0] - table.y[is_test])
        for split in ("auto", "random")
    )
    assert by_time < 1.2 * at_random
