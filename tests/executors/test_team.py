"""A Dask cluster, an MLflow server and PostgreSQL, all started here on 127.0.0.1."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import xp
from support import XP, answers, free_port, lay_out, need, serving, wait_for, write

PASSWORD = "s3cret-word"

# The third fit runs the command in the file `sabotage`, once. Its imports must reach the workers.
EXPERIMENT = """
import os, xp
from helpers import bend

class Bent(xp.FeatureSet):
    def transform(self, X):
        from late import FACTOR
        return bend(X[["x"]]) * FACTOR

class Sabotaged(xp.LightGBM):
    def fit(self, X, y, sample_weight=None):
        with open("HERE/fits", "a") as log:
            print(os.getcwd(), file=log)
        is_third = len(os.popen("cat HERE/fits").readlines()) >= 3
        if is_third and os.system("mv HERE/sabotage HERE/done 2>&-") == 0:
            os.system(f"FITTER={os.getpid()} sh HERE/done")
        return super().fit(X, y, sample_weight)

@xp.register("shared")
class Shared(xp.Experiment):
    task = xp.Table()
    features = [xp.Columns(["city"]), Bent(), xp.TargetEncoding("city")]
    model = Sabotaged(subsample=0.7)
    space = {"num_leaves": xp.IntRange(2, 9)}
"""


@pytest.fixture(autouse=True)
def shared_experiment(project):
    write("experiments/shared.py", EXPERIMENT.replace("HERE", str(project)))
    write("experiments/helpers.py", "def bend(x):\n    return x ** 3\n")
    write("experiments/late.py", "FACTOR = 2\n")
    lay_out()


def test_a_cluster_gives_a_local_runs_predictions_and_survives_its_losses(tmp_path):
    distributed = pytest.importorskip("distributed")
    address, folders = f"tcp://127.0.0.1:{free_port()}", [tmp_path / name for name in "ab"]
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        start = serving("dask", "scheduler", "--host", address, *quiet, cwd=tmp_path)
        scheduler = stack.enter_context(start)
        for folder in folders:
            folder.mkdir()
            options = [
                "--host",
                "127.0.0.1",
                "--nthreads",
                1,
                "--no-nanny",
                "--local-directory",
                folder,
            ]
            stack.enter_context(serving("dask", "worker", address, *options, *quiet, cwd=folder))
        with distributed.Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)

            tuned = xp.tune("shared", "data", trials=3, cluster=address, seed=1)
            assert set(Path("fits").read_text().split()) == set(map(str, folders))
            write("fits", ""), write("sabotage", "kill -9 $FITTER")
            remote = xp.run("shared", "data", cluster=address)
            assert len(client.nthreads()) == 1

        write("fits", ""), write("sabotage", f"kill -9 {scheduler.pid}")
        with pytest.raises(xp.XpError, match=r"scheduler at .* is gone"):
            xp.tune("shared", "data", trials=4, cluster=address, seed=2)

    assert "failed" not in xp.tune("shared", "data", trials=2, seed=2).extra["states"]
    xp.cache(clear=True)
    assert xp.run("shared", "data").submission.read_text() == remote.submission.read_text()
    assert xp.run("shared", "data", config=tuned.extra["config"]).score == tuned.score


@contextmanager
def postgres():
    found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    need(found, "PostgreSQL is not installed")
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        secret, programs = write(f"{folder}/password", PASSWORD), Path(found).resolve().parent
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder}
        create = [
            found,
            "-D",
            "db",
            "-U",
            "team",
            "-A",
            "scram-sha-256",
            f"--pwfile={secret}",
            "--no-sync",
        ]
        subprocess.run(create, check=True, **options)
        start = [
            programs / "postgres",
            "-D",
            "db",
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "-k",
            folder,
            "-F",
        ]
        with serving(*start, **options) as server:
            ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_for(lambda: subprocess.run(ready).returncode == 0)
            try:
                yield f"postgresql+psycopg2://team:{PASSWORD}@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGQUIT)
                server.wait()


@contextmanager
def mlflow_server(database, port, folder):
    options = ["--backend-store-uri", database, "--artifacts-destination", folder / "artifacts"]
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_TRACKING_URI": ""}
    with serving(
        "mlflow", "server", *options, "--port", port, "--workers", 1, cwd=folder, env=lean
    ) as server:
        wait_for(lambda: answers(port, "/health"))
        yield server


def test_every_command_works_against_a_server_and_survives_its_loss(tmp_path, monkeypatch, capfd):
    from mlflow import MlflowClient

    local, port = xp.run("shared", "data"), free_port()
    xp.cache(clear=True)
    uri = f"http://team:{PASSWORD}@127.0.0.1:{port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with postgres() as database:
        with mlflow_server(database, port, tmp_path) as server:
            write("fits", ""), write("sabotage", f"kill -9 -{server.pid}")
            impatient = os.environ | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
            lost = subprocess.run(
                [*XP, "run", "shared", "--data", "data", "--json"],
                capture_output=True,
                text=True,
                env=impatient,
            )
        assert lost.returncode == 1 and "Finished folds are kept" in lost.stderr

        with mlflow_server(database, port, tmp_path):
            result = xp.run("shared", "data")
            assert [step for step in result.computed if step.startswith("model, fold")] == [
                "model, fold 3",
                "model, fold 4",
            ]
            assert result.submission.read_text() == local.submission.read_text()
            assert xp.tune("shared", "data", trials=2).extra["trials"] == 2
            tuned = xp.tune("shared", "data", trials=1)
            blended = xp.blend(result.name, tuned.run_id[:8])
            xp.register_model(blended.name, "churn"), xp.promote("churn/1")
            predicted = xp.predict("churn@champion", "data", "out.csv")
            assert predicted.submission.read_text() == blended.submission.read_text()
            with xp.ui() as served:
                shown = [
                    served,
                    tuned,
                    xp.score("churn/1", "data/answers.csv"),
                    xp.record(result.name, 1),
                ]
            shown += [
                xp.compare(result.name, "churn/1"),
                xp.list_runs(),
                xp.rollback("churn"),
                xp.list_models(),
            ]
            xp.rename(xp.run("shared", "data", seed=3).name, "spare")
            xp.register_model("spare", "churn"), xp.remove("spare")
            assert xp.gc().runs == 6 and xp.score("churn/2", "data/answers.csv").name == "spare"
            client = MlflowClient(uri)
            runs = client.search_runs([client.get_experiment_by_name("xp").experiment_id])

        monkeypatch.setenv("MLFLOW_TRACKING_URI", database)
        assert len(xp.list_runs().boards[0].runs) == 4

    assert tuned.extra["trials"] == 3
    assert {run.info.status for run in runs} == {"FINISHED", "KILLED"}
    assert all(run.info.artifact_uri.startswith("mlflow-artifacts:") for run in runs)
    stored = [path.read_bytes() for path in (tmp_path / "artifacts").rglob("*") if path.is_file()]
    assert PASSWORD not in repr([lost.stdout, lost.stderr, shown, runs, stored, capfd.readouterr()])
