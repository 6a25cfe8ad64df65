"""Filtered test figures of the knowledge-graph experiments, with their default settings.

Each is one `xp run` with an empty cache, timed whole: imports, reading, training, ranking the
validation and test facts, and logging. The defaults were chosen on validation facts.
Arguments pick lines by name, as in `fb15k237/kg-transe`.
"""

import os
import sys
import tempfile

from harness import DATA, XP, Row, measure, record

TITLES = {"fb15k237": "FB15k-237", "wn18rr": "WN18RR", "icews14": "ICEWS14"}
TARGETS = {
    "fb15k237/kg-transe": ("mrr", 0.31),
    "fb15k237/kg-complex": ("mrr", 0.34),
    "fb15k237/kg-transh": ("hits_at_10", 0.490),
    "fb15k237/kg-transr": ("hits_at_10", 0.511),
    "fb15k237/kg-transd": ("hits_at_10", 0.487),
    "wn18rr/kg-complex": ("mrr", 0.46),
    "icews14/kg-ttranse": ("mrr", 0.26),
    "icews14/kg-temporal": ("mrr", 0.66),
}
MEMBERS = {"kg-tntcomplex": 0.56, "kg-recurrence": 0.638}  # of kg-temporal
STUDY = {"hits_at_1": 0.059, "hits_at_3": 0.162, "hits_at_10": 0.324, "mean_rank": 350}
MINUTES = 15


def run(folder, data, name, *options):
    command = [*XP, "run", name, "--data", DATA / data, "--set", "device=cpu", "--json"]
    done = measure(*command, *options, cwd=folder)
    print(done.stdout, file=sys.stderr)
    return done


def timing(done):
    cores = os.environ.get("LOKY_MAX_CPU_COUNT", os.cpu_count())
    if cores == "1":  # one thread's CPU time holds on a busy machine too
        return done.cpu, f"{done.cpu:.0f} CPU s on one core"
    return done.wall, f"{done.wall:.0f} s on {cores} cores"


def row(data, name, result, figure, target, seconds, time):
    test, label = result["test"], "MRR" if figure == "mrr" else "hits@10"
    figures = f"MRR {test['mrr']:.3f}, hits@10 {test['hits_at_10']:.3f}, {time}"
    met = test[figure] >= target and seconds <= 60 * MINUTES
    aim = f"{label} {target} within {MINUTES} min"
    return Row(f"{TITLES[data]}, {name}: filtered test", figures, "", None, aim, met)


def rows_of(line, folder):
    if line == "study":
        done = run(folder, "icews14", "kg-ttranse", "--preset", "original")
        raw = done.json["test_raw"]
        ours, theirs = (" / ".join(f"{each[key]:.3g}" for key in STUDY) for each in (raw, STUDY))
        met = all((raw[key] >= STUDY[key]) != (key == "mean_rank") for key in STUDY)
        what = "ICEWS14, kg-ttranse --preset original: raw hits@1 / 3 / 10 / mean rank"
        return [
            Row(what, f"{ours}, {timing(done)[1]}", f"the study {theirs}", None, "no worse", met)
        ]
    data, name = line.split("/")
    done = run(folder, data, name)
    rows = [row(data, name, done.json, *TARGETS[line], *timing(done))]
    for member, target in MEMBERS.items() if name == "kg-temporal" else ():
        cached = run(folder, data, member).json
        rows.append(row(data, member, cached, "mrr", target, timing(done)[0], "inside kg-temporal"))
    return rows


if __name__ == "__main__":
    for line in sys.argv[1:] or [*TARGETS, "study"]:
        with tempfile.TemporaryDirectory() as folder:
            record("knowledge_graph_quality", rows_of(line, folder))
