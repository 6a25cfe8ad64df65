"""Each row is one `xp run kg` with default settings and an empty cache, on two cores, timed from
its first import to its last write. The figures are filtered ranks of the test facts. Every default
was chosen on validation facts, and no model is trained on those.
"""

import sys
import tempfile

from harness import DATA, XP, Row, measure, record

TITLES = {"fb15k237": "FB15k-237", "wn18rr": "WN18RR", "icews14": "ICEWS14"}
BEST = {  # the target, and the best published MRR
    "fb15k237": (0.39, "NBFNet 0.415, on four GPUs"),
    "wn18rr": (0.52, "NBFNet 0.551, on four GPUs"),
    "icews14": (0.68, ""),
}
MINUTES = 10


def run(data, name, *options):
    command = [*XP, "run", name, "--data", DATA / data, "--set", "device=cpu", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        done = measure(*command, *options, cwd=folder)
    print(done.stdout, f"{done.cpu:.0f} CPU s, {done.megabytes:.0f} MB", file=sys.stderr)
    return done


def row_of(data, name, figure, target, published=""):
    test = (done := run(data, name)).json["test"]
    figures = f"MRR {test['mrr']:.3f}, hits@10 {test['hits_at_10']:.3f}, {done.wall:.0f} s"
    aim = f"{'MRR' if figure == 'mrr' else 'hits@10'} {target} within {MINUTES} min"
    met = test[figure] >= target and done.wall <= 60 * MINUTES
    return Row(f"{TITLES[data]}, {name}: filtered test", figures, published, None, aim, met)


if __name__ == "__main__":
    for data in sys.argv[1:] or BEST:
        record("knowledge_graph_quality", [row_of(data, "kg", "mrr", *BEST[data])])
