"""Where a study's images are, and which of them still need work."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..io.images import find_images
from ..storage import PathLike
from . import database
from .outputs import LABELS


def image_folder(connection: sqlite3.Connection, study: Path) -> Path | None:
    """The folder that names start from, or None if none of the images is there any more.

    It is looked for relative to the study first, so that the two can be moved together.
    """
    for place in database.settings(connection).get("folders", []):
        root = (study / place).resolve()
        if any((root / name).exists() for (name,) in connection.execute("SELECT name FROM images")):
            return root
    return None


def gather(inputs: Sequence[PathLike], study: Path) -> tuple[Path, list[Path]]:
    """The deepest common folder of some files and folders, and the images that they hold."""
    given = [Path(path) for path in inputs]
    # A linked file keeps its own name; a linked folder is the same folder.
    given = [p.resolve() if p.is_dir() else p.parent.resolve() / p.name for p in given]
    found = [path for path in find_images(given) if not path.is_relative_to(study / LABELS)]
    if not found:
        raise ValueError(f"{study / LABELS} holds the study's results, not images to work on")
    for path in found:
        if os.fsencode(path).decode(errors="replace") != str(path):
            raise ValueError(f"{str(path)!a}: rename this file, whose name is not valid Unicode")
    folders = {path for path in given if path.is_dir()} | {path.parent for path in found}
    return Path(os.path.commonpath(list(folders))), found


def add_images(study: Path, root: Path, paths: Sequence[Path]) -> None:
    """Enter `paths`, which lie below `root`, and forget unreviewed images that are gone."""
    with database.writing(study) as connection:
        # If the images have moved, `root` is their new place, and they keep their names.
        before = image_folder(connection, study) or root
        root = Path(os.path.commonpath([root, before]))
        unreviewed = connection.execute("SELECT name FROM images WHERE state = 'unreviewed'")
        gone = [(name,) for (name,) in unreviewed if not (before / name).exists()]
        connection.executemany("DELETE FROM images WHERE name = ?", gone)
        if root != before:
            _move_below(connection, study, before.relative_to(root))
        names = ((path.relative_to(root).as_posix(),) for path in paths)
        connection.executemany("INSERT OR IGNORE INTO images (name) VALUES (?)", names)
        places = [str(root)]
        with suppress(ValueError):  # No relative path leads to another Windows drive.
            places.insert(0, Path(os.path.relpath(root, study)).as_posix())
        database.configure(connection, folders=places)


def _move_below(connection: sqlite3.Connection, study: Path, prefix: Path) -> None:
    # Longest first, so that a new name never meets an old one that has yet to change.
    names = connection.execute("SELECT name FROM images ORDER BY length(name) DESC").fetchall()
    renamed = [(f"{prefix.as_posix()}/{name}", name) for (name,) in names]
    connection.executemany("UPDATE images SET name = ? WHERE name = ?", renamed)
    if (study / LABELS).is_dir():
        moving = (study / LABELS).rename(study / f"{LABELS}-moving")
        (study / LABELS / prefix).parent.mkdir(parents=True)
        moving.rename(study / LABELS / prefix)


def stamp(path: Path) -> str:
    """Text that changes whenever an image does, be it a file or a folder of slices or chunks."""
    try:
        parts = [part.stat() for part in (path.rglob("*") if path.is_dir() else [path])]
    except OSError:
        return ""
    size, newest = sum(p.st_size for p in parts), max((p.st_mtime_ns for p in parts), default=0)
    return f"{size} {newest}"
