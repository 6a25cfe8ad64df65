"""What every benchmark shares: measuring a process, and recording rows for the one table."""

import json
import os
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

HERE = Path(__file__).parent
DATA = Path(os.environ.get("XP_SHARED", HERE.parents[1] / "shared"), "data")
PEERS_PYTHON = os.environ.get("XP_PEERS", str(HERE.parent / ".venv-peers/bin/python"))
XP = [sys.executable, "-m", "xp"]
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


def record(benchmark, rows):
    """Print rows and keep them for `table.py`, in place of earlier rows of the same name."""
    path = HERE / "results" / f"{benchmark}.json"
    kept = {row["what"]: row for row in json.loads(path.read_text())} if path.exists() else {}
    for row in rows:
        ratio = None if row.ratio is None else round(float(row.ratio), 2)
        kept[row.what] = asdict(row) | {"ratio": ratio, "met": bool(row.met)}
        print(kept[row.what])
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(list(kept.values()), indent=1, ensure_ascii=False) + "\n")
