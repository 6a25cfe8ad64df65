"""Clips as pictures for a person."""

import cv2
import numpy as np
import pandas as pd

import xp
from xp_experiments.lipreading.clips import Clip
from xp_experiments.lipreading.decoding import decode, resized

_SHEET_CLIPS, _SHEET_FRAMES, _SHEET_WIDTH, _CAPTION_HEIGHT = 16, 12, 1200, 16
_STRIP_FRAMES, _STRIP_HEIGHT = 6, 64


def contact_sheet(clips: xp.Sequences, ids: pd.Index, filled_shares: xp.Array) -> bytes:
    """A row for each clip under its id: the most filled ones, then an even choice of the rest."""
    worst = np.argsort(-filled_shares, kind="stable")[: _SHEET_CLIPS // 4]
    spread = _spread(len(clips), _SHEET_CLIPS)
    rows = []
    for index in list(dict.fromkeys([*worst[filled_shares[worst] > 0], *spread]))[:_SHEET_CLIPS]:
        crops = clips[np.array([index])].flat()
        shown = _spread(len(crops), _SHEET_FRAMES)
        gaps = [(0, _SHEET_FRAMES - len(shown)), (0, 1), (0, 1), (0, 0)]
        row = np.hstack(list(np.pad(crops[shown], gaps, constant_values=255)))
        zoom = max(1, _SHEET_WIDTH // row.shape[1])
        row = row.repeat(zoom, axis=0).repeat(zoom, axis=1)
        filled = f", {filled_shares[index]:.0%} filled" if filled_shares[index] else ""
        rows += [_caption(f"{ids[index]} ({len(crops)} frames{filled})", *row.shape[1:]), row]
    return cv2.imencode(".png", np.vstack(rows)[..., ::-1])[1].tobytes()


def strip(clip: Clip) -> bytes | str:
    """A few frames side by side as a JPEG, or why there are none."""
    try:
        frames = decode(clip, 2 * _STRIP_FRAMES)
    except xp.InputError as error:
        return str(error)
    if not frames:
        return "no frames"
    height, width = frames[0].shape[:2]
    size = _STRIP_HEIGHT, int(np.clip(width * _STRIP_HEIGHT // height, 1, 4 * _STRIP_HEIGHT))
    shown = [resized(frames[index], *size) for index in _spread(len(frames), _STRIP_FRAMES)]
    return cv2.imencode(".jpg", np.hstack(shown)[..., ::-1])[1].tobytes()


def _spread(count: int, most: int) -> xp.Array:
    return np.unique(np.linspace(0, count - 1, most).round().astype(int))


def _caption(text: str, width: int, channels: int) -> xp.Array:
    """OpenCV 4's font has only ASCII, so other characters are written as escapes."""
    caption = np.full((_CAPTION_HEIGHT, width, channels), 255, np.uint8)
    plain = text.encode("ascii", "backslashreplace").decode()
    origin = 2, _CAPTION_HEIGHT - 4
    cv2.putText(caption, plain, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.4, (0, 0, 0), 1, cv2.LINE_AA)
    return caption
