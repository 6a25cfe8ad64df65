import runpy

import numba
import pytest

from support import write

LOOP = """
import xp

@xp.jit
def double(x):
    return 2 * x
"""


@pytest.mark.parametrize("is_writable", [True, False])
def test_a_loop_compiles_whether_or_not_it_can_be_kept(project, monkeypatch, is_writable):
    source = write(project / "loops.py", LOOP)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    if not is_writable:  # a file in a folder's place stops root too
        blocked = write(project / "__pycache__", "")
        for name in ("HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, str(blocked))

    assert runpy.run_path(str(source))["double"](21) == 42
    assert any(project.rglob("*.nbi")) == is_writable
