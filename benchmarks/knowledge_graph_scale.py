"""Knowledge graphs at scale.

`memory`: one epoch of the default kg-transe on a generated graph of 1M entities and 10M facts,
as a whole `xp run` with 100 validation and 100 test facts. Entities are skewed, as real ones are.
`processes`: eight epochs of kg-ttranse on ICEWS14, in one process and under torchrun in two.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from harness import DATA, XP, Row, measure, record

ENTITIES, RELATIONS = 1_000_000, 200
FACTS = {"train": 10_000_000, "valid": 100, "test": 100}
LINES_AT_ONCE = 500_000


def write_graph(folder):
    rng = np.random.default_rng(0)
    for split, count in FACTS.items():
        with (folder / f"{split}.txt").open("w") as file:
            for start in range(0, count, LINES_AT_ONCE):
                heads = np.arange(start, min(start + LINES_AT_ONCE, count)) * 7919 % ENTITIES
                relations = rng.integers(RELATIONS, size=len(heads))
                tails = (ENTITIES * rng.random(len(heads)) ** 3).astype(int)
                facts = zip(heads.tolist(), relations.tolist(), tails.tolist(), strict=True)
                file.writelines(f"/m/{h:07}\trelation {r}\t/m/{t:07}\n" for h, r, t in facts)


def memory(folder):
    (folder / "graph").mkdir()
    write_graph(folder / "graph")
    settings = ["--set", "epochs=1", "--set", "device=cpu"]
    done = measure(*XP, "run", "kg-transe", "--data", "graph", *settings, "--json", cwd=folder)
    found = f"{done.megabytes:,.0f} MB, {done.cpu:.0f} CPU s"
    what = "Generated graph of 1M entities and 10M facts: a run of one epoch"
    return Row(what, found, "", None, "under 4 GB", done.megabytes * 2**20 < 4e9)


def processes(folder):
    command = ["run", "kg-ttranse", "--data", DATA / "icews14", "--json"]
    command += ["--set", "epochs=8", "--set", "device=cpu"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--standalone", "--local-addr", "127.0.0.1", "--rdzv-endpoint", "127.0.0.1:0"]
    options = {"cwd": folder, "env": os.environ | {"GLOO_SOCKET_IFNAME": "lo"}}
    one = measure(*XP, *command, **options)
    two = measure(*torchrun, *loopback, "-m", "xp", *command, **options)
    scores = [each.json["test"]["mrr"] for each in (one, two)]
    what = "ICEWS14, kg-ttranse: test MRR with two processes on loopback"
    ours, alone = (
        f"{scores[1]:.4f}, {two.wall:.0f} s",
        f"one process {scores[0]:.4f}, {one.wall:.0f} s",
    )
    return Row(what, ours, alone, None, "within 0.01", abs(scores[0] - scores[1]) <= 0.01)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["memory", "processes"]:
        with tempfile.TemporaryDirectory() as folder:
            row = {"memory": memory, "processes": processes}[part](Path(folder))
        record("knowledge_graph_scale", [row])
