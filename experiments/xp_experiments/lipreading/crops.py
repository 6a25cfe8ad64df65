"""The feature set: what the network sees of each frame, with a report on it."""

from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from joblib.externals.loky import ProcessPoolExecutor
from pydantic import Field

import xp
from xp_experiments.lipreading.cutting import WINDOWS, Crop, Cropper
from xp_experiments.lipreading.pictures import contact_sheet

Pixels = Annotated[int, Field(ge=8, le=512)]

_FEWEST_CLIPS_PER_PROCESS = 40  # each process first spends a second or two on loading dlib
_CLIPS_IN_FLIGHT = 256


class MouthCrops(xp.LabelFree):
    """The mouth in each frame, as uint8.

    Parameters
    ----------
    crop : str
        `lower-face` for squares from nose to chin, `none` for lips alone, and `dlib` or
        `face-alignment` for whole faces.
    height, width : int
        The size of a crop in pixels.
    colour : bool
        Keep three channels rather than grey.
    margin : float, optional
        With landmarks: pixels around the largest lip box. By default the box is twice the mouth's
        width.
    most_frames : int
        A longer clip keeps every second frame, or every fourth, and so on.
    weights : path, optional
        dlib's file of 68 landmarks. By default Debian's.
    """

    crop: Crop = "lower-face"
    height: Pixels = 24
    width: Pixels = 36
    colour: bool = False
    margin: xp.Amount | None = None
    most_frames: xp.Count = 100
    weights: Path | None = None
    uses_seed = False

    def transform(self, X: pd.DataFrame) -> xp.Sequences:
        """One buffer grows in place, so that the crops are never held twice."""
        content, lengths, filled, squares = bytearray(), [], [], 0
        cropper, pool = Cropper(**self.get_params()), self._pool(len(X))
        try:
            for clips in xp.batched(X["clip"].tolist(), _CLIPS_IN_FLIGHT):
                for cut in pool.map(cropper, clips):
                    content += cut.crops.data
                    lengths.append(len(cut.crops))
                    filled.append(cut.filled)
                    squares += cut.is_square
                    xp.show_progress(len(lengths), len(X))
        finally:
            pool.shutdown()
        steps = np.frombuffer(content, np.uint8).reshape(-1, *cropper.shape)
        crops = xp.Sequences.packed(steps, lengths)
        if "folder" in X:  # a served model has no run to report to
            self._report(crops, np.array(filled), squares / len(X), X.index, X["folder"].iloc[0])
        return crops

    def _pool(self, clips: int) -> Executor:
        """OpenCV releases the GIL and dlib does not. face-alignment has torch's threads."""
        threads = xp.current().threads
        if self.crop in WINDOWS:
            return ThreadPoolExecutor(threads)
        processes = min(threads, clips // _FEWEST_CLIPS_PER_PROCESS) if self.crop == "dlib" else 1
        return ProcessPoolExecutor(processes) if processes > 1 else ThreadPoolExecutor(1)

    def _report(
        self, crops: xp.Sequences, filled: xp.Array, square_share: float, ids: pd.Index, folder: str
    ) -> None:
        report, lengths = xp.current().report, crops.lengths
        report.files[f"plots/crops_{folder}.png"] = contact_sheet(crops, ids, filled / lengths)
        report.numbers[f"frames.{folder}"] = int(lengths.sum())
        report.numbers[f"filled_frames.{folder}"] = int(filled.sum())
        if filled.any():
            count = f"{filled.sum():,} of {lengths.sum():,} frames"
            report.note(f"{folder}: {count} had no plausible landmarks and were filled.")
        if len(lost := ids[filled == lengths]):
            outcome = "so they get the lower-face window"
            report.note(f"{folder}: no mouth was found in {xp.listed(lost)}, {outcome}.")
        if self.crop == "lower-face" and square_share < 0.5:
            report.note(
                "The frames are not the nose-to-chin squares that crop=lower-face expects. "
                "Use --set crop=none for lips alone, or crop=dlib for whole faces."
            )
