"""Seeds the global random generators for a step, and gives the user's state back afterwards."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import machinery
from typing import Any


def seed_globals(seed: int) -> None:
    """For code that draws from the global generators. Call it inside `forked_rng`."""
    import numpy as np

    random.seed(seed)
    np.random.seed(seed)


@contextmanager
def forked_rng() -> Iterator[None]:
    """Restore Python's and NumPy's global generators after the block."""
    import numpy as np

    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def torch_seeded() -> Iterator[None]:
    """Seed torch's CPU generator with 0 for the block, without importing torch for it."""
    if torch := sys.modules.get("torch"):
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            yield
        return
    sys.meta_path.insert(0, finder := _SeedOnImport())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        if (torch := sys.modules.get("torch")) and not _is_hooked():
            torch.default_generator.seed()  # unpredictable again, as after a plain import


def _is_hooked() -> bool:
    return any(isinstance(finder, _SeedOnImport) for finder in sys.meta_path)


class _SeedOnImport:
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = machinery.PathFinder.find_spec(name, path) if name == "torch" else None
        if spec:
            run = spec.loader.exec_module
            spec.loader.exec_module = lambda torch: (run(torch), torch.manual_seed(0))
        return spec
