"""Where fold jobs run: in this process, or in local ones."""

import os
import pickle
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, as_completed
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from xp.caching import entries
from xp.caching.cache import Cache, Step
from xp.core import XpError, passwords, progress, using
from xp.usercode import portable

T = TypeVar("T")


class WorkersLost(XpError):
    """The machinery failed rather than the job, which is worth running again."""

    def __str__(self) -> str:
        return f"{self.args[0]} Finished work is kept: run the same command to go on."


class Job(Protocol):
    """What the workers need of the runner's fold job."""

    @property
    def title(self) -> str: ...
    @property
    def model(self) -> Any: ...
    @property
    def parts(self) -> list[Any]: ...
    def run(self, cache: Cache) -> Step[Any]: ...
    def for_rank(self, rank: int) -> Self: ...


class Workers:
    """Runs each job here, on all the threads."""

    count = 1  # how many jobs can run at once
    shares_memory = False  # its processes see all that this one holds, and write to its cache

    @property
    def trials_at_once(self) -> int:
        """Trials that run side by side finish in any order, so only where that was asked for."""
        return 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def share(self, key: str, value: T) -> Callable[[], T]:
        """A function that gives `value` wherever a job runs, and is itself cheap to send."""
        return lambda: value

    def processes_for(self, model: Any) -> int:
        """How many processes train one copy of the model together."""
        return 1

    def run(self, jobs: Sequence[Job], cache: Cache) -> Iterator[Step[Any]]:
        """The finished jobs, in any order."""
        for job in jobs:
            with progress.bar(job.title):
                step = job.run(cache)
            yield step


class RemoteWorkers(Workers):
    """Sends jobs, with the user's code inside them, to other processes."""

    @property
    def trials_at_once(self) -> int:
        return self.count

    def submit(self, job: bytes, cache: Cache) -> "Future[bytes]":
        raise NotImplementedError

    def run(self, jobs: Sequence[Job], cache: Cache) -> Iterator[Step[Any]]:
        sent = (portable.dumps((job, passwords.known)) for job in jobs)
        with self.watched():
            for future in as_completed([self.submit(job, cache) for job in sent]):
                yield portable.loads(future.result())

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Raise `WorkersLost` for an error in the block that is not the job's own."""
        try:
            yield
        except BrokenExecutor as error:
            raise WorkersLost(f"A worker died: {error}") from error


def run_sent(job: bytes, cache_folder: Path, threads: int) -> bytes:
    """What a worker does with a job."""
    unpacked, known = pickle.loads(job)
    passwords.known.update(known)
    with using(threads=threads), threadpool_limits(threads):
        return portable.dumps(unpacked.run(Cache(cache_folder)))


class Processes(RemoteWorkers):
    """Local processes that divide the threads between them and map shared data from disk."""

    def __init__(self, count: int) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        self.count, self.threads = count, max(1, cpu_count() // count)
        self.folder = tempfile.TemporaryDirectory(prefix="xp-")
        limits = {"OMP_NUM_THREADS": str(self.threads), "NUMBA_NUM_THREADS": str(self.threads)}
        self.pool = ProcessPoolExecutor(
            count, initializer=follow, initargs=(os.getpid(),), env=limits
        )

    def __exit__(self, *_: object) -> None:
        self.pool.shutdown(kill_workers=True)
        self.folder.cleanup()

    def share(self, key: str, value: T) -> Callable[[], T]:
        path = Path(self.folder.name, f"{key}.step")
        if not path.exists():
            with portable.user_code_by_value():
                entries.write(path, value)
        return partial(_mapped, path)

    def submit(self, job: bytes, cache: Cache) -> "Future[bytes]":
        future: Future[bytes] = self.pool.submit(run_sent, job, cache.folder, self.threads)
        return future


@lru_cache(maxsize=32)
def _mapped(path: Path) -> Any:
    return entries.read(path)


def follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
