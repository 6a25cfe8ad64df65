"""Where a pretrained model's files are: on the hub at one commit, or inside what is stored."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from xp.core import Array, InputError, import_extra
from xp.core.files import write_all
from xp.usercode.inputs import hooks

CARRIED = "pretrained"  # in a registered model, with a folder for each commit

_SETTINGS = ["*.json", "*.txt", "*.model"]
_FORMATS = ("safetensors", "bin")
# A hub's folder repeats the weights for other frameworks.
_UNUSED = {".git", ".cache", "onnx", "openvino", "tf_model.h5", "rust_model.ot"}
_carried: dict[str, Path] = {}  # by commit


class ModelFiles:
    """A pickle holds a folder's files, and of a hub's model only the name and the commit."""

    def __init__(self, name: str | Path, publisher: str = "sentence-transformers") -> None:
        self.name, folder = str(name), Path(name).expanduser()
        self._files = _read(folder) if folder.is_dir() else None
        self._commit: str | None = None
        if self._files is None:
            self._commit = self._on_hub(publisher).name

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """Steps need not watch its files, since the commit or the pickle fixes them."""
        with hooks.unheard():
            if self._files is None:
                yield self._on_hub()
                return
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                write_all(Path(folder), {name: bytes(each) for name, each in self._files.items()})
                yield Path(folder)

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """The hub, the network and each file format have errors of their own."""
        try:
            yield
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"The pretrained encoder {self.name!r} cannot be loaded. Give a folder that holds "
                f"one, or a Hugging Face name that this downloads: hf download {self.name}\n"
                f"The cause: {cause}"
            ) from error

    def copy_into(self, model: Path) -> None:
        """Make a stored model whole, so that it needs no hub."""
        if self._commit and not (place := model / CARRIED / self._commit).exists():
            shutil.copytree(self._on_hub(), place, ignore=shutil.ignore_patterns(*_UNUSED))

    def _on_hub(self, publisher: str = "sentence-transformers") -> Path:
        if self._commit in _carried and _carried[self._commit].exists():
            return _carried[self._commit]
        download = import_extra("huggingface_hub", "encoder").snapshot_download
        with self.refusing(), hooks.unheard():
            if "/" not in self.name:  # as the publisher's own library allows
                with suppress(OSError):
                    return _snapshot(download, f"{publisher}/{self.name}", self._commit, self)
            return _snapshot(download, self.name, self._commit, self)


def use_carried(model: Path) -> None:
    _carried.update((folder.name, folder) for folder in (model / CARRIED).glob("*"))


def settings_in(folder: Path, name: str) -> dict[str, Any]:
    return dict(json.loads((folder / name).read_bytes())) if (folder / name).exists() else {}


def _snapshot(download: Any, name: str, commit: str | None, owner: ModelFiles) -> Path:
    """What is on disk is used without asking the hub. Weights come in one format only."""
    for is_local in (True, False):
        for suffix in _FORMATS:
            with suppress(*[FileNotFoundError] * is_local):
                wanted = {"allow_patterns": [*_SETTINGS, f"*model*.{suffix}"], "revision": commit}
                skipped = [f"{each}/*" for each in _UNUSED]
                found = download(name, local_files_only=is_local, ignore_patterns=skipped, **wanted)
                if any(Path(found).glob(f"*model*.{suffix}")):
                    owner.name = name
                    return Path(found)
    raise FileNotFoundError("It has no weights for torch.")


def _read(folder: Path) -> dict[str, Array]:
    """As arrays, of which the cache and a stored model keep one copy between them."""
    if not any((folder / name).is_file() for name in ("config.json", "modules.json")):
        raise InputError(f"{folder} holds no encoder: it has no config.json or modules.json.")
    return {
        file.relative_to(folder).as_posix(): np.frombuffer(file.read_bytes(), np.uint8)
        for file in sorted(folder.rglob("*"))
        if file.is_file() and _UNUSED.isdisjoint(file.relative_to(folder).parts)
        if not (file.name == "pytorch_model.bin" and file.with_name("model.safetensors").exists())
    }
