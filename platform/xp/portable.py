"""Pickles that load where the user's files are not: on a worker, or in a stored model."""

import io
import pickle
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import cloudpickle

from xp import sources

_OBJECTS, _TENSORS = "objects.pkl", "tensors.safetensors"
_lock = threading.RLock()  # cloudpickle's list of modules is global
_loading: ContextVar[tuple[Path, dict[str, Any]]] = ContextVar("xp_loading")


def dumps(value: Any) -> bytes:
    with user_code_by_value():
        return bytes(cloudpickle.dumps(value))


def save(value: Any, folder: Path) -> None:
    """Write a pickle, with boosters in LightGBM's text format and tensors as safetensors."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / _OBJECTS).open("wb") as file, user_code_by_value():
        pickler = _WeightsApart(file, folder)
        pickler.dump(value)
    if pickler.tensors:
        from safetensors.torch import save_file

        save_file(pickler.tensors, folder / _TENSORS)


def load(folder: Path) -> Any:
    tensors = {}
    if (folder / _TENSORS).exists():
        from safetensors.torch import load as load_tensors

        tensors = load_tensors((folder / _TENSORS).read_bytes())
    token = _loading.set((folder, tensors))
    try:
        return pickle.loads((folder / _OBJECTS).read_bytes())
    finally:
        _loading.reset(token)


def holds_code(folder: Path) -> bool:
    """Whether a saved value has functions inside, which only the same Python can run."""
    return b"_make_function" in (folder / _OBJECTS).read_bytes()


def stored_booster(name: str) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=(_loading.get()[0] / name).read_text(encoding="utf-8"))


def stored_tensor(name: str) -> Any:
    return _loading.get()[1][name]


class _WeightsApart(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BufferedWriter, folder: Path) -> None:
        super().__init__(file)
        self.folder, self.boosters = folder, 0
        self.tensors: dict[str, Any] = {}

    def reducer_override(self, value: Any) -> Any:
        if type(value) is getattr(sys.modules.get("lightgbm"), "Booster", None):
            self.boosters += 1
            name = f"lightgbm-{self.boosters}.txt"
            (self.folder / name).write_text(value.model_to_string(), encoding="utf-8")
            return stored_booster, (name,)
        is_tensor = type(value) is getattr(sys.modules.get("torch"), "Tensor", None)
        if is_tensor and not (value.is_sparse or value.is_complex() or value.is_quantized):
            name = str(len(self.tensors))
            self.tensors[name] = value.detach().cpu().contiguous().clone()
            return stored_tensor, (name,)
        return super().reducer_override(value)


@contextmanager
def user_code_by_value() -> Iterator[None]:
    with _lock:
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [
            module
            for name, module in list(sys.modules.items())
            if sources.file_of(module) and module.__name__ == name and name not in registered
            if name.partition(".")[0] not in sources.built_in_packages()
        ]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
