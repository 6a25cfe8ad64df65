"""`mlflow models serve` builds a version's environment with pyenv and pip, from the requirements
that the version lists. It has no xp but the model's own copy, and must give the run's submission.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd

from harness import DATA, Row, record
from serving import registered, tables


@contextmanager
def server(folder):
    """Yields a function that posts a frame to `mlflow models serve`, as JSON or as CSV."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def send(method, path, *request):
        (connection := HTTPConnection("127.0.0.1", port)).request(method, path, *request)
        return connection.getresponse().read()

    def post(rows, kind):
        split = rows.to_json(orient="split", index=False, double_precision=15)
        body = rows.to_csv(index=False) if kind == "text/csv" else f'{{"dataframe_split":{split}}}'
        answer = send("POST", "/invocations", body.encode(), {"Content-Type": kind})
        return pd.DataFrame(json.loads(answer)["predictions"])

    programs = Path(sys.executable).parent
    env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    env |= {"PYTHONPATH": "", "MLFLOW_ENV_ROOT": str(Path("environments").absolute())}
    options = ["-m", folder, "--env-manager", "virtualenv", "--port", str(port)]
    command = [programs / "mlflow", "models", "serve", *options]
    with subprocess.Popen(command, env=env, stdout=sys.stderr, start_new_session=True) as process:
        try:
            while process.poll() is None:
                with suppress(OSError):
                    send("GET", "/ping")
                    break
                time.sleep(0.2)
            yield post
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def agree(post, rows, expected):
    for kind in ("application/json", "text/csv"):
        pd.testing.assert_frame_equal(post(rows, kind), expected, check_dtype=False, rtol=1e-5)


def environment(name="adult"):
    result, folder = registered("tabular-lightgbm", DATA / name)
    with server(folder) as post:
        agree(post, tables(name)[2], result.test_predictions.reset_index(drop=True))
    (packages,) = Path("environments").glob("*/lib/*/site-packages")
    heavy = [
        each for each in ("xp", "torch", "numba", "optuna", "cv2") if (packages / each).exists()
    ]
    size = sum(path.stat().st_size for path in packages.rglob("*") if path.is_file()) / 1e6
    said = f"gives the submission; {size:,.0f} MB of packages, with {', '.join(heavy) or 'none'}"
    what = "A fresh environment for tabular-lightgbm"
    yield Row(what, f"{said} of xp, torch, Numba, Optuna, OpenCV", "", None, "none", not heavy)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        record("serving_environment", environment())
