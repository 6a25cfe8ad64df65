"""Codes with silences, and of several lengths. Run `python benchmarks/lipreading_codes.py`.

Clips are spliced from the digits of 500 of GRID's training recordings: 1,000 clips from 380 of them
to train on, and 500 from the rest to score. A silence is a random part of what a recording shows
before its first word or after its last. Each figure is one fit, with a budget of 250,000 frames.
"""

import random
import sys
from itertools import zip_longest

import numpy as np
import pandas as pd

import xp
from harness import DATA, Row, record
from xp.config.recipe import Recipe
from xp_experiments.lipreading.clips import StoredClip
from xp_experiments.lipreading.decoding import decode, grey, resized

GRID = DATA / "grid"
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def recordings():
    """The digit of each, its frames, and the frames before and after the sentence."""
    words = pd.read_csv(GRID / "words.tsv", sep="\t")
    tested = random.Random(0).sample(sorted(words["id"].unique()), 200)  # as lay_out.py draws them
    boxes = pd.read_csv(GRID / "boxes.tsv", sep="\t")
    for box in boxes[~boxes["id"].isin(tested)][:500].itertuples():
        top, bottom = (box.y + round(share * box.size) for share in (0.27, 0.8))
        left, right = (box.x + round(share * box.size) for share in (0.1, 0.9))
        video = decode(StoredClip(GRID / "videos", (f"{box.id}.mp4",)), 100)
        frames = np.stack([resized(grey(each[top:bottom, left:right]), 24, 36) for each in video])
        said = words[words["id"] == box.id]
        digit = said[said["word"].isin(DIGITS)].iloc[0]
        yield (
            DIGITS.index(digit["word"]),
            frames[max(0, digit["first_frame"] - 1) : digit["last_frame"] + 2],
            frames[: said["first_frame"].min()],
            frames[said["last_frame"].max() + 4 :],
        )


def spliced(pool, count, kind, rng):
    def part(frames):
        return frames[: rng.randint(0, len(frames))]

    clips, codes = [], []
    for _ in range(count):
        chosen = rng.sample(pool, rng.randint(2, 4) if kind == "2 to 4 digits" else 3)
        digits, spoken, before, after = zip(*chosen, strict=True)
        if kind == "3 digits amid silence":
            spoken = part(before[0]), part(after[0])[::-1], *spoken, part(after[-1])
        clips.append(np.concatenate(spoken)[..., None])
        codes.append(digits)
    y = np.array(list(zip_longest(*codes, fillvalue=-1))).T.copy()
    return xp.Blocks({"clips": xp.Sequences.of(clips)}), y


def accuracy(pool, kind, clock):
    rng = random.Random(0)
    (X, y), (new, truth) = spliced(pool[:380], 1000, kind, rng), spliced(pool[380:], 500, kind, rng)
    model = Recipe.of("lipreading-final").model.set_params(budget=250_000, clock=clock)
    return (model.fit(X, y).predict(new) == truth).all(axis=1).mean()


if __name__ == "__main__":
    pool = list(recordings())
    random.Random(0).shuffle(pool)
    for kind in sys.argv[1:] or ("3 digits", "3 digits amid silence", "2 to 4 digits"):
        ours, plain = accuracy(pool, kind, True), accuracy(pool, kind, False)
        what, peer = f"Lip reading, {kind}: held-out accuracy", f"{plain:.3f} (clock=false)"
        record(
            "lipreading_codes", [Row(what, f"{ours:.3f}", peer, None, "no lower", ours >= plain)]
        )
