"""What every benchmark shares: measuring a process, and recording rows for the one table."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

HERE = Path(__file__).absolute().parent
DATA = Path(os.environ.get("XP_SHARED", HERE.parents[1] / "shared"), "data")
PEERS_PYTHON = os.environ.get("XP_PEERS", str(HERE.parent / ".venv-peers/bin/python"))
XP = [sys.executable, "-m", "xp"]
RELEASE = "ea02284"  # version 0.1.0
STORED = HERE / "results" / "peers"
ONE_THREAD = os.environ | {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Measured:
    wall: float
    cpu: float
    megabytes: float
    stdout: str

    @property
    def json(self):
        return json.loads(self.stdout.splitlines()[-1])


@dataclass(frozen=True)
class Row:
    """One line of the table. `peer` is what xp is set against: a rival, or a stated limit."""

    what: str
    xp: str
    peer: str
    ratio: float | None
    target: str
    met: bool


def measure(*command, **options):
    """Run a command, giving its wall and CPU seconds, peak memory and standard output."""
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, **options
    )
    stdout = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed: {stdout}")
    cpu = usage.ru_utime + usage.ru_stime
    return Measured(time.perf_counter() - started, cpu, usage.ru_maxrss / 1024, stdout)


def is_wanted(path):
    """Whether a peer must be run for this file of stored results."""
    return not path.exists() or bool(os.environ.get("XP_RERUN_PEERS"))


def stored(name, run_peer):
    if is_wanted(path := STORED / f"{name}.json"):
        path.write_text(json.dumps(run_peer(), indent=1) + "\n")
    return json.loads(path.read_text())


@cache
def release():
    """An environment in which `XP` is version 0.1.0, on today's libraries."""
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp())
    measure(
        "git", "archive", "--output", f"{folder}/xp.tar", "--prefix=xp/", RELEASE, cwd=HERE.parent
    )
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--target", folder]
    measure(sys.executable, "-m", "pip", *install, f"{folder}/xp.tar")
    return os.environ | {"PYTHONPATH": folder}


def record(benchmark, rows):
    """Print rows and keep them for `page.py`, in place of earlier rows of the same name."""
    path = HERE / "results" / f"{benchmark}.json"
    kept = {row["what"]: row for row in json.loads(path.read_text())} if path.exists() else {}
    for row in rows:
        ratio = None if row.ratio is None else round(float(row.ratio), 2)
        kept[row.what] = asdict(row) | {"ratio": ratio, "met": bool(row.met)}
        print(kept[row.what])
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(list(kept.values()), indent=1, ensure_ascii=False) + "\n")
