"""Config files: YAML or JSON with the dotted keys of `--set`, flat or nested."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from xp.core import InputError, limits
from xp.io.names import match_name
from xp.io.paths import open_text

_INDENT = re.compile(r"^[ \t\xa0]+", re.MULTILINE)  # YAML takes only spaces
_FENCE = re.compile(r"\A```\w*$|^```\s*\Z", re.MULTILINE)


@dataclass(frozen=True)
class Config:
    settings: dict[str, Any] = field(default_factory=dict)
    preset: str | None = None
    space: dict[str, Any] | None = None


def read_config(path: Path) -> Config:
    """Every scalar stays text until the parameter that takes it is known."""
    try:
        with open_text(path) as file:
            text = file.read(limits.CONFIG_LENGTH + 1)
        limits.check(len(text), limits.CONFIG_LENGTH, "characters", path)
        content = _content(_FENCE.sub("", text), path) or {}
    except (OSError, EOFError, UnicodeError, yaml.YAMLError) as error:
        cause = re.sub(r'\s+in "<unicode string>",', " at", str(error))
        raise InputError(f"Cannot read the config {path}: {cause}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of `key: value`.")
    preset, space = (content.pop(match_name(k, content) or k, None) for k in ("preset", "space"))
    if not isinstance(preset, str | None) or not isinstance(space or None, dict | None):
        raise InputError(f"In {path}, `preset` takes a name and `space` lines of `key: range`.")
    return Config(content, preset or None, space or None)


def _content(text: str, path: Path) -> Any:
    """Tabs and no-break spaces count as indentation unless the text is right as it stands."""
    with suppress(ValueError, RecursionError):
        json.loads(text)  # whose strings may hold what YAML takes for a line break
        text = re.sub("[\x7f-\x9f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)
    with suppress(yaml.YAMLError):
        _check_size(text, path)
        if isinstance(content := yaml.load(text, _Loader), dict) and not _has_spaced_key(content):
            return content
    text = _INDENT.sub(lambda found: found[0].expandtabs(4).replace("\xa0", " "), text)
    _check_size(text := text.replace(":\xa0", ": "), path)
    return yaml.load(text, _Loader)


def _has_spaced_key(content: dict[str, Any]) -> bool:
    inner = (value for value in content.values() if isinstance(value, dict))
    return any(key.startswith("\xa0") for key in content) or any(map(_has_spaced_key, inner))


class _Loader(yaml.BaseLoader):
    def construct_scalar(self, node: Any) -> str:
        """JSON escapes an emoji as two halves, which PyYAML does not join."""
        return (
            str(super().construct_scalar(node)).encode("utf-16", "surrogatepass").decode("utf-16")
        )

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML lets the last of two equal keys win, and one of them is surely a mistake."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _check_size(text: str, path: Path) -> None:
    """Before anything is built, as a few aliases can stand for billions of values."""
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    size = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = size - start
        elif isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value) + 1
            size += len(event.value) + 1
        limits.check(len(opened), limits.CONFIG_NESTING, "levels of nesting", path)
        limits.check(size, limits.CONFIG_LENGTH, "characters with its aliases written out", path)


def config_text(command: str, preset: str | None, settings: Mapping[str, Any]) -> str:
    content = ({"preset": preset} if preset else {}) | dict(settings)
    listing = yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=False)
    return f"# {' '.join(command.splitlines())}\n{listing}"
