"""The SQLite store: made safely, and kept working when its folder moves."""

import atexit
import os
import shutil
import sqlite3
import tempfile
import uuid
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock

from xp.core import XpError
from xp.tracking.locations import location_of
from xp.tracking.tags import Tag

USUAL_FILE, ARTIFACTS = "mlflow.db", "mlruns"

# MLflow stores these paths absolute.
_PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def uri_of(database: Path) -> str:
    """SQLAlchemy writes it, since its releases differ in what they escape."""
    from sqlalchemy import URL

    return URL.create("sqlite", database=database.as_posix()).render_as_string()


def database_of(uri: str | None) -> Path | None:
    if uri is None:
        return Path(USUAL_FILE).resolve()
    from sqlalchemy import make_url

    return Path(make_url(uri).database or "").resolve() if uri.startswith("sqlite:///") else None


def is_writable(database: Path) -> bool:
    """SQLite also writes a journal beside the file."""
    folder = next(parent for parent in database.parents if parent.exists())
    return all(os.access(path, os.W_OK) for path in (folder, database) if path.exists())


def lock(database: Path) -> FileLock:
    return FileLock(f"{database}.lock")


def prepare(database: Path) -> Path:
    """Give the file to open: this one, or a copy if it has moved and cannot be told so."""
    root = database.parent / ARTIFACTS
    if not database.exists():
        if not is_writable(database):
            raise XpError(f"{database.parent} is read-only, and holds no {database.name}.")
        _create(database)
    if _recorded_root(database) == location_of(root):
        return database
    if is_writable(database):
        _bring_home(database, root)
    else:
        atexit.register(shutil.rmtree, scratch := tempfile.mkdtemp(prefix="xp-"), True)
        database = shutil.copyfile(database, Path(scratch, database.name))
    _follow_move(database, root)
    return database


def compact(database: Path) -> int:
    """Give the pages of deleted rows back to the disk, and say how many bytes they were."""
    before = database.stat().st_size
    with connect(database) as connection:
        connection.execute("VACUUM")
    return max(0, before - database.stat().st_size)


def _create(database: Path) -> None:
    """MLflow's own creation leaves a broken file after a race or a kill, so work on a draft."""
    from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as Registry
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore as Tracking

    database.parent.mkdir(parents=True, exist_ok=True)
    with lock(database):
        if database.exists():
            return
        for leftover in database.parent.glob(f"{database.name}.draft*"):
            leftover.unlink()
        # MLflow keeps one engine for each URI, so a draft never reuses a name.
        draft = database.with_name(f"{database.name}.draft-{uuid.uuid4().hex}")
        root = database.parent / ARTIFACTS
        for store in (Tracking(uri_of(draft), location_of(root)), Registry(uri_of(draft))):
            store.engine.dispose()
        _follow_move(draft, root)
        draft.rename(database)


def connect(database: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(database, timeout=60))


def _recorded_root(database: Path) -> str | None:
    find = "SELECT value FROM experiment_tags WHERE key = ? AND experiment_id = 0"
    with connect(database) as connection:
        return next((str(value) for (value,) in connection.execute(find, [Tag.ROOT])), None)


def _follow_move(database: Path, root: Path) -> None:
    """Point artifact paths at this folder, so that a copy never touches the original."""
    recorded, new = _recorded_root(database), location_of(root)
    spellings = [recorded] if recorded else []
    spellings += [Path(each).as_uri() for each in spellings if Path(each).is_absolute()]
    with connect(database) as connection, connection:
        for table, column in _PATH_COLUMNS:
            for old in spellings:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": f"{old}/", "new": f"{new}/"},
                )
        record = (
            "INSERT OR REPLACE INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, 0)"
        )
        connection.execute(record, [Tag.ROOT, new])


def _bring_home(database: Path, root: Path) -> None:
    """xp 0.1.0 in `My%20Project` left its runs' files in `My Project`. Copy them here."""
    recorded = _recorded_root(database)
    if not recorded or not Path(recorded).is_absolute() or unquote(recorded) == recorded:
        return
    with lock(database), connect(database) as connection:
        for (location,) in connection.execute("SELECT artifact_uri FROM runs").fetchall():
            if location.startswith(f"{recorded}/") and Path(unquote(location)).is_dir():
                home = root / Path(location).relative_to(recorded)
                shutil.copytree(unquote(location), home, dirs_exist_ok=True)
