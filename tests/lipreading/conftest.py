import cv2
import numpy as np
import pytest

from xp_experiments.lipreading import sample


@pytest.fixture
def data(project):
    """A small folder in the final's layout."""
    sample.write(project / "data", "hack_lip", sample.NUMBERS, train=12, test=4)
    return project / "data"


@pytest.fixture
def save_video():
    def save(path, frames, codec="FFV1"):
        """From grey or BGR frames. FFV1 loses nothing."""
        size = frames[0].shape[1::-1]
        video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, size)
        for frame in frames:
            video.write(frame if frame.ndim == 3 else np.dstack([frame] * 3))
        video.release()
        return path

    return save
