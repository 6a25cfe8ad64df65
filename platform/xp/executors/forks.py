"""The default: fold jobs side by side, in copies of this process that import nothing again."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from multiprocessing import connection, get_context
from typing import Any

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from xp.caching.cache import Cache, Step
from xp.core import XpError, memory, progress, using
from xp.executors.workers import Job, Workers, follow
from xp.usercode import portable, sources

# Other code may hold threads or devices that a copy of the process would wait on for ever.
_SAFE_TO_COPY = (*sources.BUILT_IN, "sklearn", "lightgbm")


class Forks(Workers):
    """Each job gets one thread, so that its rounding does not depend on the number of cores.

    Only a model that gives the same on any number gets the cores that are left over. Jobs with
    other code than xp's and scikit-learn's, and those on a GPU, run here in turn on all threads.
    """

    shares_memory = True

    def __init__(self) -> None:
        self.cores = cpu_count()
        self.count = self.cores if sys.platform == "linux" else 1

    def run(self, jobs: Sequence[Job], cache: Cache) -> Iterator[Step[Any]]:
        if not all(map(_can_be_copied, jobs)):
            yield from super().run(jobs, cache)
            return
        left = dict(enumerate(jobs))
        if (count := self._processes_for(len(jobs))) > 1:
            yield from _side_by_side(left, cache, count, max(1, self.cores // count))
        for job in left.values():  # also those of a copy that was killed, as for want of memory
            with progress.bar(job.title):
                step = _run_on(self.cores, job, cache)
            yield step

    def _processes_for(self, jobs: int) -> int:
        """Five jobs on two cores take three processes, or a core would idle through the last."""
        if min(jobs, self.count) < 2:
            return 1
        return min(-(-jobs // max(1, jobs // self.count)), memory.copies_that_fit())


def _can_be_copied(job: Job) -> bool:
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_available():
        return False
    return all(type(part).__module__.partition(".")[0] in _SAFE_TO_COPY for part in job.parts)


def _run_on(threads: int, job: Job, cache: Cache) -> Step[Any]:
    threads = threads if getattr(job.model, "is_same_on_any_threads", False) else 1
    with using(threads=threads), threadpool_limits({"blas": 1, "openmp": threads}):
        return job.run(cache)


@dataclass
class _Copy:
    pipe: Any
    number: int | None = None  # of the job that it runs
    bar: ExitStack = field(default_factory=ExitStack)
    task: Any = None


def _side_by_side(
    left: dict[int, Job], cache: Cache, count: int, threads: int
) -> Iterator[Step[Any]]:
    """Each job is taken out of `left` as it finishes."""
    waiting = iter(list(left))

    def hand_on(copy: _Copy) -> None:
        copy.bar.close()
        if (number := next(waiting, None)) is not None:
            copy.task = copy.bar.enter_context(progress.task(left[number].title))
            copy.pipe.send(number)
        copy.number = number

    with _copies(count, dict(left), cache, threads) as copies:
        for copy in copies:
            hand_on(copy)
        while busy := {each.pipe: each for each in copies if each.number is not None}:
            copy = busy[connection.wait(list(busy))[0]]
            try:
                kind, *content = copy.pipe.recv()
            except (EOFError, OSError):
                progress.say("A process was killed, perhaps for memory. The rest runs in turn.")
                return
            if kind == "progress":
                progress.move(copy.task, *content)
                continue
            result = portable.loads(content[0])
            if kind == "error":
                raise result from XpError(content[1])
            del left[copy.number or 0]
            hand_on(copy)
            yield result


@contextmanager
def _copies(count: int, jobs: dict[int, Job], cache: Cache, threads: int) -> Iterator[list[_Copy]]:
    context, copies = get_context("fork"), []
    with ExitStack() as started:
        for _ in range(count):
            ours, theirs = context.Pipe()
            arguments = theirs, os.getpid(), jobs, cache, threads
            (process := context.Process(target=_serve, args=arguments)).start()
            theirs.close()
            copies.append(copy := _Copy(ours))
            for end in (process.join, process.kill, ours.close, copy.bar.close):
                started.callback(end)
        yield copies


def _serve(pipe: Any, parent: int, jobs: dict[int, Job], cache: Cache, threads: int) -> None:
    def work() -> None:
        with suppress(EOFError, OSError):
            while True:
                job = jobs[pipe.recv()]
                try:
                    pipe.send(("done", portable.dumps(_run_on(threads, job, cache))))
                except Exception as error:
                    pipe.send(("error", portable.dumps(error), traceback.format_exc()))

    follow(parent)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    progress.relay_to(lambda done, total: pipe.send(("progress", done, total)))
    # OpenMP keeps a pool for each thread, and this thread's was left behind in the parent.
    (worker := threading.Thread(target=copy_context().run, args=(work,))).start()
    worker.join()
