"""`xp rm`, `xp rename` and `xp gc`."""

from dataclasses import dataclass

from xp.api.references import find_version
from xp.core import InputError, XpError, listed
from xp.tracking.cleanup import Cleanup, Collected as Collected
from xp.tracking.store import Store, StoredRun, open_store

_LONGEST_NAME = 250


@dataclass(frozen=True)
class Removed:
    runs: list[str]
    run_ids: list[str]
    children: int  # their folds and trials


@dataclass(frozen=True)
class Renamed:
    run_id: str
    name: str
    previous: str


def remove(*references: str) -> Removed:
    """Remove runs or studies, with their folds and trials. MLflow can restore them until `gc`.

    If one is still running, or is needed by a blend or a registered version, none is removed.

    Parameters
    ----------
    *references : str
        Names or ids of runs.

    Examples
    --------
    >>> result = xp.run("tabular-linear", folds=2)
    >>> xp.remove(result.name).children
    2
    >>> xp.gc().runs
    3
    """
    if not references:
        raise InputError("Name at least one run to remove.")
    with open_store() as store:
        runs = {run.id: run for run in (_find_own(store, each) for each in references)}
        cleanup = Cleanup(store)
        for run in runs.values():
            if run.status == "RUNNING":
                advice = "Stop it first. If it died on another machine, delete it in MLflow."
                raise XpError(f"Nothing was removed: {run.name} is still running. {advice}")
            if users := cleanup.users_of(run, leaving=set(runs)):
                raise XpError(f"Nothing was removed: {run.name} is needed by {listed(users)}.")
        children = sum(map(cleanup.remove, runs.values()))
    return Removed([run.name for run in runs.values()], list(runs), children)


def rename(reference: str, name: str) -> Renamed:
    """Give a run or a study another name.

    Parameters
    ----------
    reference : str
        Its name or id.
    name : str
        The new name, which no other run has.
    """
    if not name.strip() or len(name) > _LONGEST_NAME:
        raise InputError(f"A run's name has 1 to {_LONGEST_NAME} characters, and not only spaces.")
    with open_store() as store:
        store.check_writable()
        run = _find_own(store, reference)
        if others := [each.id for each in store.named(name) if each.id != run.id]:
            raise InputError(f"The name {name!r} is taken by {listed(others)}.")
        store.client.update_run(run.id, name=name)
    return Renamed(run.id, name, run.name)


def gc() -> Collected:
    """Delete for good the runs that were removed, here or in MLflow, and the files of versions
    that were deleted. What a blend or a registered version needs is kept.
    """
    with open_store() as store:
        return Cleanup(store).collect()


def _find_own(store: Store, reference: str) -> StoredRun:
    """A study is itself here, rather than its winner."""
    if version := find_version(store, reference):
        raise InputError(f"{version} is a registered version, not a run. Its run: {version.run_id}")
    return store.find(reference)
