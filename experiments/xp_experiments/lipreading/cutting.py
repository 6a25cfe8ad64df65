"""Cuts the mouth out of each frame of one clip. Worker processes import this, and no more."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import cv2
import numpy as np

import xp
from xp_experiments.lipreading import landmarks, tracking
from xp_experiments.lipreading.clips import Clip
from xp_experiments.lipreading.decoding import decode, grey, resized

Crop: TypeAlias = Literal["lower-face", "none", "dlib", "face-alignment"]

# Left, top, right and bottom, as shares of the frame.
WINDOWS = {"lower-face": (0.1, 0.27, 0.9, 0.8), "none": (0.0, 0.0, 1.0, 1.0)}


@dataclass(frozen=True)
class Cut:
    crops: xp.Array  # uint8: (frames, height, width, channels)
    filled: int = 0  # frames without landmarks of their own
    is_square: bool = True


@dataclass(frozen=True)
class Cropper:
    crop: Crop
    height: int
    width: int
    colour: bool
    margin: float | None
    most_frames: int
    weights: Path | None

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, 3 if self.colour else 1

    def __call__(self, clip: Clip) -> Cut:
        if not (frames := decode(clip, self.most_frames)):
            return Cut(np.zeros((1, *self.shape), np.uint8))
        height, width = frames[0].shape[:2]
        window = np.tile([width, height], 2) * WINDOWS.get(self.crop, WINDOWS["lower-face"])
        boxes, filled = np.tile(window.round(), (len(frames), 1)), 0
        if self.crop not in WINDOWS:
            lips = tracking.find_lips(frames, landmarks.load(self.crop, self.weights))
            if (filled := int(np.isnan(lips[:, 0, 0]).sum())) < len(frames):
                boxes = tracking.steady_boxes(lips, self.width / self.height, self.margin)
        crops = [self._cut(frame, box) for frame, box in zip(frames, boxes.tolist(), strict=True)]
        return Cut(np.stack(crops).reshape(-1, *self.shape), filled, 0.85 < height / width < 1.18)

    def _cut(self, frame: xp.Array, box: list[float]) -> xp.Array:
        left, top, right, bottom = box
        size = max(1, round(right - left)), max(1, round(bottom - top))
        centre = (left + right - 1) / 2, (top + bottom - 1) / 2
        patch = cv2.getRectSubPix(frame if self.colour else grey(frame), size, centre)
        return resized(patch, self.height, self.width)
