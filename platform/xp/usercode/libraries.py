"""The installed distributions, and the top-level modules that each provides."""

import os
import re
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import xxhash

_TOP_LEVEL = re.compile(rb"^(\w+)[/.]", re.MULTILINE)

_versions: dict[str, str] = {}


def versions() -> dict[str, str]:
    """What tells one release of each top-level module from another.

    A module that is loaded keeps the release that it had, since an upgrade does not reload it.
    """
    found: dict[str, str] = {}
    for folder in reversed(sys.path):
        found |= provided_in(folder or ".")
    kept = {name: release for name, release in _versions.items() if name in sys.modules}
    _versions.update(found | kept)
    return found | kept


def provided_in(folder: str) -> dict[str, str]:
    """The top-level modules that an installer has put into a folder, with their releases."""
    try:
        names = _records(os.fspath(Path(folder).absolute()), Path(folder).stat().st_mtime_ns)
    except (OSError, ValueError):
        return {}
    return _provided(names)


@lru_cache(maxsize=256)
def _records(folder: str, changed: int) -> tuple[tuple[Path, int], ...]:
    records = sorted(Path(folder).glob("*.dist-info/RECORD"))
    return tuple((record, record.stat().st_mtime_ns) for record in records)


@lru_cache(maxsize=64)
def _provided(records: tuple[tuple[Path, int], ...]) -> dict[str, str]:
    """From the lists of installed files: `importlib.metadata` takes twenty times as long."""
    found: dict[str, str] = {}
    for record, _ in records:
        with suppress(OSError):  # it is being uninstalled
            listing, release = record.read_bytes(), record.parent.stem
            if (record.parent / "direct_url.json").exists():  # can change without a new version
                release += f"+{xxhash.xxh3_64_hexdigest(listing)}"
            for name in {each.decode() for each in _TOP_LEVEL.findall(listing)} - {"__pycache__"}:
                found[name] = f"{found.get(name, '')} {release}".strip()
    return found
