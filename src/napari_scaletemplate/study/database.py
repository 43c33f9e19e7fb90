"""A study's SQLite file: its layout, its transactions, and the lock that a batch holds.

It keeps SQLite's rollback journal, which leaves a single file and works on network drives.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..storage import replacing

FILE_NAME = "study.sqlite"
APPLICATION = int.from_bytes(b"ScTp")
VERSION = 1
PATIENCE_SECONDS = 30

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE images (
    name TEXT PRIMARY KEY,
    state TEXT NOT NULL DEFAULT 'unreviewed',
    found INTEGER,
    doubt REAL,
    error TEXT,
    stamp TEXT,  -- the file's size and time, and the model's digest, when it was located
    model TEXT,
    record TEXT
);
CREATE TABLE examples (name TEXT NOT NULL, record TEXT NOT NULL);
CREATE TABLE outputs (digest TEXT PRIMARY KEY);  -- of every table and label image written
"""


@contextmanager
def _plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise OSError(f"{path}: {error}") from error
    except sqlite3.DatabaseError as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def create(folder: Path) -> None:
    path = folder / FILE_NAME
    with _plain_errors(path), replacing(path) as scratch, closing(sqlite3.connect(scratch)) as new:
        new.executescript(f"PRAGMA journal_mode = OFF; BEGIN; {_SCHEMA} COMMIT;")


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """A connection of the caller's own, so that any thread may use a study."""
    path = folder / FILE_NAME
    with _plain_errors(path):
        address = f"{path.as_uri()}?mode=rw"  # Never create it; SQLite falls back to read-only.
        connection = sqlite3.connect(
            address, timeout=PATIENCE_SECONDS, isolation_level=None, uri=True
        )
        with closing(connection):
            connection.execute("PRAGMA trusted_schema = OFF")
            yield connection


@contextmanager
def writing(folder: Path) -> Iterator[sqlite3.Connection]:
    """One transaction. Other writers wait, so what it reads is still true when it commits."""
    with reading(folder) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield connection
        connection.execute("COMMIT")


def check(folder: Path) -> None:
    """Raise unless `folder` holds a study that this version can read."""
    if not (folder / FILE_NAME).is_file():
        raise FileNotFoundError(f"{folder} is not a study: it holds no {FILE_NAME}")
    with reading(folder) as connection:
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
    if application != APPLICATION:
        raise ValueError(f"{folder / FILE_NAME} is not a napari-scaletemplate study")
    if version > VERSION:
        raise ValueError(
            f"{folder} is a version {version} study, and this release reads up to version "
            f"{VERSION}: upgrade napari-scaletemplate"
        )


def settings(connection: sqlite3.Connection) -> dict[str, Any]:
    rows = connection.execute("SELECT key, value FROM settings")
    return {key: json.loads(value) for key, value in rows}


def configure(connection: sqlite3.Connection, **values: Any) -> None:
    rows = [(key, json.dumps(value)) for key, value in values.items()]
    connection.executemany("REPLACE INTO settings VALUES (?, ?)", rows)


@contextmanager
def batch_lock(folder: Path) -> Iterator[None]:
    """Keep other batches out, while reading and reviewing go on.

    SQLite's lock on an empty file is portable, ends with its process, and is not inherited by
    forked workers, which may outlive that process for a moment.
    """
    path = folder / ".lock"
    with (
        _plain_errors(path),
        closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as lock,
    ):
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE;")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise BlockingIOError(f"{folder} is in use: another batch is running on it") from None
        yield
