"""The RGB frames of a clip, in memory that its length and resolution cannot blow up."""

import io
import warnings
from contextlib import suppress

import cv2
import numpy as np
from PIL import Image

import xp
from xp_experiments.lipreading.clips import Clip

_MOST_PIXELS = 50_000_000
_MOST_FRAMES = 100_000
_LONGEST_SIDE = 960
# Only containers that hold their own frames. FFmpeg also plays lists that name other files.
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_OTHER_CONTAINERS = (b"\x1a\x45\xdf\xa3", b"\x00\x00\x01\xba", b"\x00\x00\x01\xb3")


def decode(clip: Clip, most_frames: int) -> list[xp.Array]:
    """Frames of one size. A longer clip keeps every second frame, or fourth, and so on."""
    if len(clip) == 1 and _is_video(content := clip.read(0)):
        return _video_frames(content, clip.place(0), most_frames)
    _check_size(f"The clip of {clip.place(0)}" if len(clip) else "", frames=len(clip))
    stride = 1
    while len(clip) > stride * most_frames:
        stride *= 2
    frames: list[xp.Array] = []
    for position in range(0, len(clip), stride):
        frames.append(_sized(_image(clip, position), frames))
    return frames


def _check_size(place: str, *, pixels: float = 0, frames: float = 0) -> None:
    if pixels > _MOST_PIXELS:
        raise xp.InputError(f"{place} has more than {_MOST_PIXELS:,} pixels in a frame, the limit.")
    if frames > _MOST_FRAMES:
        raise xp.InputError(f"{place} has more than {_MOST_FRAMES:,} frames, the limit.")


def _declared_pixels(content: bytes) -> float:
    """From the header alone, as a small file can unpack to gigabytes. OpenCV cannot tell."""
    try:
        with suppress(OSError), warnings.catch_warnings(action="ignore"):
            width, height = Image.open(io.BytesIO(content)).size
            return width * height
    except Image.DecompressionBombError:
        return np.inf
    return 0


def _is_video(content: bytes) -> bool:
    is_mp4 = content.startswith(b"\0") and content[4:8] in _MP4_BOXES
    is_avi = content.startswith(b"RIFF") and content[8:12] == b"AVI "
    return is_mp4 or is_avi or content.startswith(_OTHER_CONTAINERS)


def _image(clip: Clip, position: int) -> xp.Array:
    content = clip.read(position)
    _check_size(clip.place(position), pixels=_declared_pixels(content))
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_RGB)
    except cv2.error:  # no bytes at all, or an absurd size
        image = None
    if image is None:
        cause = "it is damaged, or neither an image nor a video"
        raise xp.InputError(f"Cannot read {clip.place(position)}: {cause}.")
    return image


def _video_frames(content: bytes, place: str, most_frames: int) -> list[xp.Array]:
    # A container's own count of frames is only an estimate, so the stride grows as needed.
    stream = io.BytesIO(content)
    video = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])  # type: ignore[call-overload]
    frames: list[xp.Array] = []
    position, stride = 0, 1
    try:
        pixels = video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT)
        _check_size(place, pixels=pixels)
        while video.grab():
            _check_size(place, frames=position + 1)
            if position % stride == 0 and (frame := video.retrieve()[1]) is not None:
                frames.append(cv2.cvtColor(_sized(frame, frames), cv2.COLOR_BGR2RGB))
            if len(frames) > most_frames:
                frames, stride = frames[::2], 2 * stride
            position += 1
    finally:
        video.release()
    if not frames:
        raise xp.InputError(f"Cannot read {place}: the video is damaged or its codec is unknown.")
    return frames


def _sized(frame: xp.Array, earlier: list[xp.Array]) -> xp.Array:
    height, width = (earlier[0] if earlier else frame).shape[:2]
    divisor = -(-max(height, width) // _LONGEST_SIDE)
    return resized(frame, max(1, height // divisor), max(1, width // divisor))


def resized(image: xp.Array, height: int, width: int) -> xp.Array:
    if image.shape[:2] == (height, width):
        return image
    method = cv2.INTER_AREA if image.shape[1] > width else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def grey(image: xp.Array) -> xp.Array:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
