"""Fold jobs on a Dask cluster, with no shared disk assumed."""

import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from xp.caching.cache import Cache
from xp.core import XpError, import_extra
from xp.core.files import write_all
from xp.executors.workers import RemoteWorkers, WorkersLost, run_sent
from xp.usercode import portable, sources

import_extra("distributed", "cluster")
import distributed  # noqa: E402
from distributed.comm.core import CommClosedError  # noqa: E402

T = TypeVar("T")

_SECONDS_TO_CONNECT = 20
# torch and NumPy keep their seeds in globals, so a worker's threads serve one job at a time.
_one_job = threading.Lock()


class _Delivery(distributed.WorkerPlugin):
    """The scheduler hands a plug-in to every worker once, also to one that joins later."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.value: Any = None

    def unpacked(self) -> Any:
        if self.content:
            self.value, self.content = pickle.loads(self.content), b""
        return self.value


class _Code(distributed.WorkerPlugin):
    """The user's files, for imports that happen inside functions."""

    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files

    def setup(self, worker: distributed.Worker) -> None:
        self.folder = str(Path(worker.local_directory, f"xp-code-{uuid.uuid4().hex}"))
        write_all(Path(self.folder), self.files)
        sys.path.insert(0, self.folder)

    def teardown(self, worker: distributed.Worker) -> None:
        sys.path.remove(self.folder)
        for name, module in list(sys.modules.items()):
            if str(sources.file_of(module)).startswith(self.folder):
                del sys.modules[name]


class Cluster(RemoteWorkers):
    def __init__(self, address: str, modules: frozenset[str]) -> None:
        try:
            self.client = distributed.Client(
                address, timeout=_SECONDS_TO_CONNECT, set_as_default=False
            )
            self.client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
        except (OSError, ValueError, RuntimeError) as error:
            raise XpError(f"No Dask worker answers at {address}: {error}") from error
        self.address, self.count = address, len(self.client.nthreads())
        self.executor = self.client.get_executor(pure=False)
        self.prefix, self.plugins = f"xp-{uuid.uuid4().hex}", set[str]()
        self._install("code", _Code(sources.user_files(modules, built_in=False)))

    def __exit__(self, *_: object) -> None:
        with suppress(OSError, RuntimeError):  # the scheduler may be what failed
            if self.client.status == "running":
                self.executor.shutdown(wait=False)
                for name in self.plugins:
                    self.client.unregister_worker_plugin(name)
        self.client.close()

    def share(self, key: str, value: T) -> Callable[[], T]:
        name = f"{self.prefix}-{key}"
        if name not in self.plugins:
            self._install(key, _Delivery(portable.dumps(value)))
        return partial(_delivered, name)

    def submit(self, job: bytes, cache: Cache) -> "Future[bytes]":
        future: Future[bytes] = self.executor.submit(_run_on_worker, job)
        return future

    @contextmanager
    def watched(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_cut_off = isinstance(error, CancelledError | CommClosedError)
            if is_cut_off or self.client.status != "running":
                raise WorkersLost(f"The Dask scheduler at {self.address} is gone.") from error
            raise

    def _install(self, key: str, plugin: distributed.WorkerPlugin) -> None:
        name = f"{self.prefix}-{key}"
        with self.watched():
            self.client.register_plugin(plugin, name)
        self.plugins.add(name)


def _delivered(name: str) -> Any:
    plugin: Any = distributed.get_worker().plugins[name]
    return plugin.unpacked()


def _run_on_worker(job: bytes) -> bytes:
    worker = distributed.get_worker()
    with _one_job:
        return run_sent(job, Path(worker.local_directory, "xp-cache"), worker.state.nthreads)
