"""What a reader tells `xp check`, beyond what it tells a run."""

from xp.core import InputError, current


class Caution(str):
    """A note about a doubtful reading, which `xp check` lists as a warning."""


def caution(text: str) -> None:
    current().report.note(Caution(text))


class Mismatch(InputError):
    """Training and test rows disagree in these columns, which a table's task can `ignore`."""

    def __init__(self, message: str, columns: list[str] | None = None) -> None:
        super().__init__(message)
        self.columns = columns or []
