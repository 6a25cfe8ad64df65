"""What people do in MLflow, to the project's folder or by mistake loses nothing."""

import json
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import mlflow
import pandas as pd
import pytest

import xp
from support import all_runs, client, experiment, lay_out, mlflow_gc, write
from xp.api import registry
from xp.tracking import liveness
from xp.tracking.aliases import Aliases
from xp.tracking.locks import TagLock

COLUMNS = "noise", "city", "x,city"  # from the worst to the best


def run(columns="x", **options):
    return xp.run(experiment(), lay_out(), folds=2, settings={"names": columns}, **options)


def registered(count):
    runs = [run(columns) for columns in COLUMNS[:count]]
    for each in runs:
        xp.register_model(each.name, "churn")
    return runs


def predicted(reference):
    return xp.predict(reference, "data", "out.csv").submission.read_text()


def champion():
    return client().get_registered_model("churn").aliases.get("champion")


def test_no_command_writes_over_the_data_the_store_or_the_code():
    first, second = run(), run("city")
    write("data/clips/1.txt", "a clip"), write("data/stores.csv", "id\n1\n")
    write("elsewhere/train.csv", "id\n1\n"), write("mine.py", "pass"), write("my.yaml", "seed: 1")
    write("vault/side.csv", "id\n1\n"), Path("data/side.csv").symlink_to("../vault/side.csv")
    Path("alias.csv").symlink_to("data/test.csv"), shutil.copy("mlflow.db", "backup")
    kept = "data/train.csv data/stores.csv data/clips/1.txt elsewhere/train.csv vault/side.csv"
    kept += " alias.csv data/../mlflow.db mlflow.db-journal backup mlruns/a.csv mine.py"
    commands = [
        lambda out: xp.run(experiment(), "data", out=out),
        lambda out: xp.tune(experiment(space={"C": [1, 2]}), "data", out=out),
        lambda out: xp.blend(first.name, second.name, out=out),
        lambda out: xp.predict(first.name, "data", out),
    ]
    before = len(all_runs())

    for command in commands:
        for out in kept.split():
            with pytest.raises(xp.InputError, match="is part of"):
                command(out)
    with pytest.raises(xp.InputError, match="is part of"):
        xp.run(experiment(), "data", config="my.yaml", out="my.yaml")

    assert len(all_runs()) == before


def test_xp_replaces_its_own_output_among_the_data():
    first, second = run(out="data/mine.csv"), run("city", out="data/mine.csv")
    assert first.submission == second.submission
    assert Path("data/mine.csv").read_text() == predicted(second.name)


def test_a_version_outlives_its_run_with_all_that_promotion_needs():
    runs = registered(3)
    xp.promote("churn/2")
    for each in runs:
        client().delete_run(each.run_id)
    assert xp.score("churn/1", "data/answers.csv").name == runs[0].name
    mlflow_gc()

    assert client().get_model_version("churn", "2").source.startswith("models:/m-")
    assert predicted("churn@champion") == runs[1].submission.read_text()
    listed = [(each.run, each.score) for each in xp.list_models().versions]
    assert listed == [(each.name, each.score) for each in runs]
    with pytest.raises(xp.XpError, match="against"):
        xp.promote("churn/1")
    assert xp.promote("churn/3").comparison.verdict == "better"
    assert xp.blend("churn/2", "churn/3", weights=[0, 1]).score == pytest.approx(runs[2].score)
    assert predicted(f"copy/{xp.register_model('churn/3', 'copy').version}") == predicted("churn/3")


def test_a_renamed_experiment_is_followed_and_a_deleted_one_names_the_way_back():
    first, _ = registered(2)
    number = client().get_experiment_by_name("xp").experiment_id
    client().rename_experiment(number, "the contest")
    run()
    assert len(xp.list_runs().boards[0].runs) == 3 and not client().get_experiment_by_name("xp")

    client().delete_experiment(number)
    for command in (xp.list_runs, run, xp.gc):
        with pytest.raises(xp.XpError, match=f"experiments restore --experiment-id {number}"):
            command()
    mlflow_gc()
    xp.promote("churn/1"), xp.promote("churn/2"), xp.rollback("churn")
    assert predicted("churn@champion") == first.submission.read_text()

    client().restore_experiment(number)
    assert run().name == xp.list_runs().boards[0].runs[0].name


def test_a_move_in_mlflow_is_in_the_history_and_rollback_undoes_it():
    registered(2)
    client().set_registered_model_alias("churn", "staging", "2")
    with pytest.raises(xp.XpError, match="set outside xp"):
        xp.rollback("churn", alias="staging")
    client().delete_registered_model_alias("churn", "staging")
    client().update_registered_model("churn", "Written by us.")
    xp.promote("churn/1")

    client().set_registered_model_alias("churn", "champion", "2")
    last = xp.list_models().history[-1]
    assert (last["from"], last["to"], last["by"]) == (1, 2, "someone outside xp")
    assert xp.rollback("churn").version == champion() == 1
    client().delete_registered_model_alias("churn", "champion")
    assert xp.rollback("churn").version == champion() == 1

    assert [move["to"] for move in xp.list_models().history] == [1, 2, 1, None, 1]
    description = client().get_registered_model("churn").description
    assert description.startswith("Written by us.") and description.count("Alias moves") == 1
    xp.promote("churn/2"), client().delete_model_version("churn", "1")
    with pytest.raises(xp.XpError, match="version 1 was deleted"):
        xp.rollback("churn")
    assert champion() == 2


def test_a_promotion_that_dies_before_the_alias_moves_never_happened(monkeypatch):
    registered(2), xp.promote("churn/1")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(mlflow.MlflowClient, "set_registered_model_alias", lambda *_: 1 / 0)
        xp.promote("churn/2")
    assert [move["to"] for move in xp.list_models().history] == [1]
    xp.promote("churn/2")
    assert [move["to"] for move in xp.list_models().history] == [1, 2]


def test_a_promotion_that_is_overtaken_is_judged_against_the_new_holder(monkeypatch):
    registered(3), xp.promote("churn/1")
    exclusive = Aliases.exclusive

    def overtaken(self):
        monkeypatch.setattr(Aliases, "exclusive", exclusive)
        registry.promote("churn/3")
        return exclusive(self)

    monkeypatch.setattr(Aliases, "exclusive", overtaken)
    with pytest.raises(xp.XpError, match="for churn/3"):
        xp.promote("churn/2")
    assert champion() == 3


def test_a_servers_lock_admits_one_at_a_time_and_outlasts_a_dead_holder():
    dead = liveness.owner_tags() | {"xp.process": "99999999 1.0"}
    tags, inside, most = {"mlflow.xp.claim.dead": json.dumps(dead)}, [], []
    lock = TagLock(tags.copy, tags.__setitem__, lambda key: tags.pop(key, None))

    def work(number):
        with lock.held():
            inside.append(number), threading.Event().wait(0.01), most.append(len(inside))
            inside.remove(number)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(8)))
    assert (most, tags) == ([1] * 8, {})


@pytest.mark.parametrize("name", ["My%20Project", "проект é #1?"])
def test_everything_stays_inside_a_folder_of_any_name(name, project, monkeypatch):
    monkeypatch.chdir(home := shutil.move(project, project.with_name(name)))
    (result,) = registered(1)
    xp.remove(result.name), xp.gc()
    assert list(home.parent.iterdir()) == [home]

    monkeypatch.chdir(shutil.move(home, home.with_name("moved%2Fon")))
    assert predicted("churn/1") == Path("submissions", result.submission.name).read_text()
    location = client().get_model_version_download_uri("churn", "1")
    (plain := project.with_name("plain")).mkdir()  # MLflow cannot load in place from there
    model = mlflow.pyfunc.load_model(location, dst_path=plain)
    assert len(model.predict(pd.read_csv("data/test.csv"))) == 60
    assert [each.name for each in Path("mlruns/xp").iterdir()] == ["models"]


def test_files_that_the_first_release_left_outside_are_brought_home(project, monkeypatch):
    monkeypatch.chdir(stray := shutil.move(project, project.with_name("My Project")))
    result = run()
    monkeypatch.chdir(home := shutil.copytree(stray, stray.with_name("My%20Project")))
    shutil.rmtree("mlruns")
    with closing(sqlite3.connect("mlflow.db")) as store, store:
        for table, column in [("runs", "artifact_uri"), ("experiment_tags", "value")]:
            store.execute(f"UPDATE {table} SET {column} = replace({column}, 'y P', 'y%20P')")

    xp.list_runs(), shutil.rmtree(stray)

    assert predicted(result.name) == (home / "submissions" / result.submission.name).read_text()


def test_a_name_that_is_given_twice_means_the_latest_run_and_says_so():
    first, second = run(name="base"), run("city", name="base")
    assert first.run_id in second.notes[-1] and "now means this run" in second.notes[-1]
    with pytest.raises(xp.InputError):
        run("absent", name="base")
    assert xp.score("base", "data/answers.csv").run_id == second.run_id
    xp.remove("base")
    assert xp.score("base", "data/answers.csv").run_id == first.run_id
