import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

import xp
from support import XP, all_runs, artifact, customers, experiment, lay_out, wait_for, write
from xp.tuning.pruning import CurvePruner, Pruned

STRENGTH = {"C": xp.FloatRange(1e-5, 10, log=True)}
LOSS = xp.Table(metric="log_loss")


def trials():
    return sorted(
        all_runs("tags.`xp.kind` = 'trial'"), key=lambda run: int(run.data.tags["xp.trial"])
    )


@pytest.mark.renders
def test_a_study_starts_from_the_defaults_and_ends_with_a_full_run_of_the_winner():
    tuned, data, start = experiment(task=LOSS, space=STRENGTH), lay_out(), {"C": 1e-4}
    result = xp.tune(tuned, data, trials=10, settings=start)
    study = result.extra

    assert study["default_score"] == xp.run(tuned, data, settings=start).score
    assert result.score <= study["corrected_score"] < study["default_score"]
    assert 0 < study["gain_interval"][0] < study["gain"] < study["gain_interval"][1]
    assert [trial.data.tags["mlflow.parentRunId"] for trial in trials()] == [study["study_id"]] * 10
    assert not any(step.startswith("model, fold") for step in result.computed)
    assert (
        xp.run(tuned, data, config=study["config"]).submission.read_text()
        == result.submission.read_text()
    )
    for name in ("plots/history.png", "plots/importance.png", "best.yaml"):
        assert artifact(study["study_id"], name).stat().st_size
    assert xp.compare(result.name, study["study_id"]).runs[1].selected == "the best of 10 trials"


def test_poor_trials_are_pruned_after_one_fold_and_keep_only_predictions():
    space = {"C": xp.FloatRange(1e-6, 1e-4)}
    result = xp.tune(experiment(task=LOSS), lay_out(), trials=4, space=space)

    assert (result.extra["states"], result.extra["best_trial"]) == ({"complete": 1, "pruned": 3}, 0)
    kept = np.load(artifact(trials()[1].info.run_id, "out_of_fold.npy"))
    assert np.isfinite(kept).mean() == pytest.approx(0.2)
    later = np.load(artifact(trials()[2].info.run_id, "out_of_fold.npy"))
    assert not np.isfinite(kept + later).any()  # it was judged on another fold
    # The winner's five folds, its features and test predictions, and the data's checks and drift.
    assert xp.cache().entries == 9


def test_the_search_closes_in_on_the_best_value_and_repeats_with_its_seed():
    class Blurred(xp.LabelFree):
        focus: float = 0.0

        def transform(self, X):
            return X["x"].to_numpy() + 20 * (self.focus - 0.7) * np.sin(X["x"].to_numpy() * 1e4)

    tuned = experiment(task=LOSS, features=[Blurred()], space={"focus": xp.FloatRange(0, 1)})
    found = [
        xp.tune(tuned, lay_out(), trials=12, folds=2, settings={"max_iter": n}) for n in (98, 99)
    ]

    first, again = (each.extra["best_parameters"]["focus"] for each in found)
    assert first == pytest.approx(again) and first == pytest.approx(0.7, abs=0.03)


def test_a_network_far_behind_the_leaders_is_pruned_by_epoch():
    leaders = [[0.9, 0.5, 0.4]] * 3
    slow, level = CurvePruner(leaders), CurvePruner(leaders)
    for epoch in range(1, 6):
        slow(epoch, 0.8), level(epoch, 0.9 / epoch)
    level(6, 0.45)
    with pytest.raises(Pruned):
        slow(6, 0.8)


def test_three_more_trials_are_three_new_ones_and_a_change_starts_a_new_study():
    tuned, data = experiment(space=STRENGTH), lay_out()
    first = xp.tune(tuned, data, trials=3, seed=1)
    xp.cache(clear=True)
    second = xp.tune(tuned, data, trials=3, seed=1)

    assert second.extra["study_id"] == first.extra["study_id"] and second.score >= first.score
    assert len({trial.data.params["C"] for trial in trials()}) == 6
    for reason, changed in [
        ("space", {"space": {"C": [1, 2]}}),
        ("code or parameters", {"settings": {"max_iter": 50}}),
        ("data", {"data": lay_out(customers(seed=2), "other")}),
    ]:
        result = xp.tune(tuned, **{"data": data, "trials": 1, "seed": 1} | changed)
        assert result.extra["trials"] == 1 and reason in result.notes[0]


def test_the_corrected_score_of_tuned_noise_is_near_chance():
    class Noise(xp.LabelFree):
        draw: int = 0

        def transform(self, X):
            return np.sin(X["x"].to_numpy() * 1e4 * (self.draw + 1))

    noise = experiment(features=[Noise()], space={"draw": xp.IntRange(0, 9999)})
    result = xp.tune(noise, lay_out(), trials=40, folds=3)
    assert result.extra["corrected_score"] < min(0.55, result.score - 0.03)


def test_a_config_names_the_space_and_feature_sets_are_switched():
    config = write(
        "space.yaml", "space:\n  features.a: [true, false]\n  features.b: [true, false]\n"
    )
    features = {"a": xp.Columns(["x"]), "b": xp.Columns(["city"])}
    result = xp.tune(
        experiment(features=features), lay_out(), config=config, settings={"features.a": False}
    )
    assert result.extra["trials"] == 3  # all that the space holds
    assert result.extra["best_parameters"] == {"features.a": True, "features.b": True}


def test_a_blend_is_tuned_over_its_members_spaces_in_local_processes():
    members = [
        type(name, (experiment(features=[xp.Columns([name])], space=STRENGTH),), {})
        for name in ("x", "city")
    ]
    result = xp.tune(
        type("Both", (xp.Experiment,), {"members": members}), lay_out(), trials=4, jobs=2, folds=2
    )
    assert list(result.extra["best_parameters"]) == ["members.x.model.C", "members.city.model.C"]
    assert result.extra["states"] == {"complete": 4} and result.extra["gain"] >= 0


def test_a_timeout_keeps_the_trial_that_it_finished():
    assert xp.tune(experiment(space=STRENGTH), lay_out(), timeout=1e-3).extra["trials"] == 1


FRAGILE = """
import os, time, xp

class Fragile(xp.LightGBM):
    def fit(self, X, y, sample_weight=None):
        if self.num_leaves == 2:
            raise ValueError("two is too few")
        while self.num_leaves != 31 and os.path.exists("hold"):
            open("waiting", "w").close()
            time.sleep(0.05)
        return super().fit(X, y, sample_weight)

@xp.register("fragile")
class WithFragile(xp.Experiment):
    task = xp.Table()
    model = Fragile(n_estimators=5)
    space = {"num_leaves": xp.IntRange(3, 30), "learning_rate": xp.FloatRange(0.01, 1)}
"""


def test_a_trial_that_raises_is_recorded_and_the_study_goes_on():
    write("experiments/fragile.py", FRAGILE)
    result = xp.tune("fragile", lay_out(), space={"num_leaves": [2, 3, 4]})
    (failed,) = [trial for trial in trials() if trial.info.status == "FAILED"]
    assert "two is too few" in artifact(failed.info.run_id, "traceback.txt").read_text()
    assert result.extra["trials"] == 4


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_trial_is_marked_failed_and_tried_again(stop):
    write("experiments/fragile.py", FRAGILE), write("hold", ""), lay_out()
    with subprocess.Popen([*XP, "tune", "fragile", "--data", "data"]) as process:
        try:
            wait_for(Path("waiting").exists)
        finally:
            process.send_signal(stop)
    Path("hold").unlink()

    xp.tune("fragile", "data", trials=1)

    assert [trial.info.status for trial in trials()][:2] == ["FINISHED", "FAILED"]
    assert trials()[2].data.tags["xp.state"] in ("complete", "pruned")
    assert trials()[1].data.params == trials()[2].data.params


def test_two_commands_on_one_study_share_the_work():
    write("experiments/fragile.py", FRAGILE), write("hold", ""), lay_out()
    command = [*XP, "tune", "fragile", "--data", "data", "--folds", "2", "--trials", "3"]
    with subprocess.Popen(command) as process:
        try:
            wait_for(Path("waiting").exists)  # in its second trial
            threading.Thread(target=release_after, args=(3,), daemon=True).start()
            result = xp.tune("fragile", "data", trials=3, folds=2)
        finally:
            Path("hold").unlink(missing_ok=True)

    assert process.returncode == 0
    assert [int(trial.data.tags["xp.trial"]) for trial in trials()] == list(range(6))
    assert len({str(trial.data.params) for trial in trials()}) == 6
    assert {trial.data.tags["mlflow.parentRunId"] for trial in trials()} == {
        result.extra["study_id"]
    }


def release_after(count):
    wait_for(lambda: len(all_runs("tags.`xp.trial` LIKE '%'")) >= count)
    Path("hold").unlink()


def test_a_study_can_end_with_a_blend_that_is_a_run_like_any_other():
    data = lay_out()
    result = xp.tune("tabular-lightgbm", data, trials=4, folds=3, blend=True)
    study = result.extra

    assert len(study["members"]) == study["states"]["complete"] > 1
    assert study["corrected_score"] == pytest.approx(result.score)
    assert study["gain"] == pytest.approx(result.score - study["default_score"])
    xp.predict(result.run_id, data, "again.csv")
    assert Path("again.csv").read_text() == result.submission.read_text()
    longer = xp.tune("tabular-lightgbm", data, trials=1, folds=3, blend=True)
    assert longer.extra["members"][0]["name"] == study["members"][0]["name"]


def test_the_starts_follow_the_defaults_unless_they_lie_outside_the_space():
    starts = [{"C": 99.0}, {"max_iter": 7}, {"model.C": 0.5}]
    xp.tune(experiment(task=LOSS, space=STRENGTH, starts=starts), lay_out(), trials=2)
    assert [trial.data.params["C"] for trial in trials()] == ["1.0", "0.5"]
