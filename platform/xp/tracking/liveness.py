"""Tells a run whose process died from one that is still going."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import xxhash

from xp.tracking.tags import Tag


@cache
def machine() -> str:
    """Names the space in which process ids mean something: a container has its own."""
    parts = [socket.gethostname()]
    with suppress(OSError):
        parts.append(str(Path("/proc/self/ns/pid").readlink()))
    with suppress(OSError):
        parts.append(Path("/etc/machine-id").read_text(encoding="ascii"))
    return xxhash.xxh3_64_hexdigest(" ".join(parts).encode())


def process(pid: int | None = None) -> str:
    """The id with the start time, since ids are reused. Counted from boot, as clocks get set."""
    running = psutil.Process(pid)
    is_over = running.status() == psutil.STATUS_ZOMBIE
    return "" if is_over else f"{running.pid} {running.create_time() - psutil.boot_time():.2f}"


def owner_tags() -> dict[str, str]:
    return {Tag.MACHINE: machine(), Tag.PROCESS: process()}


def has_died(tags: Mapping[str, str]) -> bool:
    """Whether the process that `owner_tags` described is gone. Only its own machine can tell."""
    is_here = tags.get(Tag.MACHINE) == machine() and Tag.PROCESS in tags
    return is_here and not _is_alive(tags[Tag.PROCESS])


def _is_alive(recorded: str) -> bool:
    pid, started = recorded.split()
    try:
        now = process(int(pid))
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
    return bool(now) and abs(float(now.split()[1]) - float(started)) < 2
