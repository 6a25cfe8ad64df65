"""Reply ranking on the shared fifth of the contest's data: the default against `original`.

    python benchmarks/reply_ranking.py FOLDER [original] [default] [encoder]

Each recipe is one whole `xp run reply-ranking` with the corpus, on the same five folds, on one
thread and from an empty cache. Its time is that process's CPU seconds. Differences are paired by
context, as `xp compare` gives them. `original` takes about twenty minutes, so the runs are kept
in FOLDER: name some recipes to run only those. Rows are recorded once all three are there.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from harness import DATA, ONE_THREAD, XP, Row, measure, record

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
RECIPES = {
    "original": ["--preset", "original"],
    "default": [],
    "encoder": ["--set", f"encoder={ENCODER}"],
}


def run(name, folder):
    if name != "encoder":  # which is not timed
        shutil.rmtree(folder / ".xp", ignore_errors=True)
    inputs = ["--data", DATA / "yandex2018", "--set", f"corpus={DATA}/ru_dialogues/dialogues.txt"]
    command = [*XP, "run", "reply-ranking", *inputs, *RECIPES[name], "--json"]
    measured = measure(*command, cwd=folder, env=ONE_THREAD)
    (folder / f"{name}.json").write_text(json.dumps(measured.json | {"cpu": measured.cpu}))


def against(original, other, folder):
    """The paired difference, and its text with the 95% interval."""
    compared = measure(
        *XP, "compare", original["run_id"], other["run_id"], "--json", cwd=folder
    ).json
    gap, (low, high) = compared["difference"], compared["interval"]
    return gap, f"{other['score']:,.0f} ({gap:+,.0f}, 95% interval {low:+,.0f} to {high:+,.0f})"


def rows(folder):
    original, default, encoder = (json.loads((folder / f"{n}.json").read_text()) for n in RECIPES)
    baseline = f"original {original['score']:,.0f}"
    gap, text = against(original, default, folder)
    is_good = default["score"] >= 87_300 and gap >= 0
    yield Row("Reply ranking: NDCG", text, baseline, None, "87,300, and no worse", is_good)
    speed = original["cpu"] / default["cpu"]
    times = f"{default['cpu']:,.0f} s", f"original {original['cpu']:,.0f} s"
    yield Row("Reply ranking: CPU seconds on one thread", *times, speed, "4x", speed >= 4)
    gap, text = against(original, encoder, folder)
    yield Row("Reply ranking: NDCG with the encoder", text, baseline, None, "+500", gap >= 500)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else tempfile.mkdtemp())
    folder.mkdir(exist_ok=True)
    for name in sys.argv[2:] or RECIPES:
        run(name, folder)
    if all((folder / f"{name}.json").exists() for name in RECIPES):
        record("reply_ranking", list(rows(folder)))
