"""Writing to one MLflow run."""

import getpass
import re
import tempfile
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from xp.errors import without_passwords
from xp.files import write_all
from xp.tracking import liveness

_LONGEST_KEY, _LONGEST_VALUE = 250, 5000


@dataclass(frozen=True)
class ActiveRun:
    client: MlflowClient
    experiment_id: str
    id: str
    name: str

    @property
    def file_name(self) -> str:
        """A name that is safe in a path and that no other run has."""
        name = re.sub(r"[^\w-]", "_", self.name)[:100]
        return name if name.endswith(self.id[:6]) else f"{name}-{self.id[:6]}"

    def log(
        self,
        *,
        parameters: Mapping[str, Any] = {},
        numbers: Mapping[str, float] = {},
        curves: Mapping[str, Mapping[int, float]] = {},
        tags: Mapping[str, str] = {},
    ) -> None:
        """In one batch, which MLflow stores forty times as fast as single values."""
        now = int(time.time() * 1000)
        points = [(name, 0, value) for name, value in numbers.items()]
        points += [(name, *point) for name, curve in curves.items() for point in curve.items()]
        self.client.log_batch(
            self.id,
            metrics=[Metric(_key(name), float(value), now, step) for name, step, value in points],
            params=[Param(_key(name), _text(value)) for name, value in parameters.items()],
            tags=[RunTag(_key(name), _text(value)) for name, value in tags.items()],
        )

    def log_files(self, files: Mapping[str, bytes]) -> None:
        if files:
            with self.artifacts() as folder:
                write_all(folder, files)

    @contextmanager
    def artifacts(self) -> Iterator[Path]:
        """Yield an empty folder, whose files are logged if the block succeeds."""
        with tempfile.TemporaryDirectory(prefix="xp-") as folder:
            yield Path(folder)
            self.client.log_artifacts(self.id, folder)

    def start_child(self, name: str, kind: str) -> AbstractContextManager["ActiveRun"]:
        tags = {"mlflow.parentRunId": self.id, "xp.kind": kind}
        return started(self.client, self.experiment_id, name, tags)


@contextmanager
def started(
    client: MlflowClient, experiment_id: str, name: str, tags: dict[str, str]
) -> Iterator[ActiveRun]:
    """A run that ends FINISHED, FAILED with its traceback, or KILLED if it is interrupted."""
    owner = {liveness.MACHINE: liveness.machine(), liveness.PROCESS: liveness.process()}
    created = client.create_run(
        experiment_id, tags=tags | owner | {"mlflow.user": user()}, run_name=name
    )
    run = ActiveRun(client, experiment_id, created.info.run_id, name)
    try:
        yield run
    except BaseException as error:
        is_failure = isinstance(error, Exception)
        # The store may be what failed. The next command then marks the run.
        with suppress(Exception):
            client.set_terminated(run.id, "FAILED" if is_failure else "KILLED")
            if is_failure:
                run.log(tags={"xp.error": f"{type(error).__name__}: {error}"})
                run.log_files({"traceback.txt": without_passwords(traceback.format_exc()).encode()})
        raise
    client.set_terminated(run.id)


def user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def _key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name)[:_LONGEST_KEY]


def _text(value: Any) -> str:
    return without_passwords(value if isinstance(value, str) else " ".join(str(value).split()))[
        :_LONGEST_VALUE
    ]
