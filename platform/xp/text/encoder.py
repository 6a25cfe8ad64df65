"""A pretrained sentence encoder, for feature sets that compare texts by meaning."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xp.core import InputError, import_extra
from xp.core.arrays import Array, batched
from xp.core.progress import show_progress
from xp.pretrained.files import ModelFiles
from xp.pretrained.languages import chosen_encoder, prompts_of

_BATCH, _TEXTS_PER_STEP = 64, 4096


class SentenceEncoder(ModelFiles):
    """Any model that sentence-transformers can load.

    A pickle holds a folder's files, and of a hub's model only the name and the commit. Either
    way it gives the same vectors on another machine.

    Parameters
    ----------
    name : str or path
        The model's Hugging Face name, or its folder. `auto` chooses by the language of `keeping`.
    keeping : list of str, optional
        Texts whose vectors are held, in half precision, since encoding is slow. Any other text's is
        then rounded alike.
    """

    _prompt = ""  # as a model of the first release had none

    def __init__(self, name: str | Path, keeping: Iterable[str] | None = None) -> None:
        keeping = None if keeping is None else list(keeping)
        super().__init__(chosen_encoder(name, keeping or (), "frozen"))
        with self.folder() as folder:
            self._model: Any = self._load(folder)
            self._prompt = prompts_of(self.name, folder)[0]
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
        options: dict[str, Any] = {
            "batch_size": _BATCH,
            "normalize_embeddings": True,
            "show_progress_bar": False,
        }
        options |= {"prompt": self._prompt} if self._prompt else {}
        with devices.deterministic(0), devices.quick_products():
            for done, step in enumerate(steps := batched(by_length, _TEXTS_PER_STEP), start=1):
                vectors[step] = model.encode(distinct[step].tolist(), **options)
                show_progress(done, len(steps))
        return vectors

    def _loaded(self) -> Any:
        if self._model is None:
            with self.folder() as folder:
                self._model = self._load(folder)
        return self._model

    def _load(self, folder: Path) -> Any:
        library = import_extra("sentence_transformers", "encoder")
        import_extra("transformers", "encoder").logging.disable_progress_bar()
        with self.refusing():
            return library.SentenceTransformer(str(folder)).float()
