"""Finished steps by key, in the project's folder."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from xp.caching import entries, weights
from xp.caching.digests import digest
from xp.core import InputError, Report, current, using
from xp.core.files import PARTIAL, workspace
from xp.usercode.inputs import hooks, states, watch

T = TypeVar("T")

_DEFAULT_GIGABYTES = 20.0
_ABANDONED_AFTER_SECONDS = 3600
_SMALLEST_RELOADED = 1 << 26


@dataclass(frozen=True)
class Step(Generic[T]):
    """A result with what was reported while it was computed."""

    key: str
    value: T
    report: Report

    @property
    def stamp(self) -> str:
        """What later steps build their keys on: the key, and the step's inputs."""
        return digest(self.key, repr(sorted(self.report.reads.items())))


@contextmanager
def reporting_to(report: Report, call: Any = None) -> Iterator[None]:
    """The report gets what a block that runs `call` says, and the state of each of its inputs."""
    with using(report=report), watch.watching(call) as watched:
        yield
    report.reads |= states.merged(report.reads, watched.inputs, states.of_libraries())


def compute_step(key: str, name: str, compute: Callable[[], T]) -> Step[T]:
    report = Report()
    with reporting_to(report, compute):
        value = compute()
    report.computed.append(name)
    return Step(key, value, report)


class Cache:
    """Once it outgrows `XP_CACHE_GB`, the entries that were used longest ago go."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or workspace() / "cache"
        setting = os.environ.get("XP_CACHE_GB", _DEFAULT_GIGABYTES)
        try:
            self.limit = int(float(setting) * 1e9)
        except ValueError:
            raise InputError(f"XP_CACHE_GB must be a number, not {setting!r}.") from None
        self._room = 0  # bytes that may be written before the size is looked at again
        self._used: set[str] = set()
        self.written: set[str] = set()  # the keys that this command stored

    def get(self, key: str) -> Step[Any] | None:
        path = self._path(key)
        try:
            step: Step[Any] = entries.read(path)
            path.touch()
        except (OSError, entries.Damaged, ImportError, AttributeError):
            return None  # absent, damaged, or made of code that has since been removed
        self._used.add(key)
        with hooks.unheard():
            return None if any(states.changed(step.report.reads)) else step

    def put(self, step: Step[Any]) -> int:
        """Store a step, giving its size in bytes."""
        path = self._path(step.key)
        entries.write(path, replace(step, report=replace(step.report, computed=[])), masking=True)
        self._used.add(step.key)
        self.written.add(step.key)
        size = 0
        with suppress(FileNotFoundError):  # another process may clear the cache at any time
            size = path.stat().st_size
        self._room -= size
        if self._room < 0:
            self._trim()
        return size

    def remember(self, key: str, name: str, compute: Callable[[], T]) -> Step[T]:
        """The stored step, or else a new one. Either way its report joins the current one."""
        step = self.get(key)
        if step is None:
            step = compute_step(key, name, compute)
            if self.put(step) >= _SMALLEST_RELOADED and (mapped := self.get(key)):
                step = replace(mapped, report=step.report)  # frees the memory
        current().report.absorb(step.report)
        return step

    def share(self, model: Path) -> None:
        """Let the entries that were used point at a stored model's weights, in place of copies."""
        if places := weights.places_in(model):
            for key in self._used:
                with suppress(OSError, entries.Damaged):
                    entries.point_at(self._path(key), places)

    def forget(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)

    def sizes(self) -> dict[Path, int]:
        """Bytes by file, starting with the one used longest ago."""
        stats = {}
        for path in self.folder.glob("*"):
            with suppress(FileNotFoundError):
                stat = path.stat()
                is_in_use = time.time() - stat.st_mtime < _ABANDONED_AFTER_SECONDS
                if not (path.suffix == PARTIAL and is_in_use):
                    stats[path] = stat
        return {p: stats[p].st_size for p in sorted(stats, key=lambda p: stats[p].st_mtime)}

    def clear(self) -> None:
        for path in self.sizes():
            path.unlink(missing_ok=True)

    def _trim(self) -> None:
        sizes = self.sizes()
        room = self.limit - sum(sizes.values())
        for path, size in sizes.items():
            if room < 0 or path.suffix == PARTIAL:
                path.unlink(missing_ok=True)
                room += size
        self._room = min(room, self.limit // 100)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.step"


class Checkpoints:
    """Hands each network of one fit its own place in the cache."""

    def __init__(self, cache: Cache, key: str) -> None:
        self.cache, self.key = cache, key
        self.handed_out: list[_Checkpoint] = []

    def __call__(self) -> "_Checkpoint":
        key = digest(self.key, "checkpoint", len(self.handed_out))
        self.handed_out.append(_Checkpoint(self.cache, key))
        return self.handed_out[-1]

    def discard(self) -> None:
        for checkpoint in self.handed_out:
            self.cache.forget(checkpoint.key)


@dataclass(frozen=True)
class _Checkpoint:
    cache: Cache
    key: str

    def load(self) -> Any:
        step = self.cache.get(self.key)
        if step:  # the epochs that are skipped will not read these again
            current().report.reads |= step.report.reads
        return step and step.value

    def save(self, state: Any) -> None:
        inputs = states.merged(current().report.reads, watch.inputs_so_far(), states.of_libraries())
        self.cache.put(Step(self.key, state, Report(reads=inputs)))
