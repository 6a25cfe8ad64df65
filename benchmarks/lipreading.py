"""Each accuracy is that of a whole default `xp run` on GRID, scored on `answers.csv`, as the mean
of three seeds. Its time is their mean, each from an empty cache on two idle cores. Version 0.1.0
runs beside it with one seed. The small set has 800 training clips of the words.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import mean

from harness import DATA, XP, Row, measure, record, release, stored

GRID = DATA / "grid"
EXPERIMENTS = {"numbers": "lipreading-final", "words": "lipreading-words"}
SEEDS = 3


def lay_out(layout, folder, *options):
    measure(sys.executable, GRID / "lay_out.py", layout, folder / "data", *options)
    return folder / "data"


def run(experiment, data, *options, env=None):
    """The command's measures, and its score on the answers if the folder has any."""
    with tempfile.TemporaryDirectory() as folder:
        place, answers = {"cwd": folder, "env": env}, data / "answers.csv"
        done = measure(*XP, "run", experiment, "--data", data, *options, "--json", **place)
        if not answers.exists():
            return done, None
        scoring = ["score", done.json["run_id"], "--answers", answers, "--json"]
        return done, measure(*XP, *scoring, **place).json["score"]


def accuracy(layout, target, folder, clips=None):
    data = lay_out(layout, folder, *["--train", clips] if clips else [])
    name = f"{clips:,} clips of {layout}" if clips else f"GRID {layout}"

    def by_release():
        done, score = run(EXPERIMENTS[layout], data, env=release())
        return {"seconds": done.wall, "score": score}

    before = stored(f"release-{layout}-{clips or 'all'}", by_release)
    runs, scores = zip(
        *(run(EXPERIMENTS[layout], data, "--seed", n) for n in range(SEEDS)), strict=True
    )
    said = f"{mean(scores):.3f} ({', '.join(f'{each:.3f}' for each in scores)})"
    aim, met = f"≥ {target}" if target else "no lower", mean(scores) >= (target or before["score"])
    yield Row(f"{name}: test accuracy", said, f"0.1.0: {before['score']:.3f}", None, aim, met)
    took = mean(each.wall for each in runs)
    times, ratio = (f"{took:.0f} s", f"0.1.0: {before['seconds']:.0f} s"), before["seconds"] / took
    yield Row(f"{name}: whole command", *times, ratio, "2x", ratio >= 2)


PARTS = {
    "numbers": partial(accuracy, "numbers", 0.985),
    "words": partial(accuracy, "words", 0.95),
    "small": partial(accuracy, "words", None, clips=800),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            record("lipreading", list(PARTS[name](Path(scratch))))
