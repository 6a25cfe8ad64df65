"""Chooses where a command's fold jobs run."""

import os

from joblib import cpu_count

from xp.core import InputError
from xp.executors.forks import Forks
from xp.executors.workers import Processes, Workers


def open_workers(jobs: int | None, cluster: str | None, modules: frozenset[str]) -> Workers:
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError(f"--jobs is a number of processes, or -1 for every core, not {jobs}.")
    if "TORCHELASTIC_RUN_ID" in os.environ and os.environ["WORLD_SIZE"] != "1":
        from xp.executors.torchrun import Torchrun

        return Torchrun()
    if cluster:
        from xp.executors.cluster import Cluster

        return Cluster(cluster, modules)
    if jobs is None:
        return Forks()
    count = cpu_count() if jobs == -1 else jobs
    return Processes(count) if count > 1 else Workers()
