"""A pretrained sentence encoder, for feature sets that compare texts by meaning."""

import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xp.arrays import Array
from xp.context import current
from xp.errors import InputError, import_extra

_BATCH, _TEXTS_PER_STEP = 64, 4096
# A hub's folder repeats the weights for other frameworks.
_UNUSED = {".git", ".cache", "onnx", "openvino", "tf_model.h5", "rust_model.ot"}


class SentenceEncoder:
    """A model that sentence-transformers can load, by its Hugging Face name or its folder.

    A pickle holds a folder's files, and of a hub's model only the name and the commit. Either
    way it gives the same vectors on another machine.

    Encoding is slow, so the vectors of the texts in `keeping` are held, in half precision. Any
    other text's is then rounded alike.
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
        import torch

        model, context = self._loaded(), current()
        torch.set_num_threads(context.threads)
        vectors = np.empty((len(distinct), model.get_embedding_dimension()), dtype=np.float32)
        by_length = np.argsort([len(text) for text in distinct], kind="stable")  # least padding
        for start in range(0, len(distinct), _TEXTS_PER_STEP):
            step = by_length[start : start + _TEXTS_PER_STEP]
            vectors[step] = model.encode(
                distinct[step].tolist(),
                batch_size=_BATCH,
                normalize_embeddings=True,
                show_progress_bar=False,
            )
            context.progress(start + len(step), len(distinct))
        return vectors

    def _loaded(self) -> Any:
        if self._model is None and self._files is None:
            self._model = self._load(self.name)
        elif self._model is None and self._files is not None:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                for name, content in self._files.items():
                    Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                    Path(folder, name).write_bytes(content)
                self._model = self._load(folder)
        return self._model

    def _load(self, source: str) -> Any:
        library = import_extra("sentence_transformers", "encoder")
        import_extra("transformers", "encoder").logging.disable_progress_bar()
        try:
            model = library.SentenceTransformer(source, revision=self._commit).float()
        except Exception as error:  # the hub, the network and each file format have their own
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"The encoder {self.name!r} cannot be loaded. Give the name of a Hugging Face "
                f"model, or a folder that holds one. The cause: {cause}"
            ) from error
        _multiply_faster(model)
        return model


def _multiply_faster(model: Any) -> None:
    import torch

    from xp.devices import linear

    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            layer.forward = partial(linear, weight=layer.weight, bias=layer.bias)  # type: ignore[method-assign]


def _read(folder: Path) -> dict[str, bytes]:
    """Reading the files here also tells the cache that a step depends on them."""
    if not any((folder / name).is_file() for name in ("config.json", "modules.json")):
        raise InputError(f"{folder} holds no encoder: it has no config.json or modules.json.")
    return {
        file.relative_to(folder).as_posix(): file.read_bytes()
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
