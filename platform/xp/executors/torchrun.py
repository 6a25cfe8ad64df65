"""Under torchrun, the first process runs the command and the others only help it to train."""

import os
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

from joblib import cpu_count
from torch import distributed

from xp.caching.cache import Cache, Step
from xp.core import using
from xp.core.devices import broadcast
from xp.executors.workers import Job, Workers, WorkersLost
from xp.usercode import portable

# Helpers wait while the first process reads, scores or fits a model that is not distributed.
_LONGEST_WAIT = timedelta(days=7)


class Torchrun(Workers):
    """Sends each job of a `distributed` model, with its data, to every process.

    Only the first returns from `with`. The others need no data folder, and neither log nor write.
    """

    def __enter__(self) -> Self:
        distributed.init_process_group("gloo", timeout=_LONGEST_WAIT)
        self.threads = max(1, cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
        self.is_mid_job = False
        if distributed.get_rank():
            self._help()
            distributed.destroy_process_group()
            raise SystemExit(0)
        return self

    def __exit__(self, *_: object) -> None:
        if not self.is_mid_job:  # otherwise the closed connection ends the others
            broadcast(None)
        distributed.destroy_process_group()

    def processes_for(self, model: Any) -> int:
        return distributed.get_world_size() if getattr(model, "distributed", False) else 1

    def run(self, jobs: Sequence[Job], cache: Cache) -> Iterator[Step[Any]]:
        for job in jobs:
            if self.processes_for(job.model) == 1:
                yield from super().run([job], cache)
                continue
            if self.is_mid_job:  # the others may still wait for a step of it
                raise WorkersLost("A job under torchrun failed.")
            self.is_mid_job = True
            broadcast(portable.dumps(job.for_rank(1)))
            with using(threads=self.threads):
                (step,) = super().run([job.for_rank(0)], cache)
            self.is_mid_job = False
            yield step

    def _help(self) -> None:
        while job := broadcast(None):
            with tempfile.TemporaryDirectory(prefix="xp-") as folder, using(threads=self.threads):
                pickle.loads(job).run(Cache(Path(folder)))
