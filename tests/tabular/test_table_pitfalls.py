"""Faults that other tools are known for, on tables small enough to reason about."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from typer.testing import CliRunner

import xp
from support import customers, experiment, lay_out, out_of_fold
from xp.cli.main import app
from xp.features.blocks import Blocks


def test_selecting_among_noise_columns_scores_near_chance():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(100, 2000)).round(2)).assign(y=rng.integers(2, size=100))
    result = xp.run(experiment(features=[SelectKBest(k=20)]), lay_out(table, test_rows=0))
    assert 0.3 < result.score < 0.7


def test_target_encoding_of_random_labels_scores_near_chance():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"side": rng.choice(["l", "r"], 200), "y": rng.integers(2, size=200)})
    leaky = experiment(features=[xp.TargetEncoding("side")], model=xp.LightGBM(n_estimators=30))
    assert 0.35 < xp.run(leaky, lay_out(table, test_rows=0)).score < 0.65


def test_any_column_name_trains_and_is_reported_as_it_is():
    table = customers().rename(columns={"x": "a[0]", "city": '{"a": $b$}'})
    X = xp.Columns().fit_transform(table[["a[0]", '{"a": $b$}']])
    model = xp.LightGBM(n_estimators=20).fit(X, (table["churned"] == "yes").to_numpy(int))
    assert set(model.importances()) == {"a[0]", '{"a": $b$}'}


def test_a_class_of_two_rows_keeps_its_column_in_every_fold():
    table = customers()
    table["churned"] = np.where(table["x"] > 0, "high", "low")
    table.loc[[100, 200], "churned"] = "either"
    settings = {"metric": "log_loss", "n_estimators": 60}

    result = xp.run("tabular-lightgbm", lay_out(table), settings=settings)

    predicted = out_of_fold(result)
    likeliest = predicted.filter(like="predicted").to_numpy().argmax(axis=1)
    assert (likeliest == predicted["label"]).groupby(predicted["fold"]).mean().min() > 0.9
    assert list(pd.read_csv(result.submission)) == ["id", "either", "high", "low"]


def test_a_category_keeps_its_meaning_and_a_new_one_is_unknown():
    columns = xp.Columns().fit(pd.DataFrame({"sex": ["F", "F", "M"]}))
    matrix = xp.CodedMatrix(Blocks.of(columns.transform(pd.DataFrame({"sex": ["F", "F", "M"]}))))
    codes = matrix(Blocks.of(columns.transform(pd.DataFrame({"sex": ["M", "X"]}))))
    np.testing.assert_array_equal(codes[:, 0], [1, np.nan])


def test_folds_by_time_leave_the_earliest_rows_unscored():
    table = customers()
    table.insert(1, "day", pd.date_range("2024-01-01", periods=len(table)))
    result = xp.run(
        experiment(task=xp.Table("churned", time="day"), features=[xp.Columns(["x"])]),
        lay_out(table, test_rows=0),
    )
    assert out_of_fold(result)["id"].min() == "0050"
    assert result.score > 0.7


@pytest.mark.renders
def test_names_and_labels_stay_text_in_plots_the_terminal_and_run_filters():
    odd = {"yes": "$\\frac{$ [/red]", "no": "\x1b[31m<b>no"}
    table = customers().replace(odd).rename(columns={"x": "$x^{$", "churned": "[bold]y"})
    name = 'it\'s "100%" [/]'
    settings = ["--set", "n_estimators=5", "--set", "metric=accuracy", "--folds", "2"]

    printed = CliRunner().invoke(
        app, ["run", "tabular-lightgbm", "--data", str(lay_out(table)), "--name", name, *settings]
    )

    assert printed.exit_code == 0, printed.stderr
    assert "[bold]y" in printed.stdout and "\x1b" not in printed.output
    assert xp.score(name, "data/answers.csv").rows == 60
    (submission,) = Path("submissions").iterdir()
    assert set(pd.read_csv(submission)["[bold]y"]) <= set(odd.values())


def test_too_many_classes_are_refused_with_advice():
    table = pd.DataFrame({"x": 1, "y": np.arange(5001) / 2})
    with pytest.raises(xp.InputError, match=r"more than 5,000 classes.*metric=rmse"):
        xp.Table(metric="accuracy").read(lay_out(table, test_rows=0))
