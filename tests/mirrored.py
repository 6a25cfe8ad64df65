"""Tables whose test rows are later, new or twins, and runs of them that store nothing."""

from pathlib import Path

import numpy as np
import pandas as pd

from xp.config.recipe import Recipe
from xp.executors.workers import Workers
from xp.runner.training import train
from xp.runner.workbench import Workbench


def written(table, is_test, folder="data"):
    """The last column is the target."""
    Path(folder).mkdir(exist_ok=True)
    table = table.set_axis([f"r{n:05d}" for n in range(len(table))]).rename_axis("id")
    is_test = np.asarray(is_test)
    table[~is_test].to_csv(Path(folder, "train.csv"))
    if is_test.any():
        table[is_test].iloc[:, :-1].to_csv(Path(folder, "test.csv"))
        table[is_test].iloc[:, -1].to_csv(Path(folder, "answers.csv"))
    return Path(folder).absolute()


def with_signal(table, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=len(table)).round(4)
    return table.assign(x=x, y=(x + rng.normal(size=len(table))).round(4))


def daily(days=400, shops=3):
    dates = pd.date_range("2022-01-01", periods=days)
    index = pd.MultiIndex.from_product([dates, [f"s{n}" for n in range(shops)]])
    return with_signal(index.to_frame(index=False, name=["date", "shop"]))


def visits(customers=200, each=6):
    """Each customer has one random label, and traits that tell only who it is."""
    rng, who = np.random.default_rng(0), np.repeat(np.arange(customers), each)
    traits = rng.normal(size=(customers, 2))[who] + rng.normal(size=(len(who), 2)) / 100
    table = pd.DataFrame(traits.round(4), columns=["a", "b"])
    return table.assign(customer=who, y=rng.integers(2, size=customers)[who])


def bench_of(experiment, folder, **settings):
    recipe = Recipe.of(experiment).with_settings(settings)
    return recipe, Workbench(recipe, folder, Workers())


def outcome_of(experiment, folder, **settings):
    recipe, bench = bench_of(experiment, folder, **settings)
    return train(recipe, bench, np.inf, lambda fold: None)


def pairs(bench):
    """Each fold's training rows and held-out rows."""
    rows = bench.data.rows
    return [
        (rows.iloc[split.training(number)], rows.iloc[split.held_out(number)])
        for split in bench.splits
        for number in split.numbers
    ]
