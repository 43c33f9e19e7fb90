"""The files that a study derives from its records, and writes again whenever they change."""

import hashlib
import itertools
import shutil
import sqlite3
from pathlib import Path

MODEL, LABELS, REPORT = "study.model", "labels", "report.html"
LANDMARKS, IMAGES, SIZES = "landmarks.csv", "images.csv", "sizes.csv"
NAMES = (MODEL, LABELS, REPORT, LANDMARKS, IMAGES, SIZES)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def make_way(connection: sqlite3.Connection, path: Path, new: Path) -> None:
    """Before `new` replaces `path`, keep a copy of `path` if it is not as the study wrote it."""
    connection.execute("INSERT OR IGNORE INTO outputs VALUES (?)", (digest(new),))
    ours = "SELECT 1 FROM outputs WHERE digest = ?"
    if path.exists() and not connection.execute(ours, (digest(path),)).fetchone():
        copies = (path.with_name(f"edited-{number}-{path.name}") for number in itertools.count(1))
        shutil.copyfile(path, next(copy for copy in copies if not copy.exists()))
