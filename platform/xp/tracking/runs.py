"""Writing to one MLflow run."""

from __future__ import annotations

import getpass
import json
import re
import tempfile
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from xp.core import without_passwords
from xp.core.files import write_all
from xp.core.passwords import masked
from xp.tracking import descriptions, liveness
from xp.tracking.locations import Artifacts
from xp.tracking.tags import Tag

if TYPE_CHECKING:
    from mlflow import MlflowClient

_LONGEST_KEY, _LONGEST_VALUE = 250, 5000


@dataclass(frozen=True)
class ActiveRun:
    """As a context, it ends FINISHED, FAILED with its traceback, or KILLED if interrupted."""

    client: MlflowClient
    experiment_id: str
    id: str
    name: str
    files: Artifacts
    replaces: str | None = None  # the id of the run that its name meant until now

    @classmethod
    def create(
        cls, client: MlflowClient, experiment_id: str, name: str, tags: dict[Any, str]
    ) -> Self:
        tags = tags | liveness.owner_tags() | {"mlflow.user": user()}
        info = client.create_run(experiment_id, tags=tags, run_name=name).info
        files = Artifacts(info.artifact_uri, client.tracking_uri)
        return cls(client, experiment_id, info.run_id, name, files)

    def create_child(self, name: str, kind: str) -> Self:
        tags = {Tag.PARENT: self.id, Tag.KIND: kind, Tag.DESCRIPTION: f"A {kind} of {self.link}."}
        return self.create(self.client, self.experiment_id, name, tags)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None:
            self.end("FINISHED")
        elif isinstance(error, Exception):
            self.fail(error)
        else:
            self.abandon("KILLED")

    @property
    def file_name(self) -> str:
        """A name that is safe in a path and that no other run has."""
        name = re.sub(r"[^\w-]", "_", self.name)[:60]
        return name if name.endswith(self.id[:6]) else f"{name}-{self.id[:6]}"

    @property
    def link(self) -> str:
        return descriptions.run_link(self.experiment_id, self.id, self.name)

    def describe(self, *paragraphs: str | None) -> None:
        self.log(tags={Tag.DESCRIPTION: descriptions.joined(*paragraphs)})

    def log(
        self,
        *,
        parameters: Mapping[str, Any] = {},
        numbers: Mapping[str, float] = {},
        curves: Mapping[str, Mapping[int, float]] = {},
        tags: Mapping[Any, str] = {},
    ) -> None:
        """In one batch, which MLflow stores forty times as fast as single values."""
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        points = [(name, 0, value) for name, value in numbers.items()]
        points += [(name, *point) for name, curve in curves.items() for point in curve.items()]
        self.client.log_batch(
            self.id,
            metrics=[Metric(_key(name), float(value), now, step) for name, step, value in points],
            params=[Param(_key(name), _text(value)) for name, value in masked(parameters).items()],
            tags=[RunTag(_key(name), _text(value)) for name, value in tags.items()],
        )

    def log_dataset(self, name: str, fingerprint: str) -> None:
        from mlflow.entities import Dataset, DatasetInput
        from mlflow.exceptions import MlflowException

        source = json.dumps({"uri": name})
        dataset = Dataset(_text(name)[:_LONGEST_KEY], fingerprint, "local", source)
        try:
            self.client.log_inputs(self.id, [DatasetInput(dataset)])
        except MlflowException:  # another run was inserting the same data set, which now exists
            self.client.log_inputs(self.id, [DatasetInput(dataset)])

    def log_files(self, files: Mapping[str, bytes]) -> None:
        if files:
            with self.artifacts() as folder:
                write_all(folder, files)

    @contextmanager
    def artifacts(self) -> Iterator[Path]:
        """Yield an empty folder, whose files are logged if the block succeeds."""
        with tempfile.TemporaryDirectory(prefix="xp-") as folder:
            yield Path(folder)
            self.files.upload(Path(folder))

    def end(self, status: str) -> None:
        self.client.set_terminated(self.id, status)

    def abandon(self, status: str) -> bool:
        """End it if the store still answers. If not, the next command marks it."""
        with suppress(Exception):
            self.end(status)
            return True
        return False

    def fail(self, error: BaseException) -> None:
        if self.abandon("FAILED"):
            trace = without_passwords("".join(traceback.format_exception(error)))
            with suppress(Exception):  # such as a full disk, which must not hide `error`
                self.log(tags={Tag.ERROR: (cause := f"{type(error).__name__}: {error}")})
                self.describe(f"**Failed.** {descriptions.text(cause)}", "See traceback.txt.")
                self.log_files({"traceback.txt": trace.encode()})


class ClosedRun(ActiveRun):
    """A run that is deleted or in a read-only store. It can be used, but keeps nothing more."""

    def log(self, **_: Any) -> None:
        pass

    @contextmanager
    def artifacts(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="xp-") as folder:
            yield Path(folder)


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def _key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name)[:_LONGEST_KEY]


def _text(value: Any) -> str:
    text = value if isinstance(value, str) else " ".join(str(value).split())
    return without_passwords(text)[:_LONGEST_VALUE]
