import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import xp
from support import all_runs, artifact, client, experiment, lay_out
from xp.tracking.tags import Tag


def run(columns="x", **options):
    return xp.run(experiment(), lay_out(), folds=2, settings={"names": columns}, **options)


def predicted(reference):
    return xp.predict(reference, "data", "out.csv").submission.read_text()


def experiment_id():
    return client().get_experiment_by_name("xp").experiment_id


def test_a_removed_run_can_be_restored_until_gc_frees_its_disk():
    kept = run(name="kept")
    tuned = xp.tune(experiment(space={"C": [0.1, 1]}), "data", folds=2, name="winner")
    folder, study = artifact(tuned.run_id, ""), tuned.extra["study_id"]
    assert xp.remove("winner").children == 2
    with pytest.raises(xp.InputError, match=f"runs restore --run-id {tuned.run_id}"):
        predicted("winner")
    with pytest.raises(xp.InputError, match=r"winner of .* was deleted"):
        predicted(study)
    client().restore_run(tuned.run_id)
    assert predicted(study) == tuned.submission.read_text()

    xp.remove("winner"), client().delete_run(study)  # MLflow leaves its trials
    collected = xp.gc()

    assert collected.runs == 6 and collected.bytes > 10_000 and not folder.parent.exists()
    assert len(client().search_runs([experiment_id()], run_view_type=3)) == 3
    assert predicted("kept") == kept.submission.read_text() and xp.gc().runs == 0


def test_what_a_blend_needs_is_spared():
    first, second, spare = run(name="a"), run("city", name="b"), run("noise")
    both = xp.blend("a", "b", name="both")
    with pytest.raises(xp.XpError, match="Nothing was removed: a is needed by both"):
        xp.remove(spare.name, "a")
    client().delete_run(first.run_id)

    assert xp.gc().notes == ["Kept a, which is needed by both."]
    assert artifact(first.run_id, "model").exists() and len(all_runs()) == 9
    assert predicted("both") == both.submission.read_text()
    xp.remove(second.run_id, "both")
    assert xp.gc().runs == 7


def test_a_version_that_lies_in_its_run_as_the_first_release_left_it_is_spared():
    result = run(name="old")
    xp.register_model("old", "churn")
    files = client().get_model_version_download_uri("churn", "1")
    source = shutil.copytree(files, artifact(result.run_id, "pyfunc"))
    client().create_model_version("churn", str(source), result.run_id)
    client().delete_model_version("churn", "1")
    with pytest.raises(xp.XpError, match="old is needed by churn/2"):
        xp.remove("old")
    client().delete_run(result.run_id)

    collected = xp.gc()

    assert (collected.runs, collected.models, Path(files).exists()) == (0, 1, False)
    assert predicted("churn/2") == result.submission.read_text()


class Heavy(LogisticRegression):
    def fit(self, X, y):
        self.ballast_ = np.resize(y, 200_000) + 0.5  # equal arrays would be stored once
        return super().fit(X, y)


def test_a_version_shares_large_files_with_its_run_and_keeps_them_after_it():
    result = xp.run(experiment(model=Heavy()), lay_out(), folds=2)
    xp.register_model(result.name, "churn")
    large = [each.stat() for each in Path("mlruns").rglob("*") if each.stat().st_size > 3e6]
    assert len(large) == 2 and len({each.st_ino for each in large}) == 1
    with pytest.raises(xp.InputError, match="not a run"):
        xp.remove("churn/1")
    xp.remove(result.name), xp.gc()
    assert predicted("churn/1") == result.submission.read_text()


def test_a_run_is_renamed_unless_the_name_is_taken():
    first, second = run(name="a"), run("city")
    assert xp.rename(second.run_id[:8], "it's b/1").previous == second.name
    assert predicted("it's b/1") == second.submission.read_text()
    for name, message in [("a", f"taken by {first.run_id}"), (" ", "not only spaces")]:
        with pytest.raises(xp.InputError, match=message):
            xp.rename(second.run_id, name)


def test_a_model_works_under_any_name_that_mlflow_gave_it():
    result, name = run(), "Bob's churn @ 100%"
    xp.register_model(result.name, "churn"), xp.promote("churn/1")
    client().rename_registered_model("churn", name)

    assert xp.register_model(result.name, name).version == 2
    xp.promote(f"{name}/2"), xp.rollback(name)
    assert predicted(f"{name}@champion") == result.submission.read_text()
    assert xp.list_runs().boards[0].runs[0].aliases == [f"{name}@champion", f"{name}/2"]


def test_runs_and_versions_that_xp_did_not_make_are_left_alone_with_a_message():
    result = run()
    foreign = client().create_run(experiment_id(), run_name="theirs").info
    client().log_metric(foreign.run_id, "score", 1), client().set_terminated(foreign.run_id)
    client().create_registered_model("theirs")
    client().create_model_version("theirs", foreign.artifact_uri)
    for reference in ("theirs", foreign.run_id, "theirs/1"):
        with pytest.raises(xp.InputError, match=r"(of|by) xp"):
            xp.compare(result.name, reference)
    with pytest.raises(xp.XpError, match="no model of xp"):
        xp.promote("theirs/1")
    client().delete_run(foreign.run_id)
    assert (xp.gc().runs, xp.list_models().versions[0].score) == (0, None)


def test_a_run_that_lost_a_tag_works_or_names_it():
    result, other = run(), run("city")
    commands = [
        xp.list_runs,
        lambda: xp.record(result.run_id, 1),
        lambda: xp.blend(result.name, other.name, method="mean"),
    ]
    for key in (Tag.ID, Tag.KIND, Tag.FOLDER, Tag.SAMPLE, Tag.METRIC, Tag.BOARD, Tag.PROCESS):
        client().delete_tag(result.run_id, key)
    for command in commands:
        command()
    with pytest.raises(xp.InputError, match=r"lacks the tag xp\.metric"):
        xp.register_model(result.name, "churn")


def test_a_read_only_project_is_read_and_never_written_also_after_a_move(project, monkeypatch):
    result, out = run(name="a"), project.parent / "out.csv"
    xp.register_model("a", "churn")
    monkeypatch.chdir(home := shutil.copytree(project, project.with_name("mounted")))
    shutil.rmtree(project / "mlruns")
    # Permissions do not bind root, whom CI may run as.
    monkeypatch.setattr(os, "access", lambda path, _: not Path(path).is_relative_to(home))
    before = {path: path.stat().st_mtime_ns for path in [home, *home.rglob("*")]}

    assert (
        xp.predict("churn/1", "data", out).submission.read_text() == result.submission.read_text()
    )
    assert xp.score("a", "data/answers.csv").name == xp.list_runs().boards[0].runs[0].name
    for command in [
        lambda: xp.run(experiment(), "data"),
        lambda: xp.register_model("a", "churn"),
        lambda: xp.promote("churn/1"),
        lambda: xp.record("a", 1),
        lambda: xp.remove("a"),
    ]:
        with pytest.raises(xp.XpError, match="is read-only"):
            command()
    assert {path: path.stat().st_mtime_ns for path in [home, *home.rglob("*")]} == before
