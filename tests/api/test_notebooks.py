import ast
import json
from dataclasses import fields

import numpy as np
import pandas as pd
import polars
import pytest

import xp
from support import ROOT, customers, experiment, lay_out

TABLE = customers().assign(id=range(1000, 1300))
TRAIN, TEST = TABLE[60:], TABLE[:60].drop(columns="churned")


def test_the_example_notebook_runs_and_shows_tables():
    cells = json.loads((ROOT / "docs/notebook.ipynb").read_text())["cells"]
    names, shown = {}, []
    for code in ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"):
        *steps, last = ast.parse(code).body
        is_shown = isinstance(last, ast.Expr)
        exec(ast.unparse(ast.Module(steps if is_shown else [*steps, last], [])), names)
        shown += [eval(ast.unparse(last), names)._repr_html_()] if is_shown else []
    assert len(shown) == 8 and all("<table" in each for each in shown)
    assert names["error"].notna().all()


def test_a_result_has_its_predictions_by_id_and_is_loaded_again():
    result = xp.run("tabular-lightgbm", train=TRAIN, test=TEST, folds=2)
    xp.register_model(result.name, "churn")
    joined = TRAIN.set_index("id").join(result.out_of_fold.add_suffix(" chance"))
    truth = xp.Truth(joined.index, (joined.churned == "yes").to_numpy(int))

    chances = joined[["churned chance"]].to_numpy()
    assert xp.find_metric(result.metric)(truth, chances) == pytest.approx(result.score)
    assert result.folds.index.equals(result.out_of_fold.index) and set(result.folds) == {0, 1}
    pd.testing.assert_frame_equal(
        result.test_predictions, pd.read_csv(result.submission, index_col=0)
    )
    assert result.importances.index[0] == "x"
    assert result.importances.importance.sum() == pytest.approx(1)
    for each in (result, xp.load(result.name), xp.load("churn/1")):
        pd.testing.assert_frame_equal(each.predict(TEST[::-1]), result.test_predictions[::-1])
        pd.testing.assert_frame_equal(each.out_of_fold, result.out_of_fold)
        same = {field.name for field in fields(each)} - {"submission", "computed", "notes"}
        assert all(getattr(each, name) == getattr(result, name) for name in same)
    assert xp.load(result.name).submission.read_text() == result.submission.read_text()


def test_labels_come_with_probabilities_and_polars_frames_work():
    train, test = polars.from_pandas(TRAIN), polars.from_pandas(TEST)
    result = xp.run(experiment(), train=train, test=test, folds=2, settings={"metric": "accuracy"})
    predicted = result.predict(test)
    assert list(predicted) == ["churned", "predicted yes"]
    np.testing.assert_array_equal(predicted.churned == "yes", predicted["predicted yes"] > 0.5)
    assert result.importances.empty
    with pytest.raises(xp.InputError, match="not dict"):
        result.predict({"x": 1})


def test_a_frame_or_a_file_stands_for_a_folder():
    options = {"folds": 2, "settings": {"target": "churned"}}
    folder = lay_out(TABLE)
    scores = [
        xp.run(experiment(), data, **options).score for data in (folder, folder / "train.csv")
    ]
    alone = xp.run(experiment(), TRAIN, **options)
    assert scores == [alone.score] * 2
    with pytest.raises(xp.InputError, match="no test rows"):
        _ = alone.test_predictions
    tuned = xp.tune(experiment(), train=TRAIN, test=TEST, trials=1, space={"C": [1, 2]}, folds=2)
    assert len(tuned.test_predictions) == len(TEST)
    with pytest.raises(xp.InputError, match="another file"):
        xp.run(experiment(), folder / "train.csv", out=folder / "train.csv", **options)


def test_without_an_id_column_results_line_up_with_the_frames_index():
    train, test = (each.drop(columns="id").sample(frac=1, random_state=0) for each in (TRAIN, TEST))
    result = xp.run(experiment(), train=train, test=test, folds=2)
    assert result.out_of_fold.index.equals(train.index)
    pd.testing.assert_frame_equal(result.predict(test), result.test_predictions)
    labelled = TABLE[:60].drop(columns="id")
    assert xp.score(result.name, data=labelled).rows == 60


def test_users_text_stays_text_in_a_notebook():
    hostile = "<img src=x onerror=alert(1)>"
    train, test = (each.rename(columns={"x": hostile}) for each in (TRAIN, TEST))
    options = {
        "train": train.assign(**{f"{hostile}2": 1}),
        "test": test.assign(**{f"{hostile}2": 1}),
    }
    runs = [xp.run(experiment(), **options, folds=2, name=f"{hostile}{n}") for n in (1, 2)]
    compared = xp.compare(*(run.run_id for run in runs))
    drifted = xp.check(experiment(), train=train, test=test.assign(**{hostile: test[hostile] + 9}))
    for result in (runs[0], compared, xp.list_runs(), drifted):
        assert "&lt;img" in result._repr_html_() and "<img" not in result._repr_html_()
