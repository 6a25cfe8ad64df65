"""The history of a registered model's aliases, including moves that were made outside xp."""

import json
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeAlias

from xp.tracking import descriptions, runs
from xp.tracking.locks import TagLock
from xp.tracking.store import Store
from xp.tracking.tags import Tag

Move: TypeAlias = dict[str, Any]

OUTSIDE = "move"  # the action of a move that xp did not make
_MOVES_DESCRIBED = 5


class Aliases:
    def __init__(self, store: Store, model: str) -> None:
        self.store, self.client, self.model = store, store.client, model

    def exclusive(self) -> AbstractContextManager[Any]:
        """Look at the holder and move the alias within this block."""
        lock = TagLock(
            lambda: self.client.get_registered_model(self.model).tags,
            partial(self.client.set_registered_model_tag, self.model),
            partial(self.client.delete_registered_model_tag, self.model),
        )
        return self.store.exclusive(lock)

    def history(self) -> list[Move]:
        """Where a record starts elsewhere than the last one ended, somebody else moved it."""
        model = self.client.get_registered_model(self.model)
        records = list(_records(model.tags).values())
        holders = {alias: int(version) for alias, version in model.aliases.items()}
        moves: list[Move] = []
        known: dict[str, int | None] = {}

        def observe(alias: str, holder: int | None) -> None:
            if known.get(alias) != holder:
                moves.append(_outside(alias, known.get(alias), holder))

        for place, record in enumerate(records):
            alias = record["alias"]
            later = (each["from"] for each in records[place + 1 :] if each["alias"] == alias)
            if record.pop("pending", False) and next(later, holders.get(alias)) != record["to"]:
                continue  # its command was killed before it moved the alias
            observe(alias, record["from"])
            moves.append(record)
            known[alias] = record["to"]
        for alias in sorted(known.keys() | holders.keys()):
            observe(alias, holders.get(alias))
        return moves

    def standing(self, alias: str) -> Move | None:
        """The last move that no rollback has undone."""
        moves: list[Move] = []
        for move in (each for each in self.history() if each["alias"] == alias):
            if move["action"] != "rollback":
                moves.append(move)
                continue
            while moves and moves.pop()["from"] != move["to"]:
                pass
        return moves[-1] if moves else None

    def move(self, alias: str, to: int | None, **evidence: Any) -> None:
        """Point an alias at a version, or remove it, and record who did so and why."""
        model = self.client.get_registered_model(self.model)
        holder, when = model.aliases.get(alias), datetime.now(UTC).isoformat(timespec="seconds")
        record = evidence | {"alias": alias, "from": holder and int(holder), "to": to}
        record |= {"by": runs.user(), "at": when}
        # Later than every other, even where another machine's clock runs ahead.
        key = f"{Tag.HISTORY}.{max(time.time_ns(), max(_records(model.tags), default=0) + 1)}"
        write = partial(self.client.set_registered_model_tag, self.model)
        write(key, json.dumps(record | {"pending": True}))
        if to is None:
            self.client.delete_registered_model_alias(self.model, alias)
        else:
            self.client.set_registered_model_alias(self.model, alias, str(to))
        write(key, json.dumps(record))
        for shown in (each for each in model.tags if each.startswith(f"{Tag.MOVE}.")):
            write(shown.replace(Tag.MOVE, Tag.HISTORY), model.tags[shown])  # as xp 0.1.0 wrote it
            self.client.delete_registered_model_tag(self.model, shown)
        if to is not None:
            self.client.set_model_version_tag(self.model, str(to), f"xp.{alias}", _said(record))
        latest = [_said(each) for each in self.history()[::-1][:_MOVES_DESCRIBED]]
        description = descriptions.with_moves(model.description, latest)
        self.client.update_registered_model(self.model, description)


def _records(tags: Mapping[str, str]) -> dict[int, Move]:
    """By the time at which each was written, earliest first."""
    keys = (key.rpartition(".") for key in tags)
    moves = {int(n): tags[f"{stem}.{n}"] for stem, _, n in keys if stem in (Tag.MOVE, Tag.HISTORY)}
    return {number: json.loads(moves[number]) for number in sorted(moves)}


def _outside(alias: str, before: int | None, now: int | None) -> Move:
    evidence = "MLflow does not record who did so, or when."
    move = {"action": OUTSIDE, "evidence": evidence, "alias": alias, "from": before, "to": now}
    return move | {"by": "someone outside xp", "at": None}


def _said(move: Move) -> str:
    now = "unset" if move["to"] is None else f"version {move['to']}"
    when = f" on {move['at'][:16].replace('T', ' ')} UTC" if move["at"] else ""
    action = f"{'forced ' if move.get('forced') else ''}{move['action']} by {move['by']}{when}"
    return f"{move['alias']} became {now}: {action}. {move['evidence']}"
