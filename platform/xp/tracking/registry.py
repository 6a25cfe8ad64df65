"""MLflow's model registry. A version is a logged model, which needs nothing of its run."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException

from xp.artifacts import storage
from xp.core import InputError, unknown
from xp.core.files import write_all
from xp.tracking import descriptions, liveness
from xp.tracking.experiments import every_page
from xp.tracking.store import KEPT_FILES, KEPT_MODEL, KEPT_RECORD, Store, StoredRun, like
from xp.tracking.tags import Tag

# What a version keeps of its run besides the model: enough to compare, blend and repeat it.
_KEPT = storage.PREDICTIONS, "source", "recipe", "config.yaml", "requirements.txt"
_MODEL_NAME = re.compile(r"\w[\w.-]*")
_ALIAS = re.compile(r"(?!latest$|v\d+$)[\w-]+", re.ASCII | re.IGNORECASE)
_REFERENCE = re.compile(r"(?:models:/)?(.*)([/@].*)", re.DOTALL)


@dataclass(frozen=True)
class Version:
    model: str
    version: int
    run_id: str
    aliases: list[str] = field(compare=False)
    tags: dict[str, str] = field(compare=False)

    def __str__(self) -> str:
        return f"{self.model}/{self.version}"


def check_alias(alias: str) -> None:
    if not _ALIAS.fullmatch(alias):
        rule = "letters, digits, _ and -, and MLflow reserves latest, v1, v2 and so on"
        raise InputError(f"{alias!r} cannot be an alias: one has {rule}.")


class Registry:
    def __init__(self, store: Store) -> None:
        self.store, self.client = store, store.client

    def check_name(self, name: str) -> None:
        """A model that was named in MLflow keeps its name, whatever that is."""
        if not _MODEL_NAME.fullmatch(name) and name not in self._models():
            rule = "only letters, digits, _, . and -"
            raise InputError(f"A new model's name has {rule}, unlike {name!r}.")

    def add(self, name: str, run: StoredRun) -> Version:
        """The version appears last, so a kill leaves only a logged model for `xp gc`."""
        from xp.tracking import pyfunc

        self.store.check_writable()
        experiment_id, score = self.store.experiment_id, run.numbers["score"]
        metric = run.tags[Tag.METRIC]
        tags: dict[str, str] = {Tag.RUN: run.name, Tag.METRIC: metric, Tag.SCORE: str(score)}
        with tempfile.TemporaryDirectory(prefix="xp-") as scratch:
            model, folder = self.store.download(run.id, storage.MODEL), Path(scratch, "model")
            pyfunc.save(model, folder)
            self._copy_run(run, folder)
            label, owner = re.sub(r"[^\w -]", "_", name), liveness.owner_tags()
            logged = self.client.create_logged_model(experiment_id, label, run.id, tags | owner)
            (files := self.store.artifacts(logged.artifact_location)).upload(folder)
            files.share(KEPT_MODEL, model)
        try:
            self.client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        link = descriptions.run_link(experiment_id, run.id, run.name)
        description = descriptions.joined(  # the table of versions shows its start as it is
            f"{score:.5g} {descriptions.text(metric)}, from the run {link}.",
            descriptions.bullets(run.tags.get(Tag.NOTES, "").splitlines()),
        )
        with self.store.exclusive(), _as_default_store(self.store.uri):
            created = self.client.create_model_version(
                name, logged.model_uri, run.id, tags, None, description, model_id=logged.model_id
            )
        self.client.finalize_logged_model(logged.model_id, "READY")
        version = Version(name, int(created.version), run.id, [], tags)
        link = descriptions.version_link(name, version.version)
        self.store.describe(run.id, f"Registered as {link}.")
        return version

    def find(self, reference: str) -> Version:
        """`MODEL/3` or `MODEL@alias`."""
        name, label = _REFERENCE.findall(reference)[0]
        versions = self.versions(name)
        labels = {f"/{each.version}": each for each in versions}
        labels |= {f"@{alias}": each for each in versions for alias in each.aliases}
        if label not in labels:
            raise unknown("version", reference, (name + each for each in labels))
        return labels[label]

    def versions(self, name: str | None = None) -> list[Version]:
        models = self._models()
        if name is not None and name not in models:
            raise unknown("model", name, models)
        query, found = None if name is None else like("name", name), []
        for each in every_page(lambda at: self.client.search_model_versions(query, page_token=at)):
            if each.name in models and name in (None, each.name):
                # Searched versions come without their aliases, which only the model has.
                number, aliases = int(each.version), models[each.name].aliases
                held = sorted(alias for alias in aliases if int(aliases[alias]) == number)
                found.append(Version(each.name, number, each.run_id or "", held, each.tags))
        return sorted(found, key=lambda each: (each.model, each.version))

    def holder(self, name: str, alias: str) -> Version | None:
        return next((each for each in self.versions(name) if alias in each.aliases), None)

    def location(self, version: Version) -> str:
        """Of its files. xp 0.1.0 left those among the artifacts of the run."""
        return str(self.client.get_model_version_download_uri(version.model, str(version.version)))

    def model_folder(self, version: Version) -> Path:
        files = self.store.artifacts(self.location(version))
        if folder := files.download(KEPT_MODEL, self.store.downloads):
            return folder
        causes = "It was not registered by xp, or its files were deleted."
        raise InputError(f"{version} holds no model of xp. {causes}")

    def _copy_run(self, run: StoredRun, folder: Path) -> None:
        write_all(folder, {KEPT_RECORD: run.to_json()})
        for name in _KEPT:
            with suppress(InputError):  # a blend of runs has no source or config
                found = self.store.download(run.id, name)
                copy = shutil.copytree if found.is_dir() else shutil.copyfile
                copy(found, folder / KEPT_FILES / name)

    def _models(self) -> dict[str, RegisteredModel]:
        found = every_page(lambda token: self.client.search_registered_models(page_token=token))
        return {model.name: model for model in found}


@contextmanager
def _as_default_store(uri: str) -> Iterator[None]:
    """MLflow's registry looks a logged model up in the default store, not in its client's."""
    before = os.environ.get(variable := "MLFLOW_TRACKING_URI")
    os.environ[variable] = uri
    try:
        yield
    finally:
        os.environ.pop(variable)
        os.environ.update({} if before is None else {variable: before})
