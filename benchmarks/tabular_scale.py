"""Memory and time of a tabular experiment on generated tables of 100 columns.

The tables have 90 columns of floats and 10 of words, as CSV, with a test file a tenth as long.
Memory is the peak resident size of the whole command. Time is CPU seconds. Boosting is held to
10 rounds and the network to one epoch at both sizes, so that the work per row is the same and
the run is short; neither changes what is held in memory, apart from the trees themselves.

    python benchmarks/tabular_scale.py [EXPERIMENT...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from harness import XP, Row, measure, record

SIZES = 100_000, 1_000_000
NUMBERS, WORDS = 90, 10
ROWS_AT_ONCE = 10_000
SETTINGS = {
    "tabular-lightgbm": ["--set", "n_estimators=10"],
    "tabular": ["--set", "n_estimators=10", "--set", "epochs=1"],
}


def piece(rng, first):
    numbers = rng.standard_normal((NUMBERS, ROWS_AT_ONCE), dtype=np.float32)
    codes = rng.integers(12, size=(WORDS, ROWS_AT_ONCE))
    words = pa.array([f"kind{code}" for code in range(12)])
    signal = numbers[0] + numbers[1] * numbers[2] + (codes[0] < 4) + rng.normal(size=ROWS_AT_ONCE)
    return pa.table(
        {"id": np.arange(first, first + ROWS_AT_ONCE)}
        | {f"number{place}": column for place, column in enumerate(numbers)}
        | {f"word{place}": words.take(column) for place, column in enumerate(codes)}
        | {"target": (signal > 0).astype(int)}
    )


def write(path, ids, dropped):
    rng = np.random.default_rng(ids.start)
    with path.open("wb") as file:
        for first in ids[::ROWS_AT_ONCE]:
            options = csv.WriteOptions(include_header=first == ids.start, quoting_style="none")
            csv.write_csv(piece(rng, first).drop_columns(dropped), file, options)


def run(name, rows):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder, "train.csv"), range(rows), [])
        write(Path(folder, "test.csv"), range(rows, rows + rows // 10), ["target"])
        return measure(*XP, "run", name, "--data", folder, *SETTINGS[name], "--json", cwd=folder)


def main(name):
    small, large = (run(name, rows) for rows in SIZES)
    allowed = (3 * 4 * SIZES[1] * (NUMBERS + WORDS) + 1e9) / 1e6
    used = large.megabytes * 2**20 / 1e6
    growth = large.cpu / small.cpu
    rows = [
        Row(
            f"{name}, 1M rows x 100 columns: peak memory",
            f"{used:,.0f} MB",
            f"3 x its float32 matrix + 1 GB = {allowed:,.0f} MB",
            allowed / used,
            "under the limit",
            used < allowed,
        ),
        Row(
            f"{name}, 100,000 to 1M rows: CPU time at fixed rounds",
            f"{small.cpu:.0f} s to {large.cpu:.0f} s ({growth:.1f}x)",
            "10x the rows",
            10 / growth,
            "about linear",
            growth < 12,
        ),
    ]
    record("tabular_scale", rows)


if __name__ == "__main__":
    for experiment in sys.argv[1:] or SETTINGS:
        main(experiment)
