"""Follows the mouth through a clip.

Detecting a face costs several times more than placing landmarks in a known box, so the face is
found once and its box is moved along. Landmarkers answer even where there is no face, so each
answer is checked.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import cv2
import numpy as np

import xp
from xp_experiments.lipreading.decoding import grey, resized
from xp_experiments.lipreading.landmarks import Landmarker

_LIPS, _CORNERS, _NOSE, _CHIN = slice(48, 68), [48, 54], 33, 8
_FACE_AROUND_NOSE_TO_CHIN = (-0.2, -0.55, 1.2, 0.9)  # in widths and heights of the frame
_QUICK_SEARCH, _CLOSE_SEARCH = 288, 640  # the short side, in pixels, that the detector is shown
_FRAMES_SEARCHED = 4
_LEAST_CONTRAST = 2.0  # grey levels
_LEAST_CORRELATION = 0.4  # the correlation of a mouth with the one in the frame before
_LARGEST_JUMP = 0.3  # in widths of the mouth
_LARGEST_DOUBT = 0.08  # likewise: how far the lips may move when the face's box is nudged
_BOX_WIDTH = 2.0  # likewise
_SMOOTHED_FRAMES = 25


@dataclass(frozen=True)
class _Detection:
    face: xp.Array
    points: xp.Array
    patch: xp.Array

    @property
    def centre(self) -> xp.Array:
        return np.asarray(self.points[_LIPS].mean(axis=0))

    @property
    def width(self) -> float:
        return _mouth_width(self.points)


def find_lips(frames: list[xp.Array], landmarker: Landmarker) -> xp.Array:
    """(frames, 20, 2): the landmarks of the lips, NaN where there are no plausible ones."""
    lips = np.full((len(frames), 20, 2), np.nan)
    shown = [index for index, frame in enumerate(frames) if _has_contrast(frame[::8, ::8, 1])]
    spread = np.array_split(shown, min(len(shown), _FRAMES_SEARCHED)) if shown else []
    starts = [int(part[len(part) // 2]) for part in spread]
    closely = partial(_detect, side=_CLOSE_SEARCH)
    searches: list[Callable[..., _Detection | None]] = [_detect, _assume_nose_to_chin, closely]
    for start, search in product(starts, searches):
        if first := search(frames[start], landmarker):
            lips[start], place = first.points[_LIPS], shown.index(start)
            for onward in (shown[place + 1 :], shown[:place][::-1]):
                last = first
                for index in onward:
                    frame = frames[index]
                    if seen := _follow(frame, last, landmarker) or search(frame, landmarker):
                        lips[index], last = seen.points[_LIPS], seen
            break
    return lips


def steady_boxes(lips: xp.Array, aspect: float, margin: float | None) -> xp.Array:
    """(frames, 4): boxes of one size that glide with the head, but not with the speech.

    They are twice as wide as the mouth, or with `margin` the largest lip box plus those pixels.
    """
    found = np.flatnonzero(~np.isnan(lips[:, 0, 0]))
    seen, times = lips[found], np.arange(len(lips))
    if margin is None:
        size = np.median(np.ptp(seen[..., 0], axis=1)) * _BOX_WIDTH * np.array([1, 1 / aspect])
    else:
        size = np.ptp(seen, axis=1).max(axis=0) + margin
    filled = np.column_stack([np.interp(times, found, axis) for axis in seen.mean(axis=1).T])
    # A running median ignores speech and stray landmarks, yet follows a cut to another take.
    reach = _SMOOTHED_FRAMES // 2
    centres = np.array([np.median(filled[max(0, t - reach) : t + reach + 1], 0) for t in times])
    slack = size / 8  # but the mouth never gets further than this from the middle
    centres = np.clip(centres, filled - slack, filled + slack)
    return np.hstack([centres - size / 2, centres + size / 2])


def _detect(
    frame: xp.Array, landmarker: Landmarker, side: int = _QUICK_SEARCH
) -> _Detection | None:
    """The largest whole face."""
    height, width = frame.shape[:2]
    scale = side / max(min(height, width), max(height, width) / 3)
    faces = landmarker.faces(resized(frame, round(height * scale) or 1, round(width * scale) or 1))
    if not faces:
        return None
    return _look(frame, max(faces, key=lambda box: box[2] - box[0]) / scale, landmarker)


def _assume_nose_to_chin(frame: xp.Array, landmarker: Landmarker) -> _Detection | None:
    """Real lips stay where they are when the box is nudged; imagined ones move with it."""
    height, width = frame.shape[:2]
    face = np.array([width, height, width, height]) * _FACE_AROUND_NOSE_TO_CHIN
    if not (seen := _look(frame, face, landmarker)):
        return None
    nudges = 0.1 * width * np.array([[1, 0.5, 1, 0.5], [-1, -0.5, -1, -0.5]])
    again = np.array([landmarker.points(frame, face + nudge)[_LIPS] for nudge in nudges])
    doubt = np.linalg.norm(again.mean(axis=1) - seen.centre, axis=1).mean()
    return seen if doubt < _LARGEST_DOUBT * seen.width else None


def _follow(frame: xp.Array, last: _Detection, landmarker: Landmarker) -> _Detection | None:
    if not (seen := _look(frame, last.face, landmarker)):
        return None
    jump = seen.centre - last.centre
    correlation = cv2.matchTemplate(seen.patch, last.patch, cv2.TM_CCOEFF_NORMED).item()
    if np.linalg.norm(jump) > _LARGEST_JUMP * last.width or correlation < _LEAST_CORRELATION:
        return None
    return _Detection(last.face + np.tile(jump, 2), seen.points, seen.patch)


def _look(frame: xp.Array, face: xp.Array, landmarker: Landmarker) -> _Detection | None:
    """Landmarks, if they make a level mouth of a likely size between a nose and a chin."""
    points = landmarker.points(frame, face)
    (x, y), width = points[_LIPS].mean(axis=0), _mouth_width(points)
    left, right = points[_CORNERS]
    if not (
        max(4, 0.15 * (face[2] - face[0])) < width < 0.7 * (face[2] - face[0])
        and abs(right[1] - left[1]) < right[0] - left[0]
        and points[_NOSE, 1] < y < points[_CHIN, 1]
        and (0 <= x < frame.shape[1] and 0 <= y < frame.shape[0])
    ):
        return None
    around = cv2.getRectSubPix(frame, (round(1.6 * width), round(1.2 * width)), (x, y))
    patch = resized(grey(around), 12, 16)
    return _Detection(face, points, patch) if _has_contrast(patch) else None


def _mouth_width(points: xp.Array) -> float:
    return float(np.linalg.norm(np.subtract(*points[_CORNERS])))


def _has_contrast(image: xp.Array) -> bool:
    return bool(image.std() > _LEAST_CONTRAST)
