"""`xp check --submission` holds a file against what the task would write."""

from pathlib import Path

import numpy as np
import pytest

import xp
from support import quickest, write
from xp.config.discovery import experiment_names
from xp.config.recipe import Recipe
from xp.executors.workers import Workers
from xp.runner.workbench import Workbench

ONE_FOR_EACH_TASK = {type(Recipe.of(n).task): n for n in reversed(experiment_names())}.values()


def faults(text, **settings):
    write("data/train.csv", "id,x,y\n" + "".join(f"t{n},{n},{'ab'[n % 2]}\n" for n in range(10)))
    write("data/test.csv", "id,x\n007,1\n07,2\n")
    write("data/sample_submission.csv", "id,y\n07,0.5\n007,0.5\n")
    result = xp.check("tabular", "data", submission=write("mine.csv", text), settings=settings)
    return [f"{f.status} {f.check}: {f.message}" for f in result.findings if f.status != "pass"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,y\n07,0.2\n007,1\n", []),
        ("id,y\n007,0.2\n07,1\n", ["warn ids"]),
        ("id,y\n07,0.5\n007,0.5\n", ["warn values"]),
        ("id,y\n07,0.2\n", ["fail rows", "fail ids: mine.csv lacks ids: 007"]),
        ("id,y\n07,0.2\n7,1\n", ["fail ids: mine.csv lacks", "fail ids: mine.csv has unknown"]),
        ("id,y\n07,0.2\n007,1\n07,0\n", ["fail rows", "fail ids: mine.csv repeats ids: 07"]),
        ("id,p\n07,0.2\n007,1\n", ["fail columns"]),
        (",id,y\n0,07,0.2\n1,007,1\n", ["fail columns"]),
        ("id;y\n07;0.2\n007;1\n", ["fail columns: Line 1"]),
        ("id,y\n07,0.2\n007,1.5\n", ["fail values: mine.csv, line 3, column 'y': '1.5' is out of"]),
        ("id,y\n07,nan\n007,1\n", ["fail values: mine.csv, line 2"]),
        ("id,y\n07,\n007,1\n", ["fail values: mine.csv, line 2"]),
        ("", ["fail columns: mine.csv has no rows"]),
    ],
)
def test_each_fault_of_a_submission_is_found(text, expected):
    found = faults(text)
    assert len(found) == len(expected), found
    assert all(map(str.startswith, found, expected)), found


def test_labels_must_be_those_of_training():
    assert faults("id,y\n07,a\n007,b\n", metric="accuracy") == []
    assert "'c' is not one of the labels" in faults("id,y\n07,a\n007,c\n", metric="accuracy")[0]


@pytest.mark.parametrize("name", ONE_FOR_EACH_TASK)
def test_every_task_passes_its_sample_and_its_own_submission(name):
    bench, path = Workbench(Recipe.of(name), None, Workers()), Path("mine")
    shape = len(bench.data.test.layout), len(bench.task.target_.columns)
    bench.task.write_submission(
        bench.data.test.layout, np.random.default_rng(0).random(shape), path
    )

    assert xp.check(name, **quickest(name)).status != "fail"
    assert xp.check(name, submission=path).status != "fail"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    failed = {f.check for f in xp.check(name, submission=path).findings if f.status == "fail"}
    assert "rows" in failed
