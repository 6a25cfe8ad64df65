"""MLflow's model registry. A version is a logged model, which needs nothing of its run."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from xp.artifacts.folders import KEPT_FILES, KEPT_MODEL, KEPT_RECORD, MODEL, PREDICTIONS
from xp.core import InputError, unknown
from xp.core.files import write_all
from xp.tracking import descriptions, liveness
from xp.tracking.records import Version as Version
from xp.tracking.store import Store, StoredRun
from xp.tracking.tags import Tag

# What a version keeps of its run besides the model: enough to compare, blend and repeat it.
_KEPT = PREDICTIONS, "source", "recipe", "config.yaml", "requirements.txt"
_MODEL_NAME = re.compile(r"\w[\w.-]*")
_ALIAS = re.compile(r"(?!latest$|v\d+$)[\w-]+", re.ASCII | re.IGNORECASE)
_REFERENCE = re.compile(r"(?:models:/)?(.*)([/@].*)", re.DOTALL)


def check_alias(alias: str) -> None:
    if not _ALIAS.fullmatch(alias):
        rule = "letters, digits, _ and -, and MLflow reserves latest, v1, v2 and so on"
        raise InputError(f"{alias!r} cannot be an alias: one has {rule}.")


class Registry:
    def __init__(self, store: Store) -> None:
        self.store, self.records = store, store.records

    def check_name(self, name: str) -> None:
        """A model that was named in MLflow keeps its name, whatever that is."""
        if not _MODEL_NAME.fullmatch(name) and name not in self.records.models():
            rule = "only letters, digits, _, . and -"
            raise InputError(f"A new model's name has {rule}, unlike {name!r}.")

    def add(self, name: str, run: StoredRun) -> Version:
        """The version appears last, so a kill leaves only a logged model for `xp gc`."""
        from mlflow.exceptions import MlflowException

        from xp.tracking import pyfunc

        self.store.check_writable()
        client = self.store.client
        experiment_id, score = self.store.experiment_id, run.numbers["score"]
        metric = run.tags[Tag.METRIC]
        tags: dict[str, str] = {Tag.RUN: run.name, Tag.METRIC: metric, Tag.SCORE: str(score)}
        with tempfile.TemporaryDirectory(prefix="xp-") as scratch:
            model, folder = self.store.download(run.id, MODEL), Path(scratch, "model")
            pyfunc.save(model, folder)
            self._copy_run(run, folder)
            label, owner = re.sub(r"[^\w -]", "_", name), liveness.owner_tags()
            logged = client.create_logged_model(experiment_id, label, run.id, tags | owner)
            (files := self.store.artifacts(logged.artifact_location)).upload(folder)
            files.share(KEPT_MODEL, model)
        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        link = descriptions.run_link(experiment_id, run.id, run.name)
        description = descriptions.joined(  # the table of versions shows its start as it is
            f"{score:.5g} {descriptions.text(metric)}, from the run {link}.",
            descriptions.bullets(run.notes),
        )
        with self.store.exclusive(), _as_default_store(self.store.uri):
            created = client.create_model_version(
                name, logged.model_uri, run.id, tags, None, description, model_id=logged.model_id
            )
        client.finalize_logged_model(logged.model_id, "READY")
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
        if name is not None and name not in (models := self.records.models()):
            raise unknown("model", name, models)
        return sorted(self.records.versions(name), key=lambda each: (each.model, each.version))

    def holder(self, name: str, alias: str) -> Version | None:
        return next((each for each in self.versions(name) if alias in each.aliases), None)

    def model_folder(self, version: Version) -> Path:
        files = self.store.artifacts(self.records.location(version))
        if folder := files.download(KEPT_MODEL, self.store.downloads):
            return folder
        causes = "It was not registered by xp, or its files were deleted."
        raise InputError(f"{version} holds no model of xp. {causes}")

    def _copy_run(self, run: StoredRun, folder: Path) -> None:
        write_all(folder, {KEPT_RECORD: run.to_json()})
        for name in _KEPT:
            if found := self.store.download_if_any(run.id, name):  # a blend of runs has no source
                copy = shutil.copytree if found.is_dir() else shutil.copyfile
                copy(found, folder / KEPT_FILES / name)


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
