"""Fitted objects as a pickle, with boosters as LightGBM text and weights as safetensors."""

import copy
import dataclasses
import io
import json
import pickle
import re
import shutil
import sys
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import cloudpickle
import numpy as np

from xp.artifacts import type_tags
from xp.artifacts.carried import Luggage
from xp.caching import weights
from xp.core import passwords
from xp.usercode import portable
from xp.usercode.stored_files import FilePlan, Mirror

OBJECTS, _TENSORS, _ARRAYS = "objects.pkl", "tensors.safetensors", "arrays.safetensors"
_FILES, _PLAN = "files", "plan.json"
_OWN = 0  # the number of the model's own files. Those of a blend's members follow.


def save(value: Any, folder: Path, luggage: Luggage | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if luggage and not luggage.is_empty:
        _save_files(luggage.plan, list(map(Path, luggage.plan.files)), folder, _OWN)
    with (folder / OBJECTS).open("wb") as file, portable.user_code_by_value():
        spellings = luggage.spellings if luggage and not luggage.is_empty else {}
        (pickler := _Pickler(file, folder, spellings)).dump(value)
    if pickler.tensors:
        from safetensors.torch import save_file

        _write(save_file, pickler.tensors, folder / _TENSORS)
    if pickler.arrays:
        from safetensors.numpy import save_file as save_arrays

        _write(save_arrays, pickler.arrays, folder / _ARRAYS)


def _write(save_file: Any, named: dict[str, Any], path: Path) -> None:
    """safetensors has its own error for a full disk, with the system's number only in its text."""
    from safetensors import SafetensorError

    try:
        save_file(named, path)
    except SafetensorError as error:
        if found := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(found[1]), str(error)) from error
        raise


def load(folder: Path) -> Any:
    return Unpickler(folder).load()


def holds_code(folder: Path) -> bool:
    """Whether the folder has a pickle with functions inside, which only the same Python can run."""
    return (folder / OBJECTS).exists() and b"_make_function" in (folder / OBJECTS).read_bytes()


class _Pickler(portable.CodePickler):
    def __init__(self, file: IO[bytes], folder: Path, spellings: dict[str, str]) -> None:
        super().__init__(file)
        self.folder, self.spellings, self.boosters = folder, spellings, 0
        self.tensors: dict[str, Any] = {}
        self.arrays: dict[str, Any] = {}
        self.large: dict[int, tuple[Any, tuple[str, str, int]]] = {}  # by id, which it keeps taken
        self.mirrors, self.saved_mirrors = list(Mirror.in_use), list[Mirror]()
        self.booster_class = getattr(sys.modules.get("lightgbm"), "Booster", None)
        self.tensor_class = getattr(sys.modules.get("torch"), "Tensor", None)

    def persistent_id(self, value: Any) -> tuple[Any, ...] | None:
        if type(value) is str or isinstance(value, PurePath):
            return self._text_reference(value)
        if type(value) is self.booster_class:
            self.boosters += 1
            name = f"lightgbm-{self.boosters}.txt"
            (self.folder / name).write_text(value.model_to_string(), encoding="utf-8")
            return "booster", name
        is_tensor = type(value) is self.tensor_class
        if is_tensor and not (value.is_sparse or value.is_complex() or value.is_quantized):
            return self._tensor_reference(value.detach().cpu().contiguous())
        if type(value) is np.ndarray and _is_large_array(value):
            return self._large_reference("array", value, value.reshape(-1).view(np.uint8))
        if type(value) is Mirror:
            return "mirror", self._number_of(value)
        return ("tag", tag) if (tag := type_tags.tag_of(value)) else None

    def _text_reference(self, value: str | PurePath) -> tuple[Any, ...] | None:
        """A text within a reference is stored as bytes, or it would be replaced in its turn."""
        text, kind = str(value), "text" if isinstance(value, str) else "path"
        if start := self.spellings.get(text):
            before, _, after = text.partition(start)
            return kind, _OWN, json.dumps([before, start + after]).encode()
        for mirror in self.mirrors:
            if mirror.root in text:
                before, _, after = text.partition(mirror.root)
                return kind, self._number_of(mirror), json.dumps([before, after or "/"]).encode()
        hidden = passwords.hide(value) if isinstance(value, str) else None
        return (b"password", hidden.encode()) if hidden else None

    def _tensor_reference(self, tensor: Any) -> tuple[Any, ...]:
        if tensor.nbytes >= weights.SMALLEST:
            return self._large_reference("tensor", tensor, weights.bytes_of(tensor))
        self.tensors[name := str(len(self.tensors))] = tensor.clone()
        return "tensor", name

    def _large_reference(self, kind: str, value: Any, content: Any) -> tuple[str, str, int]:
        """Equal weights, such as the frozen layers of each fold, are stored once."""
        if id(value) not in self.large:
            name = f"{weights.checksum_of(content)} {value.dtype} {tuple(value.shape)}"
            if kind == "array":
                self.arrays[name] = value
            elif name not in self.tensors:
                self.tensors[name] = value.clone()
            self.large[id(value)] = value, (kind, name, len(self.large))
        return self.large[id(value)][1]

    def _number_of(self, mirror: Mirror) -> int:
        if mirror not in self.saved_mirrors:
            self.saved_mirrors.append(mirror)
            contents = list(map(mirror.path, mirror.plan.files))
            _save_files(mirror.plan, contents, self.folder, len(self.saved_mirrors))
        return self.saved_mirrors.index(mirror) + 1


class Unpickler(pickle.Unpickler):
    def __init__(self, folder: Path) -> None:
        super().__init__(io.BytesIO((folder / OBJECTS).read_bytes()))
        self.folder = folder
        self.weights: dict[str, dict[str, Any]] = {}
        self.handed_out: dict[str, dict[int, Any]] = {}
        self.mirrors: dict[int, Mirror] = {}
        if (folder / _TENSORS).exists():
            from safetensors.torch import load as load_tensors

            self.weights["tensor"] = load_tensors((folder / _TENSORS).read_bytes())
        if (folder / _ARRAYS).exists():
            from safetensors.numpy import load as load_arrays

            self.weights["array"] = load_arrays((folder / _ARRAYS).read_bytes())

    def own_mirror(self) -> Mirror | None:
        """The files that the stored value carries, laid out."""
        return self._mirror(_OWN) if (self.folder / _FILES / str(_OWN)).exists() else None

    def persistent_load(self, reference: tuple[Any, ...]) -> Any:
        match reference:
            case "booster", name:
                import lightgbm

                return lightgbm.Booster(model_str=(self.folder / name).read_text(encoding="utf-8"))
            case "tensor", name:
                return self.weights["tensor"][name]
            case "tensor" | "array" as kind, name, number:
                copies, first = self.handed_out.setdefault(name, {}), self.weights[kind][name]
                if number not in copies:
                    copies[number] = copy.deepcopy(first) if copies else first
                return copies[number]
            case "text" | "path" as kind, number, parts:
                before, path = json.loads(parts)
                text = before + self._mirror(number).place_of(path)
                return Path(text) if kind == "path" else text
            case "mirror", number:
                return self._mirror(number)
            case b"password", hidden:
                return passwords.reveal(hidden.decode())
        return type_tags.find(reference[1])

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if any(found is each for each in portable.CLASS_MAKERS):
            return partial(_separate_class, found)
        return type_tags.find_module if found is cloudpickle.cloudpickle.subimport else found

    def _mirror(self, number: int) -> Mirror:
        if number not in self.mirrors:
            folder = self.folder / _FILES / str(number)
            plan = FilePlan(**json.loads((folder / _PLAN).read_bytes()))
            self.mirrors[number] = Mirror(plan, [folder / name for name in _stored_names(plan)])
        return self.mirrors[number]


def _separate_class(make: Any, *arguments: Any) -> Any:
    """Without its id, by which cloudpickle would overwrite the class that the process has."""
    return make(*arguments[:-2], None, arguments[-1])


def _is_large_array(array: Any) -> bool:
    is_plain = array.dtype.kind in "biuf" and array.dtype.isnative and array.itemsize <= 8
    return bool(is_plain and array.nbytes >= weights.SMALLEST and array.flags.c_contiguous)


def _save_files(plan: FilePlan, contents: list[Path], model: Path, number: int) -> None:
    (folder := model / _FILES / str(number)).mkdir(parents=True)
    (folder / _PLAN).write_text(json.dumps(dataclasses.asdict(plan), indent=2), encoding="utf-8")
    for name, content in zip(_stored_names(plan), contents, strict=True):
        shutil.copyfile(content, folder / name)


def _stored_names(plan: FilePlan) -> list[str]:
    names = (path.replace("\\", "/").rpartition("/")[2] for path in plan.files)
    return [f"{number}-{name[-60:]}" for number, name in enumerate(names)]
