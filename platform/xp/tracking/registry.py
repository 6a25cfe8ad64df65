"""MLflow's model registry: versions, aliases and the record of who moved them."""

import json
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from xp.core import InputError, unknown
from xp.tracking import runs
from xp.tracking.store import Store, StoredRun
from xp.tracking.tags import Tag

ARTIFACT, MODEL_DATA = "pyfunc", "data/model"

_MODEL_NAME = re.compile(r"\w[\w.-]*")
_ALIAS = re.compile(r"(?!latest$|v\d+$)[\w-]+", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class Version:
    model: str
    version: int
    run_id: str
    aliases: list[str]

    def __str__(self) -> str:
        return f"{self.model}/{self.version}"


def check_model_name(name: str) -> None:
    if not _MODEL_NAME.fullmatch(name):
        raise InputError(f"A model's name has only letters, digits, _, . and -, unlike {name!r}.")


def check_alias(alias: str) -> None:
    if not _ALIAS.fullmatch(alias):
        rule = "letters, digits, _ and -, and MLflow reserves latest, v1, v2 and so on"
        raise InputError(f"{alias!r} cannot be an alias: one has {rule}.")


class Registry:
    def __init__(self, store: Store) -> None:
        self.store, self.client = store, store.client

    def add(self, name: str, run: StoredRun, tags: dict[str, str]) -> Version:
        """A new version, from the pyfunc model among a run's artifacts."""
        try:
            self.client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        source = f"{self.client.get_run(run.id).info.artifact_uri}/{ARTIFACT}"
        created = self.client.create_model_version(name, source, run.id, tags)
        return Version(name, int(created.version), run.id, [])

    def find(self, reference: str) -> Version:
        name, mark, label = re.split(r"([/@])", reference.removeprefix("models:/"), maxsplit=1)
        versions = self.versions(name)
        labels = {f"/{each.version}": each for each in versions}
        labels |= {f"@{alias}": each for each in versions for alias in each.aliases}
        if mark + label not in labels:
            raise unknown("version", reference, (name + each for each in labels))
        return labels[mark + label]

    def versions(self, name: str | None = None) -> list[Version]:
        found = []
        for model in [self._model(name)] if name else self._models():
            # Searched versions come without their aliases, which only the model has.
            aliases = {alias: int(number) for alias, number in model.aliases.items()}
            for each in self._versions_of(model.name):
                number = int(each.version)
                held = sorted(alias for alias in aliases if aliases[alias] == number)
                found.append(Version(model.name, number, each.run_id or "", held))
        return sorted(found, key=lambda each: (each.model, each.version))

    def holder(self, name: str, alias: str) -> Version | None:
        return next((each for each in self.versions(name) if alias in each.aliases), None)

    def model_folder(self, version: Version) -> Path:
        return self.store.download(version.run_id, f"{ARTIFACT}/{MODEL_DATA}")

    def move(self, name: str, alias: str, to: int | None, **record: Any) -> None:
        """Point an alias at a version, or remove it, and record who did so and why."""
        holder, when = self.holder(name, alias), datetime.now(UTC).isoformat(timespec="seconds")
        record |= {"alias": alias, "from": holder and holder.version, "to": to}
        text = json.dumps(record | {"by": runs.user(), "at": when})
        self.client.set_registered_model_tag(name, f"{Tag.MOVE}.{time.time_ns()}", text)
        if to is None:
            self.client.delete_registered_model_alias(name, alias)
        else:
            self.client.set_model_version_tag(name, str(to), f"xp.{alias}", text)
            self.client.set_registered_model_alias(name, alias, str(to))

    def moves(self, name: str) -> list[dict[str, Any]]:
        tags = self._model(name).tags
        return [json.loads(tags[key]) for key in sorted(tags) if key.startswith(f"{Tag.MOVE}.")]

    def _model(self, name: str) -> RegisteredModel:
        models = {model.name: model for model in self._models()}
        if name not in models:
            raise unknown("model", name, models)
        return models[name]

    def _models(self) -> list[RegisteredModel]:
        found = every_page(lambda token: self.client.search_registered_models(page_token=token))
        return [model for model in found if _MODEL_NAME.fullmatch(model.name)]

    def _versions_of(self, name: str) -> list[ModelVersion]:
        query = f"name = '{name}'"
        return every_page(lambda token: self.client.search_model_versions(query, page_token=token))


def every_page(search: Any) -> list[Any]:
    found = list(page := search(None))
    while page.token:
        found += (page := search(page.token))
    return found
