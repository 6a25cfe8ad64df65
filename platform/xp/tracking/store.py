"""The MLflow store of a command: `mlflow.db` here, or whatever MLFLOW_TRACKING_URI names."""

import json
import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from xp.core import InputError, XpError, listed, unknown, without_passwords
from xp.tracking import embedded, liveness
from xp.tracking.runs import ActiveRun
from xp.tracking.tags import Tag

_SQLITE = "sqlite:///"
_PAGE = 1000
VIEW = "xp"  # the UI's saved view that shows scores, which its default one does not
_COLUMNS = [Tag.METRIC.field, "metrics.`score`", "metrics.`standard_error`"]
_EXPERIMENT_TAGS = {
    "mlflow.experimentKind": "custom_model_development",  # rather than language models
    f"mlflow.sharedViewState.{VIEW}": json.dumps({"selectedColumns": _COLUMNS}),
}


@dataclass(frozen=True)
class StoredRun:
    id: str
    name: str
    status: str
    started: float
    parameters: dict[str, str]
    numbers: dict[str, float]
    tags: dict[str, str]

    @classmethod
    def of(cls, run: Run) -> "StoredRun":
        info, data = run.info, run.data
        started = info.start_time / 1000
        return cls(
            info.run_id, info.run_name, info.status, started, data.params, data.metrics, data.tags
        )


@contextmanager
def open_store() -> Iterator["Store"]:
    """Within the block, a failure of the store becomes a message without its password."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or embedded.uri_of(Path("mlflow.db"))
    try:
        with tempfile.TemporaryDirectory(prefix="xp-") as downloads:
            yield Store(uri, Path(downloads))
    except (MlflowException, SQLAlchemyError, RequestException, sqlite3.Error) as error:
        advice = "Finished folds are kept: run the same command again once it works."
        message = f"The MLflow store {uri} failed: {str(error).splitlines()[0][:400]}\n{advice}"
        raise XpError(without_passwords(message)) from None


class Store:
    def __init__(self, uri: str, downloads: Path) -> None:
        self.database = None
        if uri.startswith(_SQLITE):
            self.database = Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])).resolve()
            embedded.prepare(self.database)
            uri = embedded.uri_of(self.database)
        self.uri, self.downloads = uri, downloads
        self.client = MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)
        self.experiment_id = self._experiment(os.environ.get("MLFLOW_EXPERIMENT_NAME") or "xp")
        self._mark_dead_runs()

    def start_run(self, experiment: str, kind: str, name: str | None = None) -> ActiveRun:
        tags = {Tag.EXPERIMENT: experiment, Tag.KIND: kind}
        run = ActiveRun.create(self.client, self.experiment_id, name or experiment, tags)
        stem = f"{experiment}-study" if kind == "study" else experiment
        run = replace(run, name=name or f"{stem}-{run.id[:6]}")
        # MLflow cannot search ids by prefix, but it can search tags.
        run.log(tags={Tag.ID: run.id, "mlflow.runName": run.name})
        return run

    def resume(self, run: StoredRun) -> ActiveRun:
        """Take over a run that has ended, as this process's own."""
        active = self.reopen(run)
        active.log(tags=liveness.owner_tags())
        self.client.update_run(run.id, status="RUNNING")
        return active

    def reopen(self, run: StoredRun) -> ActiveRun:
        return ActiveRun(self.client, self.experiment_id, run.id, run.name)

    def search(
        self, *conditions: str, order: str = "attributes.start_time DESC", limit: int | None = None
    ) -> list[StoredRun]:
        found: list[StoredRun] = []
        query, token = " and ".join(conditions), None
        while True:
            size = _PAGE if limit is None else min(_PAGE, limit - len(found))
            page = self.client.search_runs(
                [self.experiment_id], query, max_results=size, order_by=[order], page_token=token
            )
            found += map(StoredRun.of, page)
            if not (token := page.token) or len(found) == limit:
                return found

    def get(self, run_id: str) -> StoredRun:
        return StoredRun.of(self.client.get_run(run_id))

    def named(self, name: str) -> list[StoredRun]:
        """The finished runs of this name, or else the others: a resumed run has a killed twin."""
        alike = self.search(like("attributes.run_name", name), Tag.ID.is_set)
        found = [run for run in alike if run.name == name]
        return [run for run in found if run.status == "FINISHED"] or found

    def find(self, reference: str) -> StoredRun:
        """A run by its name, its id or the start of its id."""
        found = self.named(reference)
        if not found and re.fullmatch(r"[0-9a-f]+", reference):
            found = self.search(f"{Tag.ID.field} LIKE '{reference}%'", limit=6)
        if len(found) > 1:
            raise InputError(f"{reference!r} fits several runs: {listed(run.id for run in found)}.")
        if not found:
            recent = self.search(Tag.ID.is_set, limit=50)
            raise unknown("run", reference, {run.name for run in recent})
        return found[0]

    def download(self, run_id: str, path: str) -> Path:
        """A run's artifact, valid while the store is open. Local ones are not copied."""
        if (
            self.database
            and (local := Path(self.client.get_run(run_id).info.artifact_uri, path)).exists()
        ):
            return local
        folder = tempfile.mkdtemp(dir=self.downloads)
        return Path(self.client.download_artifacts(run_id, path, folder))

    def _experiment(self, name: str) -> str:
        if (found := self.client.get_experiment_by_name(name)) is None:
            root = self.database.parent / embedded.ARTIFACTS if self.database else None
            beside = str(root / "xp") if root else None
            with suppress(MlflowException):  # another process may be quicker
                self.client.create_experiment(name, beside, _EXPERIMENT_TAGS)
            found = self.client.get_experiment_by_name(name)
        if found is None or found.lifecycle_stage != "active":
            raise XpError(f"The MLflow experiment {name!r} is deleted or cannot be created.")
        self.has_view = _EXPERIMENT_TAGS.keys() <= found.tags.keys()
        return str(found.experiment_id)

    def _mark_dead_runs(self) -> None:
        here = Tag.MACHINE.equals(liveness.machine())
        for run in self.search("attributes.status = 'RUNNING'", here):
            # Read again: it may have finished, and its process ended, since the search.
            if (
                not liveness.is_alive(run.tags[Tag.PROCESS])
                and self.get(run.id).status == "RUNNING"
            ):
                self.client.set_terminated(run.id, "KILLED")


def like(field: str, text: str) -> str:
    """A filter that user text cannot break. It may match more, so check what it finds."""
    return f"{field} LIKE '{re.sub(r'[^A-Za-z0-9 .-]', '_', text)}'"
