"""A run as it is read from the store."""

import json
from dataclasses import dataclass
from typing import Self

from xp.core import InputError
from xp.tracking.tags import Tag


class _Tags(dict[str, str]):
    """Anyone can delete a tag in MLflow, or log a run there without xp."""

    def __init__(self, run_name: str, tags: dict[str, str]) -> None:
        super().__init__(tags)
        self.run_name = run_name

    def __missing__(self, key: str) -> str:
        cause = "It was not made by xp, or the tag was deleted in MLflow."
        raise InputError(f"The run {self.run_name} lacks the tag {key}. {cause}")


@dataclass(frozen=True)
class StoredRun:
    id: str
    name: str
    status: str
    started: float
    parameters: dict[str, str]
    numbers: dict[str, float]
    tags: dict[str, str]
    location: str  # of its artifacts
    is_deleted: bool

    def __post_init__(self) -> None:
        object.__setattr__(self, "tags", _Tags(self.name, self.tags))

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        """What a registered version keeps of a run that is gone."""
        return cls(**json.loads(text), location="", is_deleted=True)

    def to_json(self) -> bytes:
        kept = "id", "name", "status", "started", "parameters", "numbers", "tags"
        return json.dumps({name: getattr(self, name) for name in kept}, indent=2).encode()

    @property
    def members(self) -> list[str]:
        return self.tags.get(Tag.MEMBERS, "").split()

    @property
    def notes(self) -> list[str]:
        return self.tags.get(Tag.NOTES, "").splitlines()

    @property
    def is_sample(self) -> bool:
        return self.tags.get(Tag.SAMPLE) == "true"
