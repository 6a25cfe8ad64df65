"""What the network sees of each frame."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pandas as pd

import xp


class MouthCrops(xp.LabelFree):
    """A grey window of a nose-to-chin frame: rows 27% to 80%, columns 10% to 90%."""

    height: int = 32
    width: int = 48
    uses_seed = False

    def transform(self, X: pd.DataFrame) -> xp.Sequences:
        with ThreadPoolExecutor(xp.current().threads) as pool:
            return xp.Sequences.of(list(pool.map(self._clip, X["frames"])))

    def _clip(self, paths: list[str]) -> xp.Array:
        crops = np.zeros((max(1, len(paths)), self.height, self.width), np.uint8)
        for crop, path in zip(crops, paths, strict=False):
            if (frame := cv2.imread(path, cv2.IMREAD_GRAYSCALE)) is None:
                raise xp.InputError(f"Cannot read the frame {path}.")
            h, w = frame.shape
            window = frame[int(0.27 * h) : int(0.8 * h), int(0.1 * w) : int(0.9 * w)]
            crop[:] = cv2.resize(window, (self.width, self.height), interpolation=cv2.INTER_AREA)
        return crops
