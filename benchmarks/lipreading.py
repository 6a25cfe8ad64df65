"""Each accuracy is that of a whole default `xp run` on GRID, scored on `answers.csv`, as the mean
of three seeds. Its time is their mean, each from an empty cache on two idle cores. Version 0.1.0
runs beside it with one seed. The small set has 800 training clips of the words.

For the crops, `crop=dlib` reads every whole-face video, and the time includes loading the weights
and decoding. A frame counts as found if its own landmarks pass the checks. For scale, `xp run` has
2 folds and 1 epoch, on clips of 12 colour PNG frames that are enlarged from GRID's.
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import mean

import cv2
import numpy as np
import pandas as pd

from harness import DATA, XP, Row, measure, record, release, stored
from xp.core.context import Report, using
from xp_experiments.lipreading.clips import find_clips
from xp_experiments.lipreading.crops import MouthCrops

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


def crops(folder):
    clips, started = find_clips(GRID / "videos"), time.process_time()
    rows = pd.DataFrame({"clip": list(clips.values()), "folder": "videos"}, index=list(clips))
    with using(threads=1, report=Report()) as context:
        MouthCrops(crop="dlib").transform(rows)
    frames, filled = (context.report.numbers[f"{n}.videos"] for n in ("frames", "filled_frames"))
    found, cost = 1 - filled / frames, 1000 * (time.process_time() - started) / frames
    what = f"Lip reading, dlib on {frames:,} whole-face frames"
    yield Row(f"{what}: mouth found", f"{found:.2%}", "99%", None, "at least 99%", found >= 0.99)
    yield Row(f"{what}: CPU per frame", f"{cost:.2f} ms", "3 ms", 3 / cost, "3 ms", cost <= 3)


def scale(folder):
    lay_out("numbers", folder, "--train", 20, "--test", 1)
    pool, rng, runs = sorted(folder.glob("data/*_train/*/*.png")), np.random.default_rng(0), []
    for path in pool:
        cv2.imwrite(str(folder / "frame.png"), cv2.resize(cv2.imread(str(path)), (300, 300)))
        (folder / "frame.png").replace(path)
    for count in (1000, 10_000):
        data = folder / str(count) / "data"
        for split, clips in [("train", count), ("test", count // 100)]:
            for name in range(clips):
                (clip := data / f"hack_lip_{split}" / str(name)).mkdir(parents=True)
                for number, frame in enumerate(rng.integers(len(pool), size=12), start=1):
                    os.link(pool[frame], clip / f"{number}.png")
        labels = [f"{name}\t{name % 1000:03d}\n" for name in range(count)]
        (data / "hack_lip_train.txt").write_text("".join(labels))
        runs.append(run("lipreading-final", data, "--folds", 2, "--set", "model.epochs=1")[0])
    (small, large), what = runs, "Lip reading, 10,000 clips of 12 frames at 300 px"
    room, growth = 2000 / large.megabytes, large.cpu / small.cpu
    yield Row(f"{what}: memory", f"{large.megabytes:.0f} MB", "2,000 MB", room, "2 GB", room > 1)
    times = f"{large.cpu:.0f} s", f"{small.cpu:.0f} s (1,000 clips)"
    yield Row(f"{what}: CPU time", *times, None, "at most 10x", growth <= 10)


PARTS = {
    "numbers": partial(accuracy, "numbers", 0.985),
    "words": partial(accuracy, "words", 0.95),
    "small": partial(accuracy, "words", None, clips=800),
    "crops": crops,
    "scale": scale,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            record("lipreading", list(PARTS[name](Path(scratch))))
