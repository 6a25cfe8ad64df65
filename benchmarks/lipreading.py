"""Lip reading on GRID. Run `python benchmarks/lipreading.py [PART]...` on two idle cores.

numbers, words  The whole default `xp run` from an empty cache, scored on `answers.csv`.
                The recorded times are upper bounds: other work took a part of both cores,
                and the numbers ran on one thread.
speed           Clips of 12 frames trained in a CPU second on one thread, after a warm-up.
original        `--preset original` on the words, with smaller frames and layers, 2 folds and
                8 epochs.
crops           `crop=dlib` on every whole-face video, with loading the weights and decoding.
                A frame counts as found if its own landmarks pass the plausibility checks.
scale           `xp run` with 2 folds and 1 epoch on clips of 12 colour PNG frames of 300 px.
                The frames are links to enlarged GRID frames, and each is read and decoded.
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import xp
from harness import DATA, XP, Row, measure, record
from xp.config.recipe import Recipe
from xp.core.context import Report, using
from xp_experiments.lipreading.clips import find_clips
from xp_experiments.lipreading.crops import MouthCrops

GRID = DATA / "grid"
REDUCED = "height=24 width=36 widths=16,16,32,64 embedding=128 gru=128 model.epochs=8"


def lay_out(layout, folder, *options):
    measure(sys.executable, GRID / "lay_out.py", layout, folder / "data", *options)


def run(experiment, folder, *options):
    return measure(*XP, "run", experiment, "--data", "data", *options, "--json", cwd=folder)


def test_score(done, folder):
    answers = ["--answers", "data/answers.csv", "--json"]
    return measure(*XP, "score", done.json["run_id"], *answers, cwd=folder).json["score"]


def accuracy(layout, experiment, before, target, folder):
    lay_out(layout, folder)
    done = run(experiment, folder)
    score, what = test_score(done, folder), f"Lip reading, GRID {layout}"
    print(f"cross-validated: {done.json['score']:.4f}; CPU seconds: {done.cpu:.0f}")
    earlier, enough = f"{before:.3f} (one small network)", f"at least {target}"
    yield Row(f"{what}: test accuracy", f"{score:.3f}", earlier, None, enough, score >= target)
    took, ratio = f"{done.wall:.0f} s", 600 / done.wall
    yield Row(f"{what}: whole command, 5 folds", took, "600 s", ratio, "10 minutes", ratio >= 1)


def clips_per_second(preset, count):
    recipe, rng = Recipe.of("lipreading-final", preset), np.random.default_rng(0)
    crops, model = recipe.features["clips"], recipe.model.set_params(epochs=1)
    shape = (count, 12, crops.height, crops.width, 3 if crops.colour else 1)
    X = xp.Blocks({"clips": xp.Sequences.of(rng.integers(256, size=shape, dtype=np.uint8))})
    y = rng.integers(10, size=(count, 3))
    with using(threads=1):
        model.fit(X[np.arange(count // 16)], y[: count // 16])
        model.module_ = model.build(X, y)
        trainer, started = model.make_trainer(xp.Examples(X, y, None)), time.process_time()
        trainer.train()
    return count / (time.process_time() - started)


def speed(folder):
    ours, theirs = clips_per_second(None, 2048), clips_per_second("original", 32)
    what, ratio = "Lip reading: clips trained in a CPU second", ours / theirs
    yield Row(what, f"{ours:.0f}", f"{theirs:.1f} (original)", ratio, "100x", ratio >= 100)


def original(folder):
    lay_out("words", folder)
    settings = [part for setting in REDUCED.split() for part in ("--set", setting)]
    done = run("lipreading-words", folder, "--preset", "original", "--folds", 2, *settings)
    score, answers = test_score(done, folder), pd.read_csv(folder / "data/answers.csv", header=None)
    chance = answers[1].value_counts(normalize=True).max()
    what = "Lip reading, GRID words: test accuracy of `original` at a reduced size"
    yield Row(what, f"{score:.3f}", f"{chance:.3f} (commonest word)", None, "over 0.5", score > 0.5)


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
        runs.append(run("lipreading-final", data.parent, "--folds", 2, "--set", "model.epochs=1"))
    (small, large), what = runs, "Lip reading, 10,000 clips of 12 frames at 300 px"
    room, growth = 2000 / large.megabytes, large.cpu / small.cpu
    yield Row(f"{what}: memory", f"{large.megabytes:.0f} MB", "2,000 MB", room, "2 GB", room > 1)
    times = f"{large.cpu:.0f} s", f"{small.cpu:.0f} s (1,000 clips)"
    yield Row(f"{what}: CPU time", *times, None, "at most 10x", growth <= 10)


PARTS = {
    "numbers": partial(accuracy, "numbers", "lipreading-final", 0.96, 0.98),
    "words": partial(accuracy, "words", "lipreading-words", 0.915, 0.93),
    **{part.__name__: part for part in (speed, original, crops, scale)},
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            record("lipreading", list(PARTS[name](Path(scratch))))
