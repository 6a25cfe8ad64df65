"""Which files of a folder are pictures, and which row each belongs to."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath

import pandas as pd

from xp.core import InputError, limits, listed
from xp.core.fingerprints import fingerprint
from xp.io import cells
from xp.io.frames import made_folder
from xp.io.paths import find_sample
from xp.io.pictures import SUFFIXES, Picture
from xp.io.tables import read_table
from xp.tasks import table_files

_VALIDATION = {"val", "valid", "validation", "dev"}
_CELLS_JUDGED = 200


class PictureFiles:
    """A cell names a picture by the end of its path, with or without the suffix, in any case."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.paths = folder, sorted(_walk(folder))
        self.by_name: dict[str, list[PurePosixPath]] = defaultdict(list)
        for path in self.paths:
            for key in {_plain(path.name), _plain(path.stem)}:
                self.by_name[key].append(path)

    def matches(self, cell: str, role: str) -> list[PurePosixPath]:
        """Of several, those whose folders agree most with the cell's, and then with the role."""
        *folders, name = cell.strip().replace("\\", "/").casefold().split("/")
        found = self.by_name.get(_plain(name), [])

        def fit(path: PurePosixPath) -> tuple[int, bool, bool]:
            own = (each.casefold() for each in reversed(path.parts[:-1]))
            shared = len(list(takewhile(bool, map(eq, own, reversed(folders)))))
            is_as_written = name in (path.name.casefold(), path.stem.casefold())
            return shared, is_as_written, _role_of(path) == role

        # Another role's picture of that name is not this row's, unless the cell gives its folder.
        found = [path for path in found if fit(path)[0] or _role_of(path) in (role, None)]
        best = max(map(fit, found), default=None)
        return [path for path in found if fit(path) == best]

    def share_named(self, column: pd.Series) -> float:
        some = [each for each in as_names(column.iloc[:: -(-len(column) // _CELLS_JUDGED)]) if each]
        return sum(bool(self.matches(each, "train")) for each in some) / max(1, len(some))

    def read(self, column: pd.Series, role: str) -> list[Picture]:
        names, pictures, problems = as_names(column), {"": Picture()}, []
        for name in dict.fromkeys(filter(None, names)):
            try:
                pictures[name] = self._picture(name, role)
            except InputError as error:
                problems.append(str(error))
        if problems:
            more = f"\nSo are {len(problems) - 5:,} more." if len(problems) > 5 else ""
            raise InputError("\n".join(problems[:5]) + more)
        return [pictures[name] for name in names]

    def _picture(self, name: str, role: str) -> Picture:
        if len(found := self.matches(name, role)) != 1:
            which = f"several pictures: {listed(found, 3)}" if found else "no picture"
            raise InputError(f"In {self.folder}, the {role} row's {name!r} names {which}.")
        path = self.folder / found[0]
        try:
            limits.check(path.stat().st_size, limits.PICTURE_BYTES, "bytes", path)
            return Picture.of(path.read_bytes(), path)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def as_names(column: pd.Series) -> list[str]:
    return list(cells.to_text(column).str.strip())


def with_tables(folder: Path, pictures: PictureFiles, roles: Iterable[str]) -> Path:
    """The folder, or one with its tables and a listing of pictures for each that it lacks."""
    if folder.is_file():
        return folder
    tables = {role: table_files.find_rows(folder, role) for role in roles}
    if "train" in tables and not tables["train"]:
        tables["train"] = table_files.find_labels(folder)
    sample, made = find_sample(folder), {}
    if "train" in tables and not tables["train"]:
        made["train"] = _by_subfolder(pictures)
    if not tables["test"] and (asked := _to_predict(pictures, sample, "train" not in tables)):
        key = read_table(train).columns[0] if (train := tables.get("train")) else "id"
        made["test"] = pd.DataFrame({key: asked})
    if not made and (not tables.get("train") or table_files.find_rows(folder, "train")):
        return folder
    copied = {f"{role}{''.join(p.suffixes)}": p for role, p in tables.items() if p}
    copied |= {sample.name: sample} if sample else {}

    def write(place: Path) -> None:
        for name, path in copied.items():
            shutil.copyfile(path, place / name)
        for role, table in made.items():
            table.to_csv(place / f"{role}.csv", index=False)

    return made_folder(fingerprint(made, copied), write)


def _by_subfolder(pictures: PictureFiles) -> pd.DataFrame:
    paths = [path for path in pictures.paths if _role_of(path) != "test"]
    is_loose = [len(path.parts) < 2 or _names_a_role(path.parent.name) for path in paths]
    if any(is_loose) or len({path.parent.name for path in paths}) < 2:
        stray = f" {paths[is_loose.index(True)]} is in none." if any(is_loose) else ""
        raise InputError(
            f"{pictures.folder} has neither a train.csv nor a subfolder of pictures for each of "
            f"two or more classes.{stray}"
        )
    return pd.DataFrame({"id": list(map(str, paths)), "label": [p.parent.name for p in paths]})


def _to_predict(pictures: PictureFiles, sample: Path | None, may_be_any: bool) -> list[str]:
    """The sample's ids, or else the paths of the test pictures."""
    if sample:
        return as_names(read_table(sample).iloc[:, 0])
    paths = [path for path in pictures.paths if _role_of(path) == "test"]
    return list(map(str, paths or (pictures.paths if may_be_any else ())))


def _walk(folder: Path) -> Iterable[PurePosixPath]:
    seen = set()
    for place, folders, names in os.walk(folder, followlinks=True):
        is_new = (real := Path(place).resolve()) not in seen  # a link may lead in a circle
        seen.add(real)
        folders[:] = sorted(each for each in folders if is_new and not _is_hidden(each))
        for name in names if is_new else ():
            if Path(name).suffix.lower() in SUFFIXES and not _is_hidden(name):
                yield PurePosixPath(Path(place, name).relative_to(folder).as_posix())


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "mlruns")


def _plain(name: str) -> str:
    """A spreadsheet drops the zeros before a number."""
    return name.lstrip("0") or "0" if name.isdigit() else name.casefold()


def _role_of(path: PurePosixPath) -> str | None:
    """By its outermost folder that names one, as a class may be called `test tube`."""
    for folder in path.parts[:-1]:
        if _names_a_role(folder):
            return "test" if table_files.words_of(folder) & table_files.ROLES["test"] else "train"
    return None


def _names_a_role(folder: str) -> bool:
    words = table_files.words_of(folder)
    roles = table_files.ROLES["train"] | table_files.ROLES["test"] | _VALIDATION
    others = {"set", "data", "images", "image", "imgs", "img", "pictures", "photos", "seg", "jpg"}
    return bool(words & roles) and words <= roles | others
