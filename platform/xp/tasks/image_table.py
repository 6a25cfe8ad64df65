"""The task of a table whose rows have pictures."""

import io
from collections.abc import Iterator
from dataclasses import KW_ONLY, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from xp.core import Data, InputError, current, learnt, listed
from xp.features.roles import DeclaredColumns
from xp.io.names import find_column
from xp.io.pictures import Picture
from xp.tasks import image_files
from xp.tasks.image_files import PictureFiles
from xp.tasks.table import Table
from xp.tasks.table_files import find_rows

_LEAST_SHARE_NAMED = 0.9
_THUMBNAIL = 96


class ImageTable(Table):
    """A table with columns that name pictures, or a folder with a subfolder for each class.

    A cell is a path, a file name or a name without its suffix. Feature sets get the pictures
    themselves, and a served model takes their bytes.

    Parameters
    ----------
    images : list of str, optional
        The columns that name pictures. By default, each column of text that does, or else the id.

    Examples
    --------
    >>> task = xp.ImageTable(target="species", images=["front", "side"])
    """

    _: KW_ONLY
    images: list[str] | None = None
    images_: dict[str, str | None] = learnt()  # the column that names each, or None for the id

    @property
    def resources_(self) -> DeclaredColumns:
        return replace(super().resources_, images=tuple(self.images_))

    def read(self, folder: Path) -> Data:
        files = PictureFiles(folder)
        if not files.paths and (table := find_rows(folder, "train")):
            files = PictureFiles(table.resolve().parent)  # a file that was given alone is linked
        if not files.paths:
            raise InputError(f"{files.folder} has no pictures, in any subfolder.")
        self.images_ = {}
        data = super().read(image_files.with_tables(folder, files, ("train", "test")))
        self.images_ = self._find_images(data.rows, files)
        said = (repr(column) if column else "the id" for column in self.images_.values())
        current().report.note(f"Pictures are named by {listed(said)}.")
        test = data.test and replace(data.test, rows=self._attached(data.test.rows, files, "test"))
        rows = self._attached(data.rows, files, "train")
        return replace(data, rows=rows, test=test, resources=self.resources_)

    def read_labelled(self, path: Path) -> Data:
        if not self.images_:
            return super().read_labelled(path)
        files = PictureFiles(path if path.is_dir() else path.parent)
        data = super().read_labelled(image_files.with_tables(path, files, ("train", "test")))
        return replace(data, rows=self._attached(data.rows, files, "train"))

    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        if not self.images_:  # they are yet to be found
            return super().stream_test(folder)
        files = PictureFiles(folder if folder.is_dir() else folder.parent)
        layout, pieces = super().stream_test(image_files.with_tables(folder, files, ("test",)))
        return layout, (self._attached(piece, files, "test") for piece in pieces)

    def content(self, rows: pd.DataFrame) -> pd.DataFrame:
        return _with(rows, {name: rows[name].map(str).astype(str) for name in self.images_})

    def raw_example(self, rows: pd.DataFrame) -> pd.DataFrame:
        encoded = {name: rows[name].map(Picture.as_base64).astype(str) for name in self.images_}
        return _with(super().raw_example(self._without_pictures(rows)), encoded)

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        found = {name: find_column(name, raw.columns, "The request") for name in self.images_}
        pictures = {
            name: [
                Picture.of_request(cell, f"Row {number} of the column {name!r}")
                for number, cell in enumerate(raw[column], start=1)
            ]
            for name, column in found.items()
        }
        rows = super().parse(self._without_pictures(raw.drop(columns=list(found.values()))))
        return _with(rows, pictures)

    def show_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        return _with(rows, {name: rows[name].map(_thumbnail) for name in self.images_})

    def segment_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        sides = {
            f"{name} {side}": np.array([getattr(each, side) for each in rows[name]], dtype=float)
            for name in self.images_
            for side in ("width", "height")
        }
        return _with(rows.drop(columns=list(self.images_)), sides)

    def write_sample(self, folder: Path) -> None:
        rng, rows = np.random.default_rng(0), []
        (folder / "images").mkdir()
        for number in range(75):
            image, shape = Image.new("RGB", (48, 48), "white"), ("ellipse", "rectangle")[number % 2]
            box = [*rng.integers(2, 14, 2), *rng.integers(32, 46, 2)]
            getattr(ImageDraw.Draw(image), shape)(box, tuple(rng.integers(200, size=3)))
            image.save(folder / "images" / f"{number}.png")
            rows.append((number, shape))
        table = pd.DataFrame(rows, columns=["id", "shape"])
        table[15:].to_csv(folder / "train.csv", index=False)
        table[["id"]][:15].to_csv(folder / "test.csv", index=False)
        table[:15].to_csv(folder / "answers.csv", index=False)

    def _find_images(self, rows: pd.DataFrame, files: PictureFiles) -> dict[str, str | None]:
        """A column of numbers must be named, since any count matches pictures 1.jpg to 99.jpg."""
        among = [*rows, *filter(None, [self.id_column_])]
        names = [find_column(name, among, "the table") for name in self.images or ()] or [
            name
            for name, column in rows.items()
            if column.dtype == "str" or _is_key(column)
            if files.share_named(column) >= _LEAST_SHARE_NAMED
        ]
        if not names and self.id_column_ and files.share_named(rows.index.to_series()) > 0.5:
            names = [self.id_column_]
        if not names:
            raise InputError(
                f"No column names the pictures of {files.folder}, such as {files.paths[0]}. "
                "If one does: --set images=COLUMN"
            )
        own = next(name for name in ("image", "picture", "image of the id") if name not in among)
        return {name if name in rows else own: name if name in rows else None for name in names}

    def _attached(self, rows: pd.DataFrame, files: PictureFiles, role: str) -> pd.DataFrame:
        named = {n: rows[c] if c else rows.index.to_series() for n, c in self.images_.items()}
        return _with(rows, {name: files.read(each, role) for name, each in named.items()})

    def _without_pictures(self, rows: pd.DataFrame) -> pd.DataFrame:
        """With gaps where the schema expects their names."""
        return _with(rows, {name: np.nan for name in self.images_ if name in self.schema_.kinds})


def _with(rows: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """`assign`, which warns on a frame whose columns were read one by one."""
    others = rows.drop(columns=list(columns), errors="ignore")
    return pd.concat([others, pd.DataFrame(columns, rows.index)], axis=1)


def _is_key(column: pd.Series) -> bool:
    words = ("image", "img", "photo", "picture", "file")
    return any(word in str(column.name).casefold() for word in words) and column.is_unique


def _thumbnail(picture: Picture) -> bytes:
    Image.fromarray(picture.square(_THUMBNAIL)).save(content := io.BytesIO(), "JPEG")
    return content.getvalue()
