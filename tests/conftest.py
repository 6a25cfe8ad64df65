import gc
import os
import shutil

# Tests run side by side on small inputs, where more threads only get in each other's way.
os.environ.setdefault("LOKY_MAX_CPU_COUNT", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("MLFLOW_TRACKING_URI", None)

import pytest
from hypothesis import HealthCheck, settings
from matplotlib.figure import Figure
from PIL import Image

from xp.tracking import embedded

gc.set_threshold(200_000, 20, 100)  # as the command line does
settings.register_profile(
    "xp",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("xp")


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    database = tmp_path_factory.mktemp("store") / "mlflow.db"
    embedded.prepare(database)
    return database


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, empty_store):
    """Every test works in a folder of its own, with a copy of an empty store."""
    folder = tmp_path / "project"
    folder.mkdir()
    shutil.copy(empty_store, folder)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(autouse=True)
def blank_plots(request, monkeypatch):
    """Rendering its plots is a fifth of a small run, so only tests marked `renders` do it."""
    if not request.node.get_closest_marker("renders"):
        blank = Image.new("L", (1, 1))
        monkeypatch.setattr(Figure, "savefig", lambda _, file, **__: blank.save(file, "png"))
