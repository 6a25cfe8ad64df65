"""A lock between commands that share nothing but an MLflow server."""

import json
import random
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from xp.tracking import liveness
from xp.tracking.tags import Tag

_ABANDONED_AFTER_SECONDS = 60  # a holder needs well under one


@dataclass(frozen=True)
class TagLock:
    """Each command writes a claim among something's tags, and goes ahead if it sees no other.

    Of two that write at once, at least one sees the other, steps back and tries again.
    """

    read: Callable[[], Mapping[str, str]]
    write: Callable[[str, str], None]
    delete: Callable[[str], None]

    @contextmanager
    def held(self) -> Iterator[None]:
        first_seen: dict[str, float] = {}
        while True:
            self.write(own := f"{Tag.CLAIM}.{uuid.uuid4().hex}", json.dumps(liveness.owner_tags()))
            try:
                if self._live_claims(first_seen) <= {own}:
                    yield
                    return
            finally:
                self._withdraw(own)
            time.sleep(random.SystemRandom().uniform(0.02, 0.3))

    def _live_claims(self, first_seen: dict[str, float]) -> set[str]:
        live = set()
        for key, owner in self.read().items():
            if key.startswith(Tag.CLAIM):
                waited = time.monotonic() - first_seen.setdefault(key, time.monotonic())
                if waited > _ABANDONED_AFTER_SECONDS or liveness.has_died(json.loads(owner)):
                    self._withdraw(key)
                else:
                    live.add(key)
        return live

    def _withdraw(self, key: str) -> None:
        from mlflow.exceptions import MlflowException

        with suppress(MlflowException):  # another command was quicker, or will clear it later
            self.delete(key)
