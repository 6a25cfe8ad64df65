"""Fitted objects as a pickle, with boosters as LightGBM text and tensors as safetensors."""

import io
import pickle
import sys
from pathlib import Path
from typing import IO, Any

import cloudpickle

from xp.artifacts import type_tags
from xp.usercode.portable import user_code_by_value

OBJECTS, _TENSORS = "objects.pkl", "tensors.safetensors"


def save(value: Any, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / OBJECTS).open("wb") as file, user_code_by_value():
        (pickler := _Pickler(file, folder)).dump(value)
    if pickler.tensors:
        from safetensors.torch import save_file

        save_file(pickler.tensors, folder / _TENSORS)


def load(folder: Path) -> Any:
    return Unpickler(folder).load()


def holds_code(folder: Path) -> bool:
    """Whether the folder has a pickle with functions inside, which only the same Python can run."""
    return (folder / OBJECTS).exists() and b"_make_function" in (folder / OBJECTS).read_bytes()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: IO[bytes], folder: Path) -> None:
        super().__init__(file)
        self.folder, self.boosters, self.tensors = folder, 0, dict[str, Any]()
        self.booster_class = getattr(sys.modules.get("lightgbm"), "Booster", None)
        self.tensor_class = getattr(sys.modules.get("torch"), "Tensor", None)

    def persistent_id(self, value: Any) -> tuple[str, str] | None:
        if type(value) is self.booster_class:
            self.boosters += 1
            name = f"lightgbm-{self.boosters}.txt"
            (self.folder / name).write_text(value.model_to_string(), encoding="utf-8")
            return "booster", name
        is_tensor = type(value) is self.tensor_class
        if is_tensor and not (value.is_sparse or value.is_complex() or value.is_quantized):
            self.tensors[name := str(len(self.tensors))] = value.detach().cpu().contiguous().clone()
            return "tensor", name
        return ("tag", tag) if (tag := type_tags.tag_of(value)) else None


class Unpickler(pickle.Unpickler):
    def __init__(self, folder: Path) -> None:
        super().__init__(io.BytesIO((folder / OBJECTS).read_bytes()))
        self.folder, self.tensors = folder, {}
        if (folder / _TENSORS).exists():
            from safetensors.torch import load as load_tensors

            self.tensors = load_tensors((folder / _TENSORS).read_bytes())

    def persistent_load(self, reference: tuple[str, str]) -> Any:
        kind, name = reference
        if kind == "booster":
            import lightgbm

            return lightgbm.Booster(model_str=(self.folder / name).read_text(encoding="utf-8"))
        return self.tensors[name] if kind == "tensor" else type_tags.find(name)

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return type_tags.find_module if found is cloudpickle.cloudpickle.subimport else found
