"""Asks Linux which files are opened, which also sees native code and child processes.

The kernel does not say by whom, so a file that another program reads meanwhile is reported too.
"""

import ctypes
import os
import struct
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

_ACCESS, _MODIFY, _OPEN, _MOVED_TO = 0x1, 0x2, 0x20, 0x80
_OVERFLOW, _IS_FOLDER = 0x4000, 0x40000000
_EVENT = struct.Struct("iIII")
_SECONDS_BETWEEN_READS = 0.05  # the kernel queues 16,384 events


class OpenedFiles:
    """`is_complete` is false on other systems, and where the kernel's limits were reached."""

    def __init__(self) -> None:
        self.opened: set[Path] = set()
        self.read: set[Path] = set()
        self.modified: set[Path] = set()
        self.modified_after_reading: set[Path] = set()
        self._watched: dict[int, Path] = {}
        self._paths: set[Path] = set()
        self._lock, self._is_over = threading.Lock(), threading.Event()
        self._queue = _new_queue()
        self.is_complete = self._queue >= 0
        if self.is_complete:
            threading.Thread(target=self._keep_up, daemon=True).start()

    def add(self, path: Path) -> None:
        """Watch a file, or the files directly in a folder."""
        with self._lock:
            is_covered = path.parent in self._paths and path.is_file() and not path.is_symlink()
            if self._queue >= 0 and not (self._is_over.is_set() or is_covered):
                self._paths.add(path)
                mask = _ACCESS | _MODIFY | _OPEN | _MOVED_TO
                number = _libc().inotify_add_watch(self._queue, os.fsencode(path), mask)
                self._watched.setdefault(number, path)
                self.is_complete &= number >= 0 or not os.access(path, os.R_OK)

    def close(self) -> None:
        with self._lock:
            if self._queue >= 0:
                self._drain()
            self._is_over.set()

    def _keep_up(self) -> None:
        while not self._is_over.wait(_SECONDS_BETWEEN_READS):
            with self._lock:
                if not self._is_over.is_set():
                    self._drain()
        os.close(self._queue)  # here, as it takes milliseconds

    def _drain(self) -> None:
        events: list[tuple[int, int, bytes]] = []
        with suppress(BlockingIOError):
            while content := os.read(self._queue, 1 << 16):
                offset = 0
                while offset < len(content):
                    number, mask, _, length = _EVENT.unpack_from(content, offset)
                    offset += _EVENT.size + length
                    events.append((number, mask, content[offset - length : offset].rstrip(b"\0")))
        for number, mask, name in events:
            if mask & _OVERFLOW:
                self.is_complete = False
            elif not mask & _IS_FOLDER and number in self._watched:
                self._note(self._watched[number] / os.fsdecode(name), mask)

    def _note(self, path: Path, mask: int) -> None:
        if mask & _OPEN:
            self.opened.add(path)
        elif mask & _ACCESS:
            self.read.add(path)
        elif mask & (_MODIFY | _MOVED_TO):
            (self.modified_after_reading if path in self.read else self.modified).add(path)


def _new_queue() -> int:
    if sys.platform != "linux":
        return -1
    return int(_libc().inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)
