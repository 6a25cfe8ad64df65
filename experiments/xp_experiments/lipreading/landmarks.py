"""The libraries that place 68 landmarks on a face. A box is (left, top, right, bottom)."""

from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

import xp
from xp_experiments.lipreading.decoding import grey

DEBIAN_WEIGHTS = "/usr/share/dlib/shape_predictor_68_face_landmarks.dat"


class Landmarker(Protocol):
    def faces(self, frame: xp.Array) -> list[xp.Array]:
        """The box of each whole face in an RGB frame."""

    def points(self, frame: xp.Array, face: xp.Array) -> xp.Array:
        """(68, 2): x and y of each landmark, given a box that may reach outside the frame."""


class Dlib:
    """A HOG detector, and the regression trees of Kazemi and Sullivan (2014)."""

    def __init__(self, weights: Path | None) -> None:
        dlib, path = xp.import_extra("dlib", "dlib"), weights or Path(DEBIAN_WEIGHTS)
        if not path.is_file():
            advice = "Install Debian's libdlib-data, or name the file with --set weights=FILE."
            raise xp.InputError(f"dlib's 68 landmarks need {path}. {advice}")
        try:
            self.predictor = dlib.shape_predictor(str(path))
        except RuntimeError as error:
            raise xp.InputError(f"{path} is not a shape predictor of dlib.") from error
        self.detector, self.rectangle = dlib.get_frontal_face_detector(), dlib.rectangle
        if (count := len(self.points(np.zeros((8, 8, 3), np.uint8), np.arange(4)))) != 68:
            raise xp.InputError(f"{path} places {count} landmarks, and 68 are needed.")

    def faces(self, frame: xp.Array) -> list[xp.Array]:
        found = self.detector(grey(frame))
        return [np.array([box.left(), box.top(), box.right(), box.bottom()]) for box in found]

    def points(self, frame: xp.Array, face: xp.Array) -> xp.Array:
        shape = self.predictor(grey(frame), self.rectangle(*map(round, face.tolist())))
        return np.array([(point.x, point.y) for point in shape.parts()], dtype=float)


class FaceAlignment:
    """The S3FD detector, and the network of Bulat and Tzimiropoulos (2017)."""

    def __init__(self) -> None:
        library = xp.import_extra("face_alignment", "face-alignment")
        device = xp.devices.select("auto").type
        try:
            self.model = library.FaceAlignment(
                library.LandmarksType.TWO_D, device=device, flip_input=False, compile=False
            )
        except OSError as error:
            raise xp.XpError(
                f"face-alignment could not download its weights: {error}. Copy them from another "
                "machine into ~/.cache/torch/hub/checkpoints, or use --set crop=dlib."
            ) from error
        finally:  # the library turns on kernels that are picked by timing, and so vary by run
            xp.import_extra("torch", "face-alignment").backends.cudnn.benchmark = False

    def faces(self, frame: xp.Array) -> list[xp.Array]:
        return [np.array(box[:4]) for box in self.model.face_detector.detect_from_image(frame)]

    def points(self, frame: xp.Array, face: xp.Array) -> xp.Array:
        (points,) = self.model.get_landmarks_from_image(frame, detected_faces=[face])
        return np.asarray(points, dtype=float)


@cache
def load(library: str, weights: Path | None) -> Landmarker:
    """Once for each process."""
    return Dlib(weights) if library == "dlib" else FaceAlignment()
