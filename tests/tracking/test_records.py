"""An SQLite store is read from its tables. MLflow's client is the judge of what they say."""

import math
import subprocess
import sys

import pytest

import xp
from support import lay_out
from xp.tracking.records import ClientRecords, like
from xp.tracking.sqlite_records import SqliteRecords
from xp.tracking.store import open_store
from xp.tracking.tags import Tag

SCORES = {"a": 1.0, "A": 1.0, "b_c": -math.inf, "b-c": math.nan, "it's": None, "gone": 3.0}
CONDITIONS = [
    [],
    ["attributes.status = 'FINISHED'", Tag.KIND.is_set],
    [like("attributes.run_name", "a")],
    [like("attributes.run_name", "it's")],
    [like("attributes.run_name", "b_c"), Tag.BOARD.equals("3")],
    [f"{Tag.BOARD.field} != '1'"],
    [Tag.BOARD.equals("")],
    ["metrics.`score` >= 1"],
]
ORDERS = [
    f"{by} {way}" for by in ("attributes.start_time", "metrics.score") for way in ("ASC", "DESC")
]


@pytest.fixture
def store():
    with open_store() as store:
        client = store.client
        for name, score in SCORES.items():
            run = store.start_run("demo", "run", name)
            if score is not None:
                numbers, tags = {"score": score}, {Tag.BOARD: str(len(name))}
                run.log(
                    parameters={"p": name}, numbers=numbers, curves={"c": {1: 2, 2: 1}}, tags=tags
                )
                run.end("FINISHED")
        client.delete_run(run.id)
        client.delete_experiment(client.create_experiment("other", tags={"k": "v"}))
        for model in ("m", "M", "empty"):
            client.create_registered_model(model)
        for model in ("m", "m", "m", "M"):
            client.create_model_version(model, "/nowhere", run.id, {"k": model})
        for alias, version in {"champion": 1, "also": 1, "lost": 2}.items():
            client.set_registered_model_alias("m", alias, version)
        client.delete_model_version("m", "2")
        client.register_prompt("greeting", "Hello")
        yield store


def described(value):
    """Dicts in order of key, and NaN as text, so that equal records are equal."""
    items = vars(value).items()
    return repr({k: sorted(each.items()) if isinstance(each, dict) else each for k, each in items})


def test_the_tables_say_what_mlflows_client_says(store):
    def answers(records):
        searches = [
            records.runs(store.experiment_id, conditions, order, limit, deleted)
            for conditions in CONDITIONS
            for order in ORDERS
            for limit, deleted in [(None, False), (2, False), (None, True)]
        ]
        versions = [sorted(records.versions(model), key=str) for model in (None, "m", "empty")]
        experiments = sorted(records.experiments(), key=lambda each: each.id)
        alone = [records.run(searches[2][0].id), records.experiment("other")]
        lists = [list(map(described, each)) for each in [*searches, *versions, experiments, alone]]
        missing = records.run("0" * 32), records.experiment("XP")
        return lists, missing, records.models(), list(map(records.location, versions[0]))

    assert isinstance(store.records, SqliteRecords)
    assert answers(store.records) == answers(ClientRecords(store.client))


def test_commands_that_only_read_do_not_import_mlflow():
    xp.register_model(xp.run("tabular-linear", lay_out(), folds=2).name, "m")
    script = """
import sys, xp
assert xp.list_runs().boards and not {"pandas", "sklearn"} & set(sys.modules)
assert xp.predict("m/1", "data", "out.csv").rows
assert not {"mlflow", "sqlalchemy", "torch"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
