"""Clips as encoded files: found in a folder, or sent to a served model."""

import base64
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import xxhash

import xp

IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
VIDEOS = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg")

_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")


class Clip:
    """The files of one clip in order: an image for each frame, or a single video."""

    def __len__(self) -> int:
        raise NotImplementedError

    def read(self, position: int) -> bytes:
        raise NotImplementedError

    def place(self, position: int) -> str:
        """How a message names a file."""
        raise NotImplementedError

    def digest(self) -> str:
        checksum = xxhash.xxh3_128()
        for position in range(len(self)):
            checksum.update(self.read(position))
        return checksum.hexdigest()

    def as_text(self) -> str:
        return " ".join(base64.b64encode(self.read(each)).decode() for each in range(len(self)))


@dataclass(frozen=True)
class StoredClip(Clip):
    folder: Path
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.names)

    def read(self, position: int) -> bytes:
        try:
            return (self.folder / self.names[position]).read_bytes()
        except OSError as error:
            raise xp.InputError(f"Cannot read {self.place(position)}: {error.strerror}.") from None

    def place(self, position: int) -> str:
        return str(self.folder / self.names[position])


@dataclass(frozen=True)
class SentClip(Clip):
    """It holds content and never a path, so a request cannot name a file of the server."""

    row: int
    files: tuple[bytes, ...]

    @classmethod
    def of(cls, row: int, text: object) -> Self:
        advice = "Send the base64 of a video, or of each frame with spaces between them."
        if not isinstance(text, str):
            raise xp.InputError(f"The clip in row {row} is not text. {advice}")
        try:
            return cls(row, tuple(base64.b64decode(part, validate=True) for part in text.split()))
        except ValueError:
            raise xp.InputError(f"The clip in row {row} is not base64. {advice}") from None

    def __len__(self) -> int:
        return len(self.files)

    def read(self, position: int) -> bytes:
        return self.files[position]

    def place(self, position: int) -> str:
        return f"file {position + 1} of the clip in row {self.row}"


def find_clips(folder: Path) -> dict[str, StoredClip]:
    """By id, in its order: each subfolder by its name, and each video by its stem."""
    clips: dict[str, StoredClip] = {}
    for name in _visible(folder):
        path = folder / name
        if path.is_dir():
            key, clip = name, StoredClip(path, _files_of_clip(path))
        elif path.suffix.lower() in VIDEOS:
            is_empty = path.exists() and path.stat().st_size == 0
            key, clip = path.stem, StoredClip(folder, () if is_empty else (name,))
        else:
            continue
        if key in clips:
            raise xp.InputError(f"{folder} has two clips with the id {key}. One is {name}.")
        clips[key] = clip
    if not clips:
        raise xp.InputError(f"{folder} has no clips: neither folders of frames nor videos.")
    return dict(sorted(clips.items()))


def _visible(folder: Path) -> list[str]:
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208 (a Path for each frame is slow)
    except OSError as error:
        raise xp.InputError(f"Cannot list {folder}: {error.strerror}.") from None
    return [name for name in names if not name.startswith((".", "__MACOSX"))]


def _files_of_clip(folder: Path) -> tuple[str, ...]:
    names = _visible(folder)
    images = [name for name in names if name.lower().endswith(IMAGES)]
    videos = [name for name in names if name.lower().endswith(VIDEOS)]
    if frames := _numbered_series(folder, images):
        return frames
    if len(others := videos or images) > 1:
        cause = "Nothing gives their order: number the frames, as in 1.png, or keep one video."
        raise xp.InputError(f"{folder} holds {xp.listed(others)}. {cause}")
    return tuple(videos or images)


def _numbered_series(folder: Path, names: Iterable[str]) -> tuple[str, ...]:
    """The longest series of names that differ only in their last number. The rest are strays."""
    series: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    for name in names:
        if match := _NUMBERED.fullmatch(name.rpartition(".")[0]):
            series[match[1], match[3]].append((int(match[2]), name))
    if not series:
        return ()
    frames, *shorter = sorted(series.values(), key=len, reverse=True)
    if ("", "") in series and len(series["", ""]) == len(frames):
        frames = series["", ""]
    elif shorter and len(shorter[0]) == len(frames):
        both = f"{frames[0][1]} and {shorter[0][0][1]}"
        raise xp.InputError(f"{folder} holds two series of frames, with {both}. Keep one.")
    by_number: dict[int, str] = {}
    for number, name in sorted(frames):
        if by_number.setdefault(number, name) != name:
            raise xp.InputError(f"{folder} has frame {number} twice: {by_number[number]}, {name}.")
    return tuple(by_number.values())
