"""The MLflow store of a command: `mlflow.db` here, or whatever MLFLOW_TRACKING_URI names."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xp.artifacts.folders import KEPT_FILES, KEPT_MODEL, KEPT_RECORD, MODEL
from xp.core import InputError, XpError, listed, unknown, without_passwords
from xp.tracking import embedded, experiments, liveness
from xp.tracking.locations import Artifacts, location_of
from xp.tracking.locks import TagLock
from xp.tracking.records import ClientRecords, Records, StoredExperiment, like
from xp.tracking.runs import ActiveRun, ClosedRun
from xp.tracking.sqlite_records import SqliteRecords
from xp.tracking.stored_run import StoredRun as StoredRun
from xp.tracking.tags import Tag

if TYPE_CHECKING:
    from mlflow import MlflowClient

FINISHED = "attributes.status = 'FINISHED'"  # a condition for `search`

_MOST_DELETED = 1000  # runs among which an unknown name is sought
_LIBRARIES = {"mlflow", "sqlalchemy", "requests", "sqlite3"}  # whose errors are the store's


@contextmanager
def open_store() -> Iterator[Store]:
    """Within the block, a failure of the store becomes a message without its password."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or None
    try:
        with tempfile.TemporaryDirectory(prefix="xp-") as downloads:
            yield Store(uri, Path(downloads))
    except Exception as error:
        if not _LIBRARIES & {kind.__module__.partition(".")[0] for kind in type(error).__mro__}:
            raise
        advice = "Finished folds are kept: run the same command again once it works."
        cause, name = str(error).splitlines()[0][:400], uri or embedded.USUAL_FILE
        message = f"The MLflow store {name} failed: {cause}\n{advice}"
        raise XpError(without_passwords(message)) from None


class Store:
    """A command that only reads an SQLite store never imports MLflow."""

    def __init__(self, uri: str | None, downloads: Path) -> None:
        self.database = embedded.database_of(uri)
        self.is_writable = self.database is None or embedded.is_writable(self.database)
        self._given_uri, self._file = uri, self.database and embedded.prepare(self.database)
        self._registry_uri, self.downloads = os.environ.get("MLFLOW_REGISTRY_URI"), downloads
        file = None if self._registry_uri else self._file
        self.records: Records = SqliteRecords(file) if file else ClientRecords(self.client)
        self._experiment = self._open(os.getenv("MLFLOW_EXPERIMENT_NAME") or experiments.USUAL_NAME)
        if self.has_experiment and self.is_writable:
            here = Tag.MACHINE.equals(liveness.machine())
            for run in self.search("attributes.status = 'RUNNING'", here):
                self.settled(run)

    @cached_property
    def uri(self) -> str:
        return embedded.uri_of(self._file) if self._file else str(self._given_uri)

    @cached_property
    def client(self) -> MlflowClient:
        from mlflow import MlflowClient

        return MlflowClient(self.uri, self._registry_uri or self.uri)

    @property
    def has_experiment(self) -> bool:
        """Registered models work without one."""
        return self._experiment is not None and self._experiment.is_active

    @property
    def experiment_id(self) -> str:
        if (found := self._experiment) is None:
            raise XpError(f"The store {self.database} is read-only, and holds no runs of xp.")
        if not self.has_experiment:
            raise XpError(
                f"The MLflow experiment {found.name!r}, which holds the runs, was deleted. Restore "
                f"it with `mlflow experiments restore --experiment-id {found.id}`, or "
                "set MLFLOW_EXPERIMENT_NAME to start another. Registered models still work."
            )
        return found.id

    def check_writable(self) -> None:
        if not self.is_writable:
            advice = "Work in a copy of the project, or set MLFLOW_TRACKING_URI to another store."
            raise XpError(f"The store {self.database} is read-only. {advice}")

    def exclusive(self, lock: TagLock | None = None) -> AbstractContextManager[Any]:
        """One command at a time is in the block. A server's lock is by default the experiment's."""
        self.check_writable()
        if self.database:
            return embedded.lock(self.database)
        lock = lock or TagLock(
            lambda: self.client.get_experiment(self.experiment_id).tags,
            partial(self.client.set_experiment_tag, self.experiment_id),
            partial(self.client.delete_experiment_tag, self.experiment_id),
        )
        return lock.held()

    def start_run(self, experiment: str, kind: str, name: str | None = None) -> ActiveRun:
        self.check_writable()
        earlier = [run.id for run in self.named(name) if run.status == "FINISHED"] if name else []
        tags = {Tag.EXPERIMENT: experiment, Tag.KIND: kind}
        run = ActiveRun.create(self.client, self.experiment_id, name or experiment, tags)
        stem = f"{experiment}-study" if kind == "study" else experiment
        run = replace(run, name=name or f"{stem}-{run.id[:6]}", replaces=next(iter(earlier), None))
        # MLflow cannot search ids by prefix, but it can search tags.
        run.log(tags={Tag.ID: run.id, "mlflow.runName": run.name})
        return run

    def resume(self, run: StoredRun) -> ActiveRun:
        """Take over a run, as this process's own."""
        active = self.reopen(run)
        active.log(tags=liveness.owner_tags())
        self.client.update_run(run.id, status="RUNNING")
        return active

    def reopen(self, run: StoredRun) -> ActiveRun:
        kind = ActiveRun if self.is_writable and not run.is_deleted else ClosedRun
        experiment_id = self._experiment.id if self._experiment else ""
        files = self.artifacts(run.location or str(self.downloads))
        return kind(self.client, experiment_id, run.id, run.name, files)

    def describe(self, run_id: str, paragraph: str) -> None:
        """Add to a run's description, below its first paragraph."""
        run = self.get(run_id)
        first, _, rest = run.tags.get(Tag.DESCRIPTION, "").partition("\n\n")
        self.reopen(run).describe(first, paragraph, rest)

    def settled(self, run: StoredRun) -> StoredRun:
        """The run, marked KILLED if its process has died."""
        if run.status != "RUNNING" or not liveness.has_died(run.tags):
            return run
        # Read again: it may have finished, or been taken over, since it was read.
        if (run := self.get(run.id)).status == "RUNNING" and liveness.has_died(run.tags):
            self.client.set_terminated(run.id, "KILLED")
            return replace(run, status="KILLED")
        return run

    def search(
        self,
        *conditions: str,
        order: str = "attributes.start_time DESC",
        limit: int | None = None,
        deleted: bool = False,
    ) -> list[StoredRun]:
        return self.records.runs(self.experiment_id, conditions, order, limit, deleted)

    def lookup(self, run_id: str) -> StoredRun | None:
        """A run that MLflow still holds, deleted or not."""
        return self.records.run(run_id)

    def get(self, run_id: str) -> StoredRun:
        """A run, or what a registered version keeps of it."""
        if run := self.lookup(run_id):
            return run
        if record := self._kept(run_id, KEPT_RECORD):
            return StoredRun.from_json(record.read_bytes())
        raise InputError(f"The run {run_id} was deleted for good.")

    def named(self, name: str) -> list[StoredRun]:
        """The runs of this name, starting with the one that it means: the latest that finished."""
        alike = self.search(like("attributes.run_name", name))
        found = [run for run in alike if run.name == name and Tag.PARENT not in run.tags]
        return sorted(found, key=lambda run: (run.status != "FINISHED", Tag.KIND not in run.tags))

    def find(self, reference: str) -> StoredRun:
        """A run by its name, its id or the start of its id."""
        found = self.named(reference)[:1]
        if not found and re.fullmatch(r"[0-9a-f]+", reference):
            by_tag = f"{Tag.ID.field} LIKE '{reference}%'"
            found = self.search(by_tag, limit=6) or self.search(
                f"attributes.run_id = '{reference}'"
            )
        if len(found) > 1:
            raise InputError(f"{reference!r} fits several runs: {listed(run.id for run in found)}.")
        if found:
            return found[0]
        for run in self.search(Tag.ID.is_set, deleted=True, limit=_MOST_DELETED):
            if reference in (run.name, run.id):
                restore = f"`mlflow runs restore --run-id {run.id}`"
                raise InputError(f"The run {run.name} was deleted. Restore it with {restore}.")
        raise unknown("run", reference, {run.name for run in self.search(Tag.ID.is_set, limit=50)})

    def artifacts(self, location: str) -> Artifacts:
        return Artifacts(location, self._given_uri)

    def download(self, run_id: str, path: str) -> Path:
        """A run's artifact or a registered version's copy of it, valid while the store is open."""
        if found := self.download_if_any(run_id, path):
            return found
        run = self.lookup(run_id)
        raise InputError(f"The files of the run {run.name if run else run_id} lack {path!r}.")

    def download_if_any(self, run_id: str, path: str) -> Path | None:
        run, found = self.lookup(run_id), None
        if run is None or run.is_deleted:
            is_model = path.partition("/")[0] == MODEL
            kept = KEPT_MODEL + path.removeprefix(MODEL)
            found = self._kept(run_id, kept if is_model else f"{KEPT_FILES}/{path}".rstrip("/"))
        if run and found is None:
            found = self.artifacts(run.location).download(path, self.downloads)
        return found

    def _kept(self, run_id: str, path: str) -> Path | None:
        for version in self.records.versions(None):
            if version.run_id == run_id and Tag.RUN in version.tags:
                return self.artifacts(self.records.location(version)).download(path, self.downloads)
        return None

    def _open(self, name: str) -> StoredExperiment | None:
        found = experiments.find(self.records, name)
        if not self.is_writable:
            return found
        if found is None:
            root = self.database and self.database.parent / embedded.ARTIFACTS / "xp"
            experiments.create(self.client, name, location_of(root) if root else None)
            return self.records.experiment(name)
        if found.is_active and Tag.HOME not in found.tags:
            self.client.set_experiment_tag(found.id, Tag.HOME, name)
        return found
