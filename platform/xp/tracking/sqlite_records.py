"""Reads an SQLite store from its tables, since importing MLflow is most of a short command's time.

Every write goes through MLflow. A test holds these answers equal to those of its client.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xp.tracking import embedded
from xp.tracking.records import StoredExperiment, Version
from xp.tracking.stored_run import StoredRun

Rows = Callable[..., list[Any]]

_CONDITION = re.compile(r"^(\w+)\.`?([^`]+?)`? (=|!=|>=|LIKE) (?:'([^']*)'|(\d+))$")
_TABLES = {"tags": "tags", "metrics": "latest_metrics"}
_COLUMNS = {"status": "status", "run_name": "name", "run_id": "run_uuid"}
_SCORE = "FROM latest_metrics m WHERE m.run_uuid = runs.run_uuid AND key = 'score'"
_BY_SCORE = f"coalesce((SELECT is_nan {_SCORE}), 2), (SELECT value {_SCORE})"
_ORDERS = {
    "attributes.start_time DESC": "start_time DESC",
    "attributes.start_time ASC": "start_time ASC",
    "metrics.score DESC": f"{_BY_SCORE} DESC, start_time DESC",
    "metrics.score ASC": f"{_BY_SCORE} ASC, start_time DESC",
}
_OURS = "workspace = 'default'"
_PROMPTS = "SELECT name FROM registered_model_tags WHERE key = 'mlflow.prompt.is_prompt'"
_IS_MODEL = f"{_OURS} AND name NOT IN ({_PROMPTS} AND value = 'true')"
_OF_VERSION = f"WHERE {_OURS} AND name = ? AND version = ?"


@dataclass(frozen=True)
class SqliteRecords:
    database: Path

    def experiment(self, name: str) -> StoredExperiment | None:
        return next((each for each in self.experiments() if each.name == name), None)

    def experiments(self) -> list[StoredExperiment]:
        columns = "experiment_id, name, lifecycle_stage = 'active', creation_time, last_update_time"
        tags = "SELECT key, value FROM experiment_tags WHERE experiment_id = ?"
        with self._reading() as rows:
            found = rows(f"SELECT {columns} FROM experiments WHERE {_OURS}")
            return [
                StoredExperiment(
                    str(id), name, bool(active), created, updated, dict(rows(tags, id))
                )
                for id, name, active, created, updated in found
            ]

    def run(self, run_id: str) -> StoredRun | None:
        return next(iter(self._runs("run_uuid = ?", run_id)), None)

    def runs(
        self,
        experiment: str,
        conditions: Sequence[str],
        order: str,
        limit: int | None,
        deleted: bool,
    ) -> list[StoredRun]:
        tests = ["experiment_id = ?", "lifecycle_stage = ?"]
        values: list[object] = [experiment, "deleted" if deleted else "active"]
        for condition in conditions:
            ((kind, key, comparison, text, number),) = _CONDITION.findall(condition)
            if kind == "attributes":
                tests.append(f"{_COLUMNS[key]} {comparison} ?")
            else:
                own = f"t.run_uuid = runs.run_uuid AND key = ? AND value {comparison} ?"
                tests.append(f"EXISTS (SELECT 1 FROM {_TABLES[kind]} t WHERE {own})")
                values.append(key)
            values.append(int(number) if number else text)
        clause = f"{' AND '.join(tests)} ORDER BY {_ORDERS[order]}, run_uuid LIMIT ?"
        return self._runs(clause, *values, -1 if limit is None else limit)

    def models(self) -> list[str]:
        with self._reading() as rows:
            found = rows(f"SELECT name FROM registered_models WHERE {_IS_MODEL} ORDER BY name")
        return [name for (name,) in found]

    def versions(self, model: str | None) -> list[Version]:
        wanted = f"{_IS_MODEL} AND current_stage != 'Deleted_Internal' AND name = coalesce(?, name)"
        aliases = f"SELECT alias FROM registered_model_aliases {_OF_VERSION} ORDER BY alias"
        tags = f"SELECT key, value FROM model_version_tags {_OF_VERSION}"
        with self._reading() as rows:
            found = rows(f"SELECT name, version, run_id FROM model_versions WHERE {wanted}", model)
            return [
                Version(
                    name,
                    number,
                    run_id or "",
                    [alias for (alias,) in rows(aliases, name, number)],
                    dict(rows(tags, name, number)),
                )
                for name, number, run_id in found
            ]

    def location(self, version: Version) -> str:
        query = f"SELECT storage_location, source FROM model_versions {_OF_VERSION}"
        with self._reading() as rows:
            ((stored, source),) = rows(query, version.model, version.version)
        return str(stored or source)

    def _runs(self, clause: str, *values: object) -> list[StoredRun]:
        columns = "run_uuid, name, status, start_time, artifact_uri, lifecycle_stage"
        found = []
        with self._reading() as rows:
            for id, name, status, started, location, stage in rows(
                f"SELECT {columns} FROM runs WHERE {clause}", *values
            ):
                parameters, tags = (
                    dict(rows(f"SELECT key, value FROM {table} WHERE run_uuid = ?", id))
                    for table in ("params", "tags")
                )
                latest = rows(
                    "SELECT key, value, is_nan FROM latest_metrics WHERE run_uuid = ?", id
                )
                numbers = {key: math.nan if is_nan else value for key, value, is_nan in latest}
                about = id, name or tags.get("mlflow.runName", ""), status, started / 1000
                found.append(
                    StoredRun(*about, parameters, numbers, tags, location, stage != "active")
                )
        return found

    @contextmanager
    def _reading(self) -> Iterator[Rows]:
        """In one transaction, so that a run is never seen half written."""
        with embedded.connect(self.database) as connection:
            connection.executescript("PRAGMA case_sensitive_like = true; BEGIN")
            yield lambda query, *values: connection.execute(query, values).fetchall()
