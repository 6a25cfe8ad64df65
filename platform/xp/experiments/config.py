"""Config files: YAML or JSON with the dotted keys of `--set`, flat or nested."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from xp.errors import InputError
from xp.reading.tables import open_text


@dataclass(frozen=True)
class Config:
    settings: dict[str, Any] = field(default_factory=dict)
    preset: str | None = None
    space: dict[str, Any] | None = None


def read_config(path: Path) -> Config:
    """Every scalar stays text until the parameter that takes it is known."""
    try:
        with open_text(path) as file:
            content = yaml.load(file, yaml.BaseLoader) or {}
    except (OSError, UnicodeError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the config {path}: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of `key: value`.")
    preset, space = content.pop("preset", None), content.pop("space", None)
    return Config(content, preset, space)


def config_text(command: str, preset: str | None, settings: Mapping[str, Any]) -> str:
    content = ({"preset": preset} if preset else {}) | dict(settings)
    listing = yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=False)
    return f"# {' '.join(command.splitlines())}\n{listing}"
