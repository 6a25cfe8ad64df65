"""What every command does around its work: JSON or a summary, errors and exit statuses."""

import dataclasses
import json
import math
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import Any, NoReturn, TypeVar

import typer

from xp.core.errors import DISK_FULL, XpError
from xp.core.passwords import without_passwords

T = TypeVar("T")


def deliver(work: Callable[[], T], show: Callable[[T], None], as_json: bool) -> T:
    result = attempt(work, as_json)
    if as_json:
        print(json.dumps(plain(result)))
    else:
        show(result)
    sys.stdout.flush()
    return result


def attempt(work: Callable[[], T], as_json: bool) -> T:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    try:
        with _stdout_kept_clean():
            return work()
    except XpError as error:
        _fail(str(error), error.exit_status, as_json, error.details)
    except KeyboardInterrupt:
        _fail("Interrupted. Finished work is kept: run the same command to go on.", 1, as_json)
    except OSError as error:
        if error.errno not in DISK_FULL:
            _crash(error, as_json)
        _fail(f"The disk is full ({error}). Free some space and run the same command.", 1, as_json)
    except Exception as error:
        _crash(error, as_json)


def plain(value: Any) -> Any:
    """Strict JSON: NaN is null, and a result's `extra` joins its own fields."""
    if dataclasses.is_dataclass(value) and not hasattr(value, "get_params"):  # estimators are text
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        extra = fields.pop("extra", {})
        return plain(fields | {name: each for name, each in extra.items() if name not in fields})
    if isinstance(value, Mapping):
        return {str(name): plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if hasattr(value, "columns") and hasattr(value, "to_dict"):  # a frame, as its rows
        return plain(value.reset_index(drop=not any(value.index.names)).to_dict("records"))
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


@contextmanager
def _stdout_kept_clean() -> Iterator[None]:
    """Whatever users' code or a C library prints goes to standard error."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _crash(error: Exception, as_json: bool) -> NoReturn:
    """Most likely a fault in an experiment's code, whose author needs the traceback."""
    sys.stderr.write(without_passwords("".join(traceback.format_exception(error)[:-1])))
    _fail(f"{type(error).__name__}: {error}", 1, as_json)


def _fail(message: str, status: int, as_json: bool, details: Any = None) -> NoReturn:
    from xp.core.progress import say

    say(f"Error: {message}")
    if as_json:
        print(json.dumps(plain(details or {}) | {"error": without_passwords(message)}))
    raise typer.Exit(status)
