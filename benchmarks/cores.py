"""Each family's default command runs from an empty cache, held to one core and then to two, on an
otherwise idle machine unless the row says so. The two submissions must be the same, byte for byte.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import DATA, XP, Row, measure, record
from lipreading import lay_out

CORPUS = f"--set=corpus={DATA}/ru_dialogues/dialogues.txt"
COMMANDS = {
    "adult": ["tabular"],
    "GRID words": ["lipreading-words"],
    "bq": ["question-pairs"],
    "yandex2018": ["reply-ranking", CORPUS],
    "wn18rr": ["kg"],
}


def on_cores(count, command):
    cores = sorted(os.sched_getaffinity(0))[:count]
    with tempfile.TemporaryDirectory() as folder:
        pin = partial(os.sched_setaffinity, 0, cores)
        done = measure(*command, "--out", "out.csv", cwd=folder, preexec_fn=pin)
        return done.wall, Path(folder, "out.csv").read_bytes()


def row(name, one, two, is_same):
    what, said = f"`{COMMANDS[name][0]}` on {name}", "the same" if is_same else "other"
    times = f"{two:.0f} s on two cores", f"{one:.0f} s on one, with {said} predictions"
    return Row(what, *times, one / two, "1.5x", is_same and one >= 1.5 * two)


def row_of(name, folder):
    data = lay_out("words", folder) if name == "GRID words" else DATA / name
    command = [*XP, "run", *COMMANDS[name], "--data", data]
    (one, first), (two, second) = (on_cores(count, command) for count in (1, 2))
    return row(name, one, two, first == second)


if __name__ == "__main__":
    for name in sys.argv[1:] or COMMANDS:
        with tempfile.TemporaryDirectory() as scratch:
            record("cores", [row_of(name, Path(scratch))])
