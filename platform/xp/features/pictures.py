"""Feature sets of the pictures of an `xp.ImageTable`."""

from typing import Any, Self

import numpy as np
import pandas as pd

from xp.core import Count, InputError, devices, learnt
from xp.features.kinds import LabelFree
from xp.features.roles import columns_for
from xp.features.states import PictureStates
from xp.io.pictures import Picture
from xp.pretrained.image_backbone import ImageBackbone

_BLOCKS_ON_A_CPU = 1
_SIDE_MEASURED = 16


class ImageStates(LabelFree):
    """Each picture after a backbone's frozen blocks, for `xp.FineTuner` or `xp.FrozenBackbone`.

    It needs the extra `encoder`, or for a timm model `timm`.

    Parameters
    ----------
    columns : str or list of str, optional
        The columns of pictures. By default all.
    backbone : str
        The name of a Hugging Face or timm model, or its folder.
    layers : int, optional
        How many top blocks are tuned. By default one, or all of them where there is a GPU.
    size : int, optional
        The side that pictures are scaled to. By default the backbone's own.
    views : int
        How many versions of a picture a prediction averages: itself, and then augmented ones.
        Training draws from the same, or makes new ones where states are not kept.
    flips : bool
        Whether every second version is mirrored. Turn it off for writing.

    Examples
    --------
    >>> features = [xp.ImageStates(backbone="timm/resnet50.a1_in1k", layers=3)]
    """

    columns: str | list[str] | None = None
    backbone: str = "facebook/dinov2-small"
    layers: Count | None = None
    size: Count | None = None
    views: Count = 2
    flips: bool = True
    names_: list[str] = learnt()
    backbone_: ImageBackbone = learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.names_ = _picture_columns(X, self.columns)
        self.backbone_ = ImageBackbone(self.backbone, self.size, self.flips)
        is_on_cpu = devices.select("auto").type == "cpu"
        self.backbone_.split(self.layers or (_BLOCKS_ON_A_CPU if is_on_cpu else None))
        return self

    def transform(self, X: pd.DataFrame) -> PictureStates:
        codes, distinct = pd.factorize(X[self.names_].to_numpy().ravel())
        size = self.backbone_.size
        pixels = np.empty((len(distinct), size, size, 3), np.uint8)
        for number, picture in enumerate(distinct):
            pixels[number] = picture.square(size)
        return PictureStates.of(self.backbone_, pixels, codes.reshape(len(X), -1), self.views)


class ImageMeasures(LabelFree):
    """Each picture's size, proportions, mean colour and contrast, which scaling it would lose.

    Parameters
    ----------
    columns : str or list of str, optional
        The columns of pictures. By default all.
    """

    columns: str | list[str] | None = None
    names_: list[str] = learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.names_ = _picture_columns(X, self.columns)
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        tables = (pd.DataFrame(map(_measures, X[n])).add_prefix(f"{n} ") for n in self.names_)
        return pd.concat(tables, axis=1).set_axis(X.index)


def _measures(picture: Picture) -> dict[str, float]:
    pixels = np.asarray(picture.image().resize((_SIDE_MEASURED,) * 2), dtype=np.float64)
    width, height = np.log1p([picture.width, picture.height])
    colours = dict(zip(("red", "green", "blue"), pixels.mean(axis=(0, 1)), strict=True))
    sizes = {"log width": width, "log height": height, "proportion": width - height}
    return sizes | colours | {"contrast": pixels.std()}


def _picture_columns(X: pd.DataFrame, named: str | list[str] | None) -> list[str]:
    names = columns_for(X, named, "image")
    if not names or not all(isinstance(X[name].iloc[0], Picture) for name in names):
        raise InputError("The rows have no pictures. The task must be an xp.ImageTable.")
    return names
