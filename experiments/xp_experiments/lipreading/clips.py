"""Clips as encoded files: found in a folder, or sent to a served model."""

import base64
import fnmatch
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import xxhash

import xp
from xp_experiments.lipreading import numbering

IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
VIDEOS = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg")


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
            with xp.unheard():  # the cache knows a clip by its digest, wherever it lies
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


def find_clips(folder: Path, pattern: str = "*") -> dict[str, StoredClip]:
    """By id, in its order: each subfolder by its name, and each video by its stem.

    `pattern` chooses among the files of a subfolder.
    """
    clips: dict[str, StoredClip] = {}
    strays: list[str] = []
    for name in _visible(folder):
        path = folder / name
        if path.is_dir():
            files = [each for each in _visible(path) if each.lower().endswith(IMAGES + VIDEOS)]
            if files and not (files := fnmatch.filter(files, pattern)):
                raise xp.InputError(f"No file of {path} fits frames={pattern}.")
            key, clip = name, StoredClip(path, _files_of_clip(path, files))
            strays += [f"{name}/{each}" for each in sorted({*files} - {*clip.names})]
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
    if strays:
        outside = f"{len(strays):,} files outside their clip's series of frames"
        xp.current().report.note(f"{folder.name}: passed over {outside}: {xp.listed(strays, 3)}.")
    return dict(sorted(clips.items()))


def _visible(folder: Path) -> list[str]:
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208 (a Path for each frame is slow)
    except OSError as error:
        raise xp.InputError(f"Cannot list {folder}: {error.strerror}.") from None
    return [name for name in names if not name.startswith((".", "__MACOSX"))]


def _files_of_clip(folder: Path, names: list[str]) -> tuple[str, ...]:
    images = [name for name in names if name.lower().endswith(IMAGES)]
    videos = [name for name in names if name.lower().endswith(VIDEOS)]
    if frames := numbering.in_order(folder, images):
        return frames
    if len(others := videos or images) > 1:
        cause = "Nothing gives their order: number the frames, as in 1.png, or keep one video."
        raise xp.InputError(f"{folder} holds {xp.listed(others)}. {cause}")
    return tuple(videos or images)
