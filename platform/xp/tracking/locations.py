"""Artifact locations: folders of this machine, or places that MLflow reaches for us."""

import filecmp
import shutil
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from xp.core.files import atomic

_SMALLEST_SHARED = 1 << 20


def location_of(folder: Path) -> str:
    """MLflow reads a plain path as a URI, so one that would change by that is written as a URI."""
    path = folder.as_posix()
    is_plain = not folder.drive and unquote(path) == path and not {"?", "#"} & set(path)
    return path if is_plain else folder.as_uri()


class Artifacts:
    """The files of one run or logged model.

    MLflow's client remembers a location by id, and would write from a copy into the original.
    """

    def __init__(self, location: str, tracking_uri: str | None) -> None:
        self.location, self.tracking_uri = location, tracking_uri

    @cached_property
    def repository(self) -> Any:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(self.location, self.tracking_uri)

    @cached_property
    def folder(self) -> Path | None:
        if (path := Path(self.location)).is_absolute() and location_of(path) == self.location:
            return path
        folder = getattr(self.repository, "artifact_dir", None)  # only a local one has it
        return None if folder is None else Path(folder)

    def upload(self, source: Path) -> None:
        """A local file appears whole, for a command that reads beside this one or after a kill."""
        if self.folder is None:
            self.repository.log_artifacts(str(source))
            return
        for path in source.rglob("*"):
            if path.is_dir():
                (self.folder / path.relative_to(source)).mkdir(parents=True, exist_ok=True)
                continue
            with atomic(self.folder / path.relative_to(source)) as temporary:
                shutil.copyfile(path, temporary)

    def share(self, path: str, original: Path) -> None:
        """Keep large files once: those under `path` become hard links to their originals."""
        for copy in list((self.folder / path).rglob("*")) if self.folder else ():
            twin = original / copy.relative_to(f"{self.folder}/{path}")
            with suppress(OSError):  # it has no original, or links do not reach there
                if copy.stat().st_size >= _SMALLEST_SHARED and filecmp.cmp(copy, twin, False):
                    (link := copy.with_name(f"{copy.name}.link")).hardlink_to(twin)
                    link.replace(copy)

    def download(self, path: str, scratch: Path) -> Path | None:
        """A file or folder, or None if there is none. Local ones are not copied."""
        if self.folder:
            return found if (found := self.folder / path).exists() else None
        siblings = self.repository.list_artifacts(path.rpartition("/")[0] or None)
        if not any(path in ("", each.path) for each in siblings):
            return None
        return Path(self.repository.download_artifacts(path, tempfile.mkdtemp(dir=scratch)))

    def delete(self) -> int:
        """Give the bytes that this freed on this machine."""
        if not self.folder:
            self.repository.delete_artifacts()
            return 0
        files = [path.lstat() for path in self.folder.rglob("*") if path.is_file()]
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder)
        with suppress(OSError):  # MLflow's layout is ID/artifacts
            self.folder.parent.rmdir()
        return sum(file.st_size for file in files if file.st_nlink == 1)
