"""What a reader tells `xp check`, beyond what it tells a run."""

from collections.abc import Mapping
from typing import Any

from xp.context import current
from xp.errors import InputError


class Caution(str):
    """A note about a doubtful reading, which `xp check` lists as a warning."""


def caution(text: str) -> None:
    current().report.note(Caution(text))


class Mismatch(InputError):
    """Training and test rows disagree. With the task's parameters in `remedy`, they would not."""

    def __init__(self, message: str, remedy: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.remedy = dict(remedy or {})
