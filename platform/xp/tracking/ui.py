"""MLflow's own UI, in its lean mode, and links into it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from urllib.parse import quote, urlsplit

import psutil

from xp.core import InputError, XpError
from xp.tracking import embedded
from xp.tracking.store import VIEW, Store, open_store

HOST, USUAL_PORT = "127.0.0.1", 5000

_SECONDS_TO_START = 180
_WORKFLOW = "workflowType=machine_learning"  # or MLflow opens on its view for language models


@dataclass(frozen=True)
class Ui:
    url: str
    pid: int | None  # None where the store is a server with a UI of its own

    def wait(self) -> None:
        if self.pid:
            psutil.Process(self.pid).wait()
            raise XpError("MLflow's server has stopped.")


@contextmanager
def ui(port: int | None = None) -> Iterator[Ui]:
    """Serve MLflow's UI on loopback for as long as the `with` block lasts. Its `url` opens on the
    runs.

    Parameters
    ----------
    port : int, optional
        By default 5000, or any free port.
    """
    with open_store() as store:
        page = f"/#/experiments/{store.experiment_id}/runs?{_WORKFLOW}"
        page += f"&viewStateShareKey={VIEW}" if store.has_view else ""
    if remote := _remote(store):
        yield Ui(remote + page, None)
        return
    port = _free_port(port)
    with _server(store, port) as pid:
        yield Ui(f"http://{HOST}:{port}{page}", pid)


def comparison_link(store: Store, run_ids: list[str]) -> str:
    runs, experiments = (
        quote(json.dumps(each).replace(" ", "")) for each in (run_ids, [store.experiment_id])
    )
    base = _remote(store) or f"http://{HOST}:{USUAL_PORT}"
    return f"{base}/#/compare-runs?runs={runs}&experiments={experiments}&{_WORKFLOW}"


def _remote(store: Store) -> str | None:
    parts = urlsplit(store.uri)
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")
    return address if parts.scheme in ("http", "https") else None


def _free_port(wanted: int | None) -> int:
    for port in [USUAL_PORT, 0] if wanted is None else [wanted]:
        with suppress(OSError, OverflowError), socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise InputError(f"The port {wanted} is not free. Choose another with --port.")


@contextmanager
def _server(store: Store, port: int) -> Iterator[int]:
    options = ["--host", HOST, "--port", str(port), "--workers", "1"]
    if store.database:
        artifacts = str(store.database.parent / embedded.ARTIFACTS)
        options += ["--no-serve-artifacts", "--default-artifact-root", artifacts]
    # The URI goes through the environment: any user can read a command line's password.
    lean = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "mlflow", "server", *options]
        server = psutil.Popen(command, env=os.environ | lean, stdout=log, stderr=subprocess.STDOUT)
        family: list[psutil.Process] = [server]
        try:
            deadline = time.monotonic() + _SECONDS_TO_START
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise XpError(f"MLflow's server did not start:\n{log.read()[-2000:]}")
                time.sleep(0.1)
            family += server.children(recursive=True)
            yield server.pid
        finally:
            with suppress(psutil.NoSuchProcess):
                family += server.children(recursive=True)
            _stop(family)


def _answers(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, timeout=5)) as server:
        server.request("GET", "/health")
        return server.getresponse().status == 200
    return False


def _stop(processes: list[psutil.Process]) -> None:
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                end(process)
        processes = psutil.wait_procs(processes, timeout=5)[1]
