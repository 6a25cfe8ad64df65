"""`crop=dlib` reads every whole-face video of GRID, and the time includes loading the weights and
decoding. A frame counts as found if its own landmarks pass the checks. For scale, `xp run` has
2 folds and 1 epoch, on clips of 12 colour PNG frames that are enlarged from GRID's.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from harness import Row, record
from lipreading import GRID, lay_out, run
from xp.core.context import Report, using
from xp_experiments.lipreading.clips import find_clips
from xp_experiments.lipreading.crops import MouthCrops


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


if __name__ == "__main__":
    for name in sys.argv[1:] or ["crops", "scale"]:
        with tempfile.TemporaryDirectory() as scratch:
            record("lipreading_scale", list(globals()[name](Path(scratch))))
