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
from pathlib import Path
from urllib.parse import quote, urlsplit

import psutil
from mlflow.exceptions import MlflowException

from xp.core import InputError, XpError, without_passwords
from xp.core.fingerprints import fingerprint
from xp.tracking import embedded
from xp.tracking.store import Store, open_store
from xp.tracking.views import RUNS_ONLY, SHARED_VIEW, VIEW, VIEW_TAG, WORKFLOW

HOST, USUAL_PORT = "127.0.0.1", 5000

_SECONDS_TO_START = 180
_SERVER = "xp.tracking.ui_server"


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
        page = f"/#/experiments/{store.experiment_id}/runs?{WORKFLOW}"
        remote = _remote(store)
        page += (remote and _shared_view(store)) or f"&searchFilter={quote(RUNS_ONLY)}"
    if remote:
        yield Ui(remote + page, None)
        return
    port = _free_port(port)
    with _server(store, port) as pid:
        yield Ui(f"http://{HOST}:{port}{page}", pid)


def comparison_link(store: Store, run_ids: list[str]) -> str:
    runs, experiments = (
        quote(json.dumps(each).replace(" ", "")) for each in (run_ids, [store.experiment_id])
    )
    base = _remote(store) or f"http://{HOST}:{_port_in_use(store) or USUAL_PORT}"
    return f"{base}/#/compare-runs?runs={runs}&experiments={experiments}&{WORKFLOW}"


def _shared_view(store: Store) -> str:
    """A server that xp did not start takes the view from a tag of the experiment, if it may."""
    with suppress(MlflowException):
        if store.client.get_experiment(store.experiment_id).tags.get(VIEW_TAG) != SHARED_VIEW:
            store.client.set_experiment_tag(store.experiment_id, VIEW_TAG, SHARED_VIEW)
        return f"&viewStateShareKey={VIEW}"
    return ""


def _command(store: Store, port: int) -> list[str]:
    return [sys.executable, "-m", _SERVER, HOST, str(port), store.experiment_id, _mark(store)]


def _mark(store: Store) -> str:
    """Ends the server's command line, by which other commands find the UI of their store."""
    return fingerprint(without_passwords(store.uri))


def _port_in_use(store: Store) -> int | None:
    """The port on which `xp ui` serves this store now."""
    named = _mark(store)
    for process in psutil.process_iter(["cmdline"]):
        match process.info["cmdline"]:
            case [*_, "-m", module, _, port, _, last] if (module, last) == (_SERVER, named):
                return int(port)
    return None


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
    root = (store.database.parent if store.database else Path.cwd()) / embedded.ARTIFACTS
    # The URI goes through the environment: any user can read a command line's password.
    settings = {
        "MLFLOW_TRACKING_URI": store.uri,
        "MLFLOW_REGISTRY_URI": os.environ.get("MLFLOW_REGISTRY_URI") or store.uri,
        "MLFLOW_DEFAULT_ARTIFACT_ROOT": str(root),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with tempfile.TemporaryFile("w+") as log:
        command, environment = _command(store, port), os.environ | settings
        server = psutil.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)
        try:
            deadline = time.monotonic() + _SECONDS_TO_START
            while not _answers(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    said = without_passwords(log.read())[-2000:]
                    raise XpError(f"MLflow's server did not start:\n{said}")
                time.sleep(0.1)
            yield server.pid
        finally:
            _stop(server)


def _answers(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, timeout=5)) as server:
        server.request("GET", "/health")
        return server.getresponse().status == 200
    return False


def _stop(server: psutil.Popen) -> None:
    for end in (server.terminate, server.kill):
        with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            end()
            server.wait(5)
            return
