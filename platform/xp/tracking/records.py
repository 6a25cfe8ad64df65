"""What xp reads from a store, and how MLflow's client reads it from any store."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from xp.tracking.stored_run import StoredRun

_PAGE = 1000


@dataclass(frozen=True)
class StoredExperiment:
    id: str
    name: str
    is_active: bool
    created: int | None
    updated: int | None
    tags: dict[str, str]


@dataclass(frozen=True)
class Version:
    model: str
    version: int
    run_id: str
    aliases: list[str] = field(compare=False)
    tags: dict[str, str] = field(compare=False)

    def __str__(self) -> str:
        return f"{self.model}/{self.version}"


class Records(Protocol):
    def experiment(self, name: str) -> StoredExperiment | None: ...

    def experiments(self) -> list[StoredExperiment]:
        """Deleted ones too."""

    def run(self, run_id: str) -> StoredRun | None:
        """Deleted or not."""

    def runs(
        self,
        experiment: str,
        conditions: Sequence[str],
        order: str,
        limit: int | None,
        deleted: bool,
    ) -> list[StoredRun]:
        """Conditions and order are in MLflow's search syntax."""

    def models(self) -> list[str]: ...

    def versions(self, model: str | None) -> list[Version]:
        """Of one model, or of all."""

    def location(self, version: Version) -> str:
        """Of its files. xp 0.1.0 left those among the artifacts of the run."""


@dataclass(frozen=True)
class ClientRecords:
    client: Any

    def experiment(self, name: str) -> StoredExperiment | None:
        found = self.client.get_experiment_by_name(name)
        return _experiment(found) if found else None

    def experiments(self) -> list[StoredExperiment]:
        from mlflow.entities import ViewType

        search = self.client.search_experiments
        return list(map(_experiment, every_page(lambda at: search(ViewType.ALL, page_token=at))))

    def run(self, run_id: str) -> StoredRun | None:
        from mlflow.exceptions import MlflowException

        try:
            return _run(self.client.get_run(run_id))
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
        return None

    def runs(
        self,
        experiment: str,
        conditions: Sequence[str],
        order: str,
        limit: int | None,
        deleted: bool,
    ) -> list[StoredRun]:
        from mlflow.entities import ViewType

        found: list[StoredRun] = []
        query, token = " and ".join(conditions), None
        view = ViewType.DELETED_ONLY if deleted else ViewType.ACTIVE_ONLY
        while True:
            size = _PAGE if limit is None else min(_PAGE, limit - len(found))
            page = self.client.search_runs([experiment], query, view, size, [order], token)
            found += map(_run, page)
            if not (token := page.token) or len(found) == limit:
                return found

    def models(self) -> list[str]:
        return list(self._aliases())

    def versions(self, model: str | None) -> list[Version]:
        query, found = None if model is None else like("name", model), []
        aliases = self._aliases()  # searched versions come without theirs
        for each in every_page(lambda at: self.client.search_model_versions(query, page_token=at)):
            if each.name in aliases and model in (None, each.name):
                number = int(each.version)
                held = sorted(name for name, to in aliases[each.name].items() if int(to) == number)
                found.append(Version(each.name, number, each.run_id or "", held, each.tags))
        return found

    def location(self, version: Version) -> str:
        return str(self.client.get_model_version_download_uri(version.model, str(version.version)))

    def _aliases(self) -> dict[str, dict[str, Any]]:
        found = every_page(lambda token: self.client.search_registered_models(page_token=token))
        return {model.name: model.aliases for model in found}


def every_page(search: Callable[[str | None], Any]) -> list[Any]:
    found = list(page := search(None))
    while page.token:
        found += (page := search(page.token))
    return found


def like(field: str, text: str) -> str:
    """A filter that user text cannot break. It may match more, so check what it finds."""
    return f"{field} LIKE '{re.sub(r'[^A-Za-z0-9 .-]', '_', text)}'"


def _experiment(found: Any) -> StoredExperiment:
    about = str(found.experiment_id), found.name, found.lifecycle_stage == "active"
    return StoredExperiment(*about, found.creation_time, found.last_update_time, found.tags)


def _run(run: Any) -> StoredRun:
    info, data = run.info, run.data
    about = info.run_id, info.run_name, info.status, info.start_time / 1000
    is_deleted = info.lifecycle_stage != "active"
    return StoredRun(*about, data.params, data.metrics, data.tags, info.artifact_uri, is_deleted)
