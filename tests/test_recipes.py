"""Each recipe of the manual runs as it is written, and keeps a fold's labels from that fold."""

import re

import numpy as np
import pandas as pd
import pytest

import xp
from support import ROOT, client, customers, lay_out, out_of_fold, shared_data
from xp.tracking.tags import Tag

PAGE = (ROOT / "docs/recipes.md").read_text()
RECIPES = dict(re.findall(r"^## (.*?)\n.*?^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))


def amazon():
    table = pd.read_csv(shared_data("amazon") / "train.csv", nrows=3000)
    return table[[*table.columns.drop("ACTION"), "ACTION"]]


def graded(name, labels):
    table = customers(400).drop(columns="churned")
    merit = table["x"] + np.random.default_rng(1).normal(size=400) / 2
    return table.assign(**{name: np.array(labels)[np.digitize(merit, [-1, 0, 1])]})


def with_orders():
    """Whether a customer leaves follows the spread of their orders alone."""
    table, rng = customers(), np.random.default_rng(1)
    table.insert(1, "customer", "c" + table["id"])
    spreads = np.repeat(np.where(table["churned"] == "yes", 9, 1), 3)
    amounts = np.repeat(rng.uniform(0, 999, 300), 3) + spreads * np.tile([-1, 0, 1], 300)
    orders = pd.DataFrame({"customer": table["customer"].repeat(3), "amount": amounts.round(1)})
    orders.to_csv(lay_out(table) / "orders.csv", index=False)
    return table


# The table, the least score, and what a cell of the submission looks like.
PROBABILITY = r"[01]\.\d+|\d\.\d+e-\d+"
CASES = {
    "CatBoost on codes": (amazon, 0.55, PROBABILITY),
    "Grades scored by quadratic weighted kappa": (
        lambda: graded("grade", [1, 2, 3, 4]),
        0.7,
        "[1-4]",
    ),
    "The three likeliest classes, scored by MAP@3": (
        lambda: graded("crop", ["rye", "oats", "wheat", "rice"]),
        0.7,
        r"[a-z]+ [a-z]+ [a-z]+",
    ),
    "A side table": (with_orders, 0.99, PROBABILITY),
    "Pseudo-labels": (customers, 0.7, PROBABILITY),
    "A second level with the original features": (customers, 0.7, PROBABILITY),
    "A torch classifier of your own": (customers, 0.7, PROBABILITY),
}


def test_every_recipe_is_short_and_tested():
    assert RECIPES.keys() == CASES.keys()
    assert max(code.count("\n") for code in RECIPES.values()) <= 15


@pytest.mark.parametrize("title", CASES)
def test_the_recipe_runs_and_no_folds_labels_reach_its_predictions(title, monkeypatch):
    make, least, cell = CASES[title]
    table, real_run = make(), xp.run
    is_first = np.arange(len(table)) % 2 == 0
    pd.DataFrame({"id": table["id"], "fold": 1 - is_first})[60:].to_csv("folds.csv", index=False)
    monkeypatch.setattr(
        xp, "run", lambda *given, **named: real_run(*given, **named, folds="folds.csv")
    )

    def run(rows):
        lay_out(rows)
        exec(RECIPES[title], names := {"__name__": "__main__"})
        result = names["result"]
        members = client().get_run(result.run_id).data.tags.get(Tag.MEMBERS, "").split()
        runs = [{"run_id": each} for each in members] or [result]
        first = [out_of_fold(each).query("fold == 0") for each in runs]
        return result, pd.concat(first).set_index("id").sort_index()

    result, before = run(table)
    cells = pd.read_csv(result.submission, dtype=str).iloc[:, -1]
    assert result.score > least and len(cells) == 60 and cells.str.fullmatch(cell).all()
    assert xp.score(result.run_id, "data/answers.csv").score > least - 0.25

    labels, changed = table.iloc[:, -1].copy(), is_first & (np.arange(len(table)) >= 60)
    labels[changed] = np.random.default_rng(0).permutation(labels[changed])
    _, after = run(table.assign(**{labels.name: labels}))
    assert (before["label"] != after["label"]).any()
    pd.testing.assert_frame_equal(
        before.filter(like="predicted"), after.filter(like="predicted"), check_exact=True
    )
