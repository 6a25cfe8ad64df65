"""Drawn clips for runs without data: a cartoon mouth takes one shape for each symbol."""

from pathlib import Path

import cv2
import numpy as np

import xp

WORDS = ["bee", "cab", "dice", "face", "hide", "jig"]
NUMBERS = [f"{number:03d}" for number in range(1000)]

_SIDE = 64


def write(folder: Path, prefix: str, labels: list[str], train: int = 60, test: int = 20) -> None:
    rng, alphabet = np.random.default_rng(0), sorted(set("".join(labels)))
    listings = {"train": (train, f"{prefix}_train.txt", "\t"), "test": (test, "answers.csv", ",")}
    for split, (count, listing, separator) in listings.items():
        lines = []
        for label in rng.choice(labels, count):
            clip = folder / f"{prefix}_{split}" / rng.bytes(16).hex()
            clip.mkdir(parents=True)
            shapes = [alphabet.index(symbol) for symbol in label]
            for number, frame in enumerate(draw(shapes, rng), start=1):
                (clip / f"{number}.png").write_bytes(cv2.imencode(".png", frame)[1].tobytes())
            lines.append(f"{clip.name}{separator}{label}\n")
        (folder / listing).write_text("".join(lines), encoding="utf-8")


def draw(shapes: list[int], rng: np.random.Generator) -> list[xp.Array]:
    """Two or three grey nose-to-chin frames for each of up to twelve shapes."""
    skin, (x, y) = int(rng.integers(130, 200)), rng.integers(-1, 2, size=2).tolist()
    centre, frames = (_SIDE // 2 + x, 34 + y), []
    for shape in np.repeat(shapes, rng.choice([2, 3], len(shapes), p=[0.8, 0.2])).tolist():
        inside, outline = divmod(shape, 4)
        width, opening = 10 + 9 * (outline % 2), 5 + 6 * (outline // 2)
        frame = np.full((_SIDE, _SIDE), skin, np.uint8)
        cv2.ellipse(frame, centre, (width + 3, opening + 3), 0, 0, 360, 0.6 * skin, -1)
        cv2.ellipse(frame, centre, (width, opening), 0, 0, 360, 20, -1)
        if inside:  # the lower teeth, or the upper ones
            cv2.ellipse(frame, centre, (width, opening), 180 * (inside - 1), 0, 180, 240, -1)
        frames.append(np.clip(frame + rng.normal(0, 4, frame.shape), 0, 255).astype(np.uint8))
    return frames
