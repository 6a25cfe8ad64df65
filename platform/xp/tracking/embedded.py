"""The SQLite store: made safely, and kept working when its folder moves."""

import sqlite3
import uuid
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from xp.tracking.tags import Tag

ARTIFACTS = "mlruns"

# MLflow stores these paths absolute.
_PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def uri_of(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix(), safe='/: ')}"


def prepare(database: Path) -> None:
    if not database.exists():
        _create(database)
    _follow_move(database)


def _create(database: Path) -> None:
    """MLflow's own creation leaves a broken file after a race or a kill, so work on a draft."""
    from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore as Registry
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore as Tracking

    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock"):
        if database.exists():
            return
        for leftover in database.parent.glob(f"{database.name}.draft*"):
            leftover.unlink()
        # MLflow keeps one engine for each URI, so a draft never reuses a name.
        draft = database.with_name(f"{database.name}.draft-{uuid.uuid4().hex}")
        tracking = Tracking(uri_of(draft), str(database.parent / ARTIFACTS))
        for store in (tracking, Registry(uri_of(draft))):
            store.engine.dispose()
        _follow_move(draft)
        draft.rename(database)


def _follow_move(database: Path) -> None:
    """Point artifact paths at this folder, so that a copy never touches the original."""
    root = database.parent / ARTIFACTS
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        find = "SELECT value FROM experiment_tags WHERE key = ? AND experiment_id = 0"
        recorded = connection.execute(find, [Tag.ROOT]).fetchone()
        if recorded == (str(root),):
            return
        for table, column in _PATH_COLUMNS if recorded else ():
            for old, new in [(recorded[0], str(root)), (Path(recorded[0]).as_uri(), root.as_uri())]:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": f"{old}/", "new": f"{new}/"},
                )
        record = (
            "INSERT OR REPLACE INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, 0)"
        )
        connection.execute(record, [Tag.ROOT, str(root)])
