"""What a run logs, and the options that change how it is validated."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import f1_score, roc_auc_score

import xp
from support import all_runs, artifact, client, customers, experiment, lay_out, out_of_fold

pytestmark = pytest.mark.renders


def test_a_run_holds_all_that_it_takes_to_judge_and_repeat_it():
    for step in (
        "init -q",
        "-c user.name=x -c user.email=x@example.com commit -qm x --allow-empty",
    ):
        subprocess.run(["git", *step.split()], check=True)
    result = xp.run(experiment(model=xp.LightGBM(num_leaves=7)), lay_out(), folds=3)

    run, table = client().get_run(result.run_id), out_of_fold(result)
    assert run.info.status == "FINISHED"
    assert run.data.params["model.num_leaves"] == "7"
    assert {"mlflow.source.git.commit", "xp.version.lightgbm", "xp.data"} <= set(run.data.tags)
    assert run.data.metrics["score"] == pytest.approx(
        roc_auc_score(table.label, table["predicted yes"])
    )
    assert 0.01 < run.data.metrics["standard_error"] < 0.06
    children = all_runs(f"tags.mlflow.parentRunId = '{result.run_id}'")
    assert sorted(each.data.metrics["fold.score"] for each in children) == sorted(
        result.fold_scores
    )
    assert len(client().get_metric_history(children[0].info.run_id, "inner_binary_logloss")) > 10
    for name in ["config.yaml", "predictions/test.parquet", "model/lightgbm-3.txt"] + [
        f"plots/{plot}.png" for plot in ("confusion", "calibration", "importances")
    ]:
        assert artifact(result.run_id, name).stat().st_size
    assert artifact(result.run_id, "submission.csv").read_text() == result.submission.read_text()


def test_the_stored_config_repeats_the_run():
    boosted, data = (
        experiment(features=[xp.Columns(), xp.TargetEncoding("city")], model=xp.LightGBM()),
        lay_out(),
    )
    settings = {
        "num_leaves": 5,
        "positive": "no",
        "features.target_encoding": False,
        "extra": {"max_cat_to_onehot": 9},
    }
    first = xp.run(boosted, data, settings=settings, folds=3, seed=4)
    again = xp.run(boosted, data, config=artifact(first.run_id, "config.yaml"))
    assert (again.fold_scores, again.computed) == (first.fold_scores, [])


class Broken(LinearRegression):
    def predict(self, X):
        return np.where(np.arange(len(X)) == 2, np.nan, 1.0)


def test_a_nan_prediction_fails_the_run_and_leaves_the_old_submission(project):
    (project / "out.csv").write_text("earlier")
    with pytest.raises(xp.XpError, match=r"NaN or infinity for the rows with id \d{4}"):
        xp.run(
            experiment(task=xp.Table(metric="rmse"), model=Broken()),
            lay_out(customers()[["id", "x", "noise"]]),
            out="out.csv",
        )

    (run,) = all_runs()
    assert run.info.status == "FAILED"
    assert "checked_scores" in artifact(run.info.run_id, "traceback.txt").read_text()
    assert (project / "out.csv").read_text() == "earlier"


def test_the_data_is_never_overwritten_with_a_submission():
    data = lay_out()
    with pytest.raises(xp.InputError, match="part of the data"):
        xp.run(experiment(), data, out=data / "test.csv")


def test_repeats_and_seeds_average_their_fits_and_reuse_earlier_ones():
    boosted, data = experiment(model=xp.LightGBM(subsample=0.5, n_estimators=20)), lay_out()
    single = xp.run(boosted, data, folds=2)
    many = xp.run(boosted, data, folds=2, settings={"repeats": 2, "seeds": 2})

    assert len(many.fold_scores) == 4
    assert sum(step.startswith("model, repeat") for step in many.computed) == 6
    assert not np.allclose(out_of_fold(single)["predicted yes"], out_of_fold(many)["predicted yes"])


def test_a_refit_predicts_with_one_model_of_all_the_rows():
    table = customers()[["id", "x", "noise"]]
    linear, data = (
        experiment(task=xp.Table(metric="rmse"), model=LinearRegression()),
        lay_out(table),
    )
    result = xp.run(linear, data, settings={"refit": True})

    expected = (
        LinearRegression().fit(table[["x"]][60:], table.noise[60:]).predict(table[["x"]][:60])
    )
    np.testing.assert_allclose(pd.read_csv(result.submission).noise, expected)
    assert result.score == xp.run(linear, data).score


def test_f1_gets_a_threshold_that_was_fitted_on_other_folds():
    table = customers(1500)
    table["churned"] = np.where((table.churned == "yes") & (table.noise % 4 == 0), "yes", "no")
    data = lay_out(table, test_rows=300)
    result = xp.run(experiment(task=xp.Table(metric="f1")), data)

    held = out_of_fold(result)
    scores = [
        f1_score(held.label, held["predicted yes"] > t) for t in [0.5, *held["predicted yes"][::10]]
    ]
    assert scores[0] + 0.1 < result.score < max(scores)
    assert xp.score(result.name, data / "answers.csv").score > 0.2


def test_score_joins_answers_by_id_and_wants_them_all():
    data = lay_out()
    result, answers = xp.run(experiment(), data), pd.read_csv(data / "answers.csv", dtype=str)
    expected = roc_auc_score(answers.churned, pd.read_csv(result.submission).churned)
    answers[::-1].to_csv("reversed.csv", index=False)
    answers[1:].to_csv("short.csv", index=False)

    assert xp.score(result.run_id[:8], "reversed.csv").score == pytest.approx(expected)
    with pytest.raises(xp.InputError, match="no answer for these ids: 0000"):
        xp.score(result.name, "short.csv")


def test_a_run_name_stays_text_in_mlflow_filters():
    data, name = lay_out(), 'it\'s 100% "mine" [b] a/1'
    result = xp.run(experiment(), data, name=name)
    xp.run(experiment(), data, name=name.replace("%", "x"))
    assert xp.score(name, data / "answers.csv").run_id == result.run_id


def test_local_processes_give_the_same_predictions():
    class Doubled(xp.FeatureSet):
        def transform(self, X):
            return X[["x"]] * 2

    boosted, data = experiment(features=[xp.Columns(), Doubled()], model=xp.LightGBM()), lay_out()
    parallel = xp.run(boosted, data, jobs=2)
    assert xp.run(boosted, data).computed == []
    xp.cache(clear=True)
    assert xp.run(boosted, data).submission.read_text() == parallel.submission.read_text()
