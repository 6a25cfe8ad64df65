"""Each row is one `xp run` with default settings and an empty cache, timed from its first import to
its last write. The figures are filtered ranks of the test facts. Every default was chosen on
validation facts, and no model is trained on those.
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
ALONE = {
    "fb15k237/kg-transe": ("mrr", 0.31),
    "fb15k237/kg-complex": ("mrr", 0.34),
    "fb15k237/kg-transh": ("hits_at_10", 0.490),
    "fb15k237/kg-transr": ("hits_at_10", 0.511),
    "fb15k237/kg-transd": ("hits_at_10", 0.487),
    "wn18rr/kg-complex": ("mrr", 0.46),
    "icews14/kg-ttranse": ("mrr", 0.26),
    "icews14/kg-temporal": ("mrr", 0.66),
}
STUDY = {"hits_at_1": 0.059, "hits_at_3": 0.162, "hits_at_10": 0.324, "mean_rank": 350}
MINUTES = 10


def run(folder, data, name, *options):
    command = [*XP, "run", name, "--data", DATA / data, "--set", "device=cpu", "--json"]
    done = measure(*command, *options, cwd=folder)
    print(done.stdout, f"{done.cpu:.0f} CPU s, {done.megabytes:.0f} MB", file=sys.stderr)
    return done


def study(folder):
    done = run(folder, "icews14", "kg-ttranse", "--preset", "original")
    raw = done.json["test_raw"]
    ours, theirs = (" / ".join(f"{each[key]:.3g}" for key in STUDY) for each in (raw, STUDY))
    met = all((raw[key] >= STUDY[key]) != (key == "mean_rank") for key in STUDY)
    what = "ICEWS14, kg-ttranse --preset original: raw hits@1 / 3 / 10 / mean rank"
    return Row(what, f"{ours}, {done.wall:.0f} s", f"the study {theirs}", None, "no worse", met)


def row_of(line, folder):
    if line == "study":
        return study(folder)
    data, name = line.split("/")
    figure, target = ALONE.get(line) or ("mrr", BEST[data][0])
    test = (done := run(folder, data, name)).json["test"]
    figures = f"MRR {test['mrr']:.3f}, hits@10 {test['hits_at_10']:.3f}, {done.wall:.0f} s"
    aim = f"{'MRR' if figure == 'mrr' else 'hits@10'} {target} within {MINUTES} min"
    met = test[figure] >= target and done.wall <= 60 * MINUTES
    published = "" if line in ALONE else BEST[data][1]
    return Row(f"{TITLES[data]}, {name}: filtered test", figures, published, None, aim, met)


if __name__ == "__main__":
    for line in sys.argv[1:] or [*(f"{data}/kg" for data in BEST), *ALONE, "study"]:
        with tempfile.TemporaryDirectory() as folder:
            record("knowledge_graph_quality", [row_of(line, folder)])
