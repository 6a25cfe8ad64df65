"""The recipes on pretrained models, each as one command from an empty cache.

They run on one thread, so their CPU time is an upper bound on the time that two cores take. The
models were downloaded before. Reply ranking has no test labels: its score is cross-validated, with
the corpus, and set against that of `original` on the same folds, from its own benchmark.

    python benchmarks/pretrained.py [SET...]
"""

import json
import sys
import tempfile

from harness import DATA, HERE, ONE_THREAD, XP, Row, measure, record

PRESET = ["--preset", "pretrained"]
CORPUS = ["--set", f"corpus={DATA}/ru_dialogues/dialogues.txt"]
COMMANDS = {
    "leaf": ["images"],
    "banking77": ["text"],
    "lcqmc": ["question-pairs", *PRESET],
    "bq": ["question-pairs", *PRESET],
    "yandex2018": ["reply-ranking", *PRESET, *CORPUS],
}
TARGETS = {"leaf": 0.015, "banking77": 0.935, "lcqmc": 0.275, "bq": 0.195}
MOST_SECONDS = 30 * 60


def original_ndcg():
    first = json.loads((HERE / "results/reply_ranking.json").read_text())[0]
    return float(first["peer"].split()[-1].replace(",", ""))


def rows(name, folder):
    options, data = {"cwd": folder, "env": ONE_THREAD}, DATA / name
    run = measure(*XP, "run", *COMMANDS[name], "--data", data, "--json", **options)
    print(run.json, file=sys.stderr)
    validated, metric = run.json["score"], run.json["metric"]
    if name in TARGETS:
        scoring = ["score", run.json["run_id"], "--answers", data / "answers.csv", "--json"]
        score, target = measure(*XP, *scoring, **options).json["score"], TARGETS[name]
        sign, is_met = ("≥", score >= target) if metric == "accuracy" else ("≤", score <= target)
        found = f"{score:.4f} (cross-validated {validated:.4f})"
        yield Row(f"{name}, test {metric}", found, "", None, f"{sign} {target}", is_met)
    else:
        gain, peer = validated - original_ndcg(), f"original {original_ndcg():,.0f}"
        found = f"{validated:,.0f} ({gain:+,.0f})"
        yield Row(f"{name}, {metric}", found, peer, None, "+1,000", gain >= 1000)
    took = f"{run.cpu:,.0f} s; {run.megabytes / 1024:.1f} GB"
    yield Row(f"{name}, CPU time", took, "", None, "≤ 30 min", run.cpu <= MOST_SECONDS)


if __name__ == "__main__":
    for name in sys.argv[1:] or COMMANDS:
        with tempfile.TemporaryDirectory() as folder:
            record("pretrained", list(rows(name, folder)))
