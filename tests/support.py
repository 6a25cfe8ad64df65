"""Helpers that many tests share."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xp
from xp.config.discovery import find_experiment
from xp.config.recipe import Recipe, presets_of
from xp.results.outcome import Outcome
from xp.tracking import embedded

ROOT = Path(__file__).parents[1]
XP = [sys.executable, "-m", "xp"]


def need(is_present, reason):
    """Skip for want of something, except in CI, where every test must run."""
    if not is_present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared_data(name):
    folder = Path(os.environ.get("XP_SHARED", ROOT.parent / "shared"), "data", name)
    need(folder.is_dir(), f"the real data set {name} is not in ../shared/data")
    return folder


def command(*arguments, status=0, **options):
    """Run `xp ... --json` in a process of its own, and give what it printed."""
    done = subprocess.run(
        [*XP, *map(str, arguments), "--json"], capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return Path(path)


def advised(refused, experiment):
    """The recipe under each `--set` that a refusal offers, as a shell would read it."""
    with pytest.raises(xp.InputError) as refusal:
        refused()
    options = re.findall(r"--set ((?:'[^']*'|[^\s'])+?)\.?(?=\s|$)", str(refusal.value))
    settings = (dict([shlex.split(option)[0].split("=", 1)]) for option in options)
    return [Recipe.of(experiment).with_settings(each) for each in settings]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def customers(rows=300, seed=0):
    """A table whose `churned` follows `x` and `city`."""
    rng = np.random.default_rng(seed)
    x, city = rng.normal(size=rows).round(3), rng.choice(["Oslo", "Rome", "Lima"], rows)
    churned = np.where(x + (city == "Rome") + rng.normal(size=rows) > 0.5, "yes", "no")
    ids = [f"{number:04d}" for number in range(rows)]
    noise = rng.integers(100, size=rows)
    return pd.DataFrame({"id": ids, "x": x, "city": city, "noise": noise, "churned": churned})


def lay_out(table=None, folder="data", test_rows=60):
    """Write train, test and answers from a table whose last column is the target."""
    table, folder = customers() if table is None else table, Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    table.iloc[test_rows:].to_csv(folder / "train.csv", index=False)
    if test_rows:
        table.iloc[:test_rows, :-1].to_csv(folder / "test.csv", index=False)
        table.iloc[:test_rows, [0, -1]].to_csv(folder / "answers.csv", index=False)
    return folder.absolute()


def experiment(**parts):
    """An unregistered experiment: a linear model on a table, unless `parts` say otherwise."""
    from sklearn.linear_model import LogisticRegression

    usual = {"task": xp.Table(), "features": [xp.Columns()], "model": LogisticRegression()}
    return type("Trial", (xp.Experiment,), usual | parts)


def simulated(labels, predictions, metric="roc_auc", groups=None, **parts):
    """The outcome of a binary run with these out-of-fold predictions."""
    task = xp.Task()
    task.target_, task.metric_ = xp.Classes(["0", "1"]), xp.find_metric(metric)
    truth = xp.Truth(pd.RangeIndex(len(labels)), labels, groups)
    return Outcome(
        "run", task, "data", truth, np.arange(len(labels)) % 5, predictions[:, None], **parts
    )


def client(folder="."):
    from mlflow import MlflowClient

    uri = embedded.uri_of(Path(folder).absolute() / "mlflow.db")
    return MlflowClient(uri, uri)


def all_runs(query="", folder="."):
    store = client(folder)
    return store.search_runs([each.experiment_id for each in store.search_experiments()], query)


def mlflow_gc():
    """What `mlflow gc` does to the project's store."""
    from click.testing import CliRunner
    from mlflow.cli import gc

    uri = embedded.uri_of(Path.cwd() / "mlflow.db")
    done = CliRunner().invoke(gc, ["--backend-store-uri", uri], env={"MLFLOW_TRACKING_URI": uri})
    assert done.exit_code == 0, done.output


def artifact(run_id, path, folder="."):
    return Path(client(folder).get_run(run_id).info.artifact_uri, path)


def out_of_fold(result, folder="."):
    run_id = result["run_id"] if isinstance(result, dict) else result.run_id
    return pd.read_parquet(artifact(run_id, "predictions/out_of_fold.parquet", folder))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(port, path):
    """Whether a server that a test started on this port is up."""
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False


@contextmanager
def serving(*arguments, env=(), **options):
    """Run a program of this environment for as long as the block lasts, with all it starts."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path} | dict(env)
    with subprocess.Popen(
        list(map(str, arguments)), env=environment, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def quickest(name):
    """The preset and settings under which an experiment does all its steps in the least time."""
    preset = "quick" if "quick" in presets_of(find_experiment(name)) else None
    short, known = {"model.length": 0.1, "model.refit_trees": 60}, Recipe.of(name).parameters()
    return {"preset": preset, "settings": {key: short[key] for key in short.keys() & known}}
