"""The verdict of one check."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Status: TypeAlias = Literal["pass", "warn", "fail"]

_SEVERITY: tuple[Status, ...] = ("pass", "warn", "fail")


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    message: str
    names: list[str] = field(default_factory=list)  # the columns, features or classes at fault


def worst(findings: Iterable[Finding]) -> Status:
    return max((each.status for each in findings), key=_SEVERITY.index, default="pass")
