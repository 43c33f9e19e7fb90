"""A study: a folder that holds a model's results on many images, and a person's review of them."""

import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..geometry.image import Image
from ..io.errors import naming
from ..io.images import labels_name, read_image, read_labels
from ..io.names import natural_key
from ..model.model import Model, load
from ..storage import PathLike, replacing
from . import database, outputs
from .folder import image_folder
from .image_job import Result
from .record import Record, State


class Entry(NamedTuple):
    """An image at a glance. `found` and `doubt` are None until it has been located."""

    name: str
    state: State
    found: bool | None
    doubt: float | None
    error: str | None

    @property
    def vouched(self) -> bool:
        """Whether a person has placed, corrected or accepted its landmarks."""
        return self.state in ("example", "corrected", "accepted")


class Study:
    """Opens the study in `folder`, as `locate_images` made it.

    It holds no open file and no results in memory, so it needs no closing, always shows what is on
    disk, and may be used from any thread.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).resolve()
        database.check(self.folder)
        self._model: tuple[str, Model] | None = None

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    @property
    def model(self) -> Model:
        """The study's own copy of the model that it last ran."""
        with database.reading(self.folder) as connection:
            digest = database.settings(connection).get("model")
        if digest is None:
            raise ValueError(f"{self.folder} has no model yet: run its batch again")
        if self._model is None or self._model[0] != digest:
            self._model = digest, load(self.folder / outputs.MODEL)
        return self._model[1]

    @property
    def root(self) -> Path:
        """The folder that the images' names start from."""
        with database.reading(self.folder) as connection:
            root = image_folder(connection, self.folder)
        if root is None:
            raise FileNotFoundError(
                f"the images of {self.folder} have moved: run its batch on their new folder"
            )
        return root

    def entries(self) -> list[Entry]:
        """Every image, in the natural order of the names."""
        with database.reading(self.folder) as connection:
            rows = connection.execute("SELECT name, state, found, doubt, error FROM images")
            entries = [
                Entry(name, state, None if found is None else bool(found), doubt, error)
                for name, state, found, doubt, error in rows
            ]
        return sorted(entries, key=lambda entry: natural_key(entry.name))

    def failures(self) -> dict[str, str]:
        """The cause for each image that could not be read or located."""
        return {entry.name: entry.error for entry in self.entries() if entry.error}

    def record(self, name: str) -> Record:
        with database.reading(self.folder) as connection:
            return self.fetch(connection, name)

    def records(self, names: Iterable[str] | None = None) -> Iterator[Record]:
        """The named images' records, or those of all located images, one at a time."""
        if names is None:
            names = [entry.name for entry in self.entries() if entry.found is not None]
        # A query each, since one long query would keep a running batch from saving.
        with database.reading(self.folder) as connection:
            for name in names:
                yield self.fetch(connection, name)

    def examples(self) -> list[Record]:
        """The landmarks that the model learned from, whether or not their images are here."""
        with database.reading(self.folder) as connection:
            rows = connection.execute("SELECT name, record FROM examples ORDER BY rowid")
            return [Record.from_json(*row) for row in rows]

    def outside_examples(self, records: Iterable[Record]) -> list[Record]:
        """The examples that none of `records` stands for. An image stands for one at most."""
        inside, outside = {record.pixels for record in records}, []
        for example in self.examples():
            if example.pixels not in inside:
                outside.append(example)
            inside.discard(example.pixels)
        return outside

    def image(self, name: str) -> Image:
        return read_image(self.root / name)

    def labels(self, name: str) -> np.ndarray:
        """An image's label image, if the model has outlines."""
        return np.asarray(read_labels(self.labels_path(name, self.model.ndim)))

    def labels_path(self, name: str, ndim: int) -> Path:
        """Where the label image of an image with `ndim` axes is kept."""
        path = (self.folder / outputs.LABELS / name).with_name(labels_name(name, ndim))
        if not path.resolve().is_relative_to((self.folder / outputs.LABELS).resolve()):
            raise ValueError(f"{self.folder} is damaged: {name!r} leads out of the study")
        return path

    def fetch(self, connection: sqlite3.Connection, name: str) -> Record:
        """`record`, within the caller's transaction."""
        query = "SELECT record, error FROM images WHERE name = ?"
        rows = connection.execute(query, (name,)).fetchall()
        if not rows:
            raise ValueError(f"{self.folder} has no image named {name!r}")
        text, error = rows[0]
        if text is None:
            raise ValueError(error or f"{name} has not been located yet")
        return Record.from_json(name, text)

    def store(self, connection: sqlite3.Connection, result: Result) -> None:
        """Save a record and any label image, within the caller's transaction."""
        record = result.record
        connection.execute(
            "UPDATE images SET state = ?, found = ?, doubt = ?, error = NULL, record = ? "
            "WHERE name = ?",
            (record.state, record.found, record.doubt, record.to_json(), record.name),
        )
        if result.labels is not None:
            path = self.labels_path(record.name, len(record.shape))
            path.parent.mkdir(parents=True, exist_ok=True)
            with naming(path, OSError), replacing(path) as scratch:
                scratch.write_bytes(result.labels)
                outputs.make_way(connection, path, scratch)
