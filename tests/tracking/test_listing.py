"""What the leaderboard shows of a run, and what is logged for MLflow's UI."""

import time

import pytest
from sklearn.linear_model import LogisticRegression

import xp
from support import all_runs, client, experiment, lay_out
from xp.cli import result_summaries
from xp.tracking import descriptions


def description(run_id):
    return client().get_run(run_id).data.tags["mlflow.note.content"]


def test_the_leaderboard_shows_what_was_set_or_edited(capsys):
    trees, data = experiment(model=xp.LightGBM(n_estimators=5)), lay_out()
    xp.run(trees, data, folds=2, name="plain")
    xp.run(trees, data, folds=2, name="set", settings={"extra": {"max_cat_to_onehot": 9}})
    xp.run(experiment(model=xp.LightGBM(n_estimators=6)), data, folds=2, name="edited")
    xp.run(type("Other", (experiment(),), {}), data, folds=2, name="other")

    leaderboard = xp.list_runs()
    result_summaries.runs(leaderboard)

    assert {run.name: set(run.changed) - {"run.folds"} for run in leaderboard.boards[0].runs} == {
        "plain": {"model.n_estimators"},
        "set": {"model.n_estimators", "model.extra"},
        "edited": {"model.n_estimators"},
        "other": set(),
    }
    assert "None" not in capsys.readouterr().out


class Slow(LogisticRegression):
    def fit(self, X, y):
        time.sleep(0.3)
        return super().fit(X, y)


def test_a_run_from_the_cache_counts_the_time_that_its_folds_took():
    first, again = (xp.run(experiment(model=Slow()), lay_out(), folds=2) for _ in range(2))
    assert first.cached_seconds == 0 and 0.6 <= again.cached_seconds < again.seconds
    assert all(run.seconds >= 0.6 for run in xp.list_runs().boards[0].runs)


def test_a_blend_that_is_run_again_lists_only_the_members_that_changed():
    members = [type(n, (experiment(features=[xp.Columns([n])]),), {}) for n in ("x", "city")]
    both, data = type("Both", (xp.Experiment,), {"members": members}), lay_out()
    first, again = xp.run(both, data, folds=2), xp.run(both, data, folds=2)
    assert again.extra["members"] == first.extra["members"]
    assert again.submission.read_text() == first.submission.read_text()

    xp.run(both, data, folds=2, settings={"members.x.model.C": 0.01})

    names = sorted(run.name.partition("-")[0].lower() for run in xp.list_runs().boards[0].runs)
    assert names == ["both", "both", "both", "city", "x", "x"]


def test_runs_studies_blends_and_versions_describe_themselves_and_link_their_neighbours():
    data, space = lay_out(), {"C": xp.FloatRange(1e-6, 1e-4)}
    tuned = xp.tune(experiment(task=xp.Table(metric="log_loss")), data, trials=2, space=space)
    other = xp.run(experiment(), data, folds=2, name="<b>[x](y)|")
    both, study = xp.blend(tuned.name, other.name, weights=[3, 1]), tuned.extra["study_id"]
    xp.register_model(both.name, "churn"), xp.promote("churn/1")

    assert f"/runs/{tuned.run_id}?" in description(study) and "1 pruned" in description(study)
    assert f"/runs/{study}?" in description(tuned.run_id)
    assert all(descriptions.text(note) in description(other.run_id) for note in other.notes)
    assert f"/runs/{other.run_id}?workflowType=machine_learning) &emsp; | 0.25 " in description(
        both.run_id
    )
    assert "<b>" not in description(both.run_id) and "[x]" not in description(both.run_id)
    assert "#/models/churn/versions/1" in description(both.run_id)
    assert f"{both.score:.5g}" in client().get_model_version("churn", "1").description
    assert all(key.startswith("mlflow.") for key in client().get_registered_model("churn").tags)
    assert client().get_run(both.run_id).inputs.dataset_inputs[0].dataset.name == "data"

    scored = {run.info.run_id for run in all_runs("metrics.score > 0")}
    assert scored == {tuned.run_id, other.run_id, both.run_id}
    numbers = client().get_run(other.run_id).data.metrics
    assert [numbers["fold_score.0"], numbers["fold_score.1"]] == pytest.approx(other.fold_scores)
    trials = {run.info.run_name: run.info.status for run in all_runs("tags.`xp.kind` = 'trial'")}
    assert trials == {"trial 0": "FINISHED", "trial 1 (pruned)": "KILLED"}
