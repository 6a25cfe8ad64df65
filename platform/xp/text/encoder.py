"""A pretrained sentence encoder, for feature sets that compare texts by meaning."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xp.core import InputError, import_extra
from xp.core.arrays import Array, batched
from xp.core.files import write_all
from xp.core.progress import show_progress

_BATCH, _TEXTS_PER_STEP = 64, 4096
# A hub's folder repeats the weights for other frameworks.
_UNUSED = {".git", ".cache", "onnx", "openvino", "tf_model.h5", "rust_model.ot"}


class SentenceEncoder:
    """Any model that sentence-transformers can load.

    A pickle holds a folder's files, and of a hub's model only the name and the commit. Either
    way it gives the same vectors on another machine.

    Parameters
    ----------
    name : str or path
        The model's Hugging Face name, or its folder.
    keeping : list of str, optional
        Texts whose vectors are held, in half precision, since encoding is slow. Any other text's is
        then rounded alike.
    """

    def __init__(self, name: str | Path, keeping: Iterable[str] | None = None) -> None:
        self.name, folder = str(name), Path(name).expanduser()
        self._files = _read(folder) if folder.is_dir() else None
        self._commit: str | None = None
        self._model: Any = self._load(str(folder) if folder.is_dir() else self.name)
        if self._files is None:
            self._commit = _downloaded_commit(self.name)
        self._kept: tuple[pd.Index, Array] | None = None
        if keeping is not None:
            texts = pd.Index(keeping).unique()
            self._kept = texts, self._encoded(texts).astype(np.float16)

    def encode(self, texts: Iterable[str]) -> Array:
        """(texts, dimensions) unit vectors as float32. Each distinct text is encoded once."""
        codes, distinct = pd.factorize(np.array(list(texts), dtype=object))
        if (codes < 0).any():
            raise InputError(f"Text {codes.argmin() + 1} is missing, so it cannot be encoded.")
        if self._kept is None:
            return np.asarray(self._encoded(distinct)[codes])
        found = self._kept[0].get_indexer(distinct)
        vectors = self._kept[1][found]
        if (found < 0).any():
            vectors[found < 0] = self._encoded(distinct[found < 0])
        return np.asarray(vectors[codes], dtype=np.float32)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": None}

    def _encoded(self, distinct: Any) -> Array:
        from xp.core import devices

        model = self._loaded()
        vectors = np.empty((len(distinct), model.get_embedding_dimension()), dtype=np.float32)
        by_length = np.argsort([len(text) for text in distinct], kind="stable")  # least padding
        options = {"batch_size": _BATCH, "normalize_embeddings": True, "show_progress_bar": False}
        with devices.deterministic(0):
            for done, step in enumerate(steps := batched(by_length, _TEXTS_PER_STEP), start=1):
                vectors[step] = model.encode(distinct[step].tolist(), **options)
                show_progress(done, len(steps))
        return vectors

    def _loaded(self) -> Any:
        if self._model is None and self._files is None:
            self._model = self._load(self.name)
        elif self._model is None and self._files is not None:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                write_all(Path(folder), {name: bytes(each) for name, each in self._files.items()})
                self._model = self._load(folder)
        return self._model

    def _load(self, source: str) -> Any:
        library = import_extra("sentence_transformers", "encoder")
        import_extra("transformers", "encoder").logging.disable_progress_bar()
        try:
            return library.SentenceTransformer(source, revision=self._commit).float()
        except Exception as error:  # the hub, the network and each file format have their own
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"The encoder {self.name!r} cannot be loaded. Give the name of a Hugging Face "
                f"model, or a folder that holds one. The cause: {cause}"
            ) from error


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


def _downloaded_commit(name: str) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    for repository in [name] if "/" in name else [f"sentence-transformers/{name}", name]:
        for file in ("modules.json", "config.json"):
            if isinstance(path := try_to_load_from_cache(repository, file), str):
                return Path(path).parent.name
    return None
