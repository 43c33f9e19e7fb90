"""Running a model over many images, doing only what is missing or outdated."""

import os
import shutil
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..compute import Progress, cores, stepper, unwatched
from ..io.errors import naming
from ..model.model import Model, load
from ..storage import PathLike, replacing
from . import database, outputs
from .folder import add_images, gather, stamp
from .image_job import ImageJob, Outcome
from .record import Record
from .study import Study
from .tables import write_tables
from .workers import on_cluster, on_cores

_UNTOUCHED = "state IN ('unreviewed', 'example')"


def locate_images(
    model: Model | PathLike,
    images: PathLike | Sequence[PathLike],
    folder: PathLike,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Study:
    """Locate a model in many images, and keep the results as a study.

    Each result is saved as it arrives. Running again does only the images that are new, failed
    before, or have been outdated by a change to their file or to the model. An image that a person
    has reviewed is never done again. One that cannot be read is listed by `Study.failures`.

    Parameters
    ----------
    model
        A model, or its file. The study keeps a copy.
    images
        Image files, and folders to search. They join any that the study has already.
    folder
        The study, which is created if need be.
    workers
        How many images to work on at a time. By default, one for each core.
    scheduler
        The address of a dask.distributed scheduler, to work there instead. Its workers must see
        the images under the same paths.
    progress
        Called with the number of images done and the number to do. It may raise to stop.
    """
    if workers is not None and workers < 1:
        raise ValueError(f"the number of workers must be at least 1, not {workers}")
    source = None if isinstance(model, Model) else Path(model)
    model = model if isinstance(model, Model) else load(model)
    folder = Path(folder).resolve()
    root, paths = gather([images] if isinstance(images, str | os.PathLike) else images, folder)
    _check_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with database.batch_lock(folder):
        if not (folder / database.FILE_NAME).exists():
            database.create(folder)
        study = Study(folder)
        adopt(study, model, _example_records(model), source)
        add_images(folder, root, paths)
        del paths
        catch_up(study, progress, workers, scheduler)
    return study


def _check_free(folder: Path) -> None:
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file, and a study needs a folder")
    if not (folder / database.FILE_NAME).exists():
        for name in outputs.NAMES:
            if (folder / name).exists():
                raise FileExistsError(
                    f"{folder} is not a study, and one would overwrite its {name}: "
                    "choose another folder"
                )


def _example_records(model: Model) -> list[Record]:
    """The examples as a person placed them. Nodes that were derived from labels do not count."""
    if model.labeller is not None and not model.drawn:
        return []
    count, ndim = len(model.names), model.ndim
    records = []
    for example in model.examples:
        visible = np.isfinite(example.points).all(1)
        records.append(
            Record(
                example.name,
                example.points,
                np.zeros((count, ndim, ndim)),
                visible.astype(float),
                by_person=np.ones(count, bool),
                doubts=np.zeros(count),
                doubt=0.0,
                detected=True,
                mirrored=example.mirrored,
                shape=example.shape,
                affine=example.affine,
                unit=example.unit,
                checksum=example.checksum,
                state="example",
            )
        )
    return records


def adopt(study: Study, model: Model, examples: list[Record], source: Path | None = None) -> None:
    """Make `model`, perhaps saved at `source`, the study's own. The caller holds the lock."""
    path, landmarks = study.folder / outputs.MODEL, [model.ndim, list(model.names)]
    with database.writing(study.folder) as connection:
        settings = database.settings(connection)
        if settings.get("landmarks", landmarks) != landmarks:
            _start_over(study, connection)
        if source is None:
            model.save(path)
        elif not path.exists() or outputs.digest(source) != outputs.digest(path):
            with naming(path, OSError), replacing(path) as scratch:
                shutil.copyfile(source, scratch)
        if settings.get("model") != (digest := outputs.digest(path)):
            database.configure(connection, model=digest, landmarks=landmarks)
            connection.execute("DELETE FROM examples")
            rows = [(example.name, example.to_json()) for example in examples]
            connection.executemany("INSERT INTO examples VALUES (?, ?)", rows)


def _start_over(study: Study, connection: sqlite3.Connection) -> None:
    if connection.execute(f"SELECT 1 FROM images WHERE NOT {_UNTOUCHED}").fetchone():
        raise ValueError(
            f"{study.folder} has been reviewed with other landmarks than this model's: "
            "choose another folder"
        )
    connection.execute("REPLACE INTO images (name) SELECT name FROM images")


def catch_up(
    study: Study,
    progress: Progress | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Locate whatever is missing or outdated, and write the tables. The caller holds the lock."""
    _sweep(study)
    digest = outputs.digest(study.folder / outputs.MODEL)
    job = ImageJob(study.model, study.root, tuple(study.examples()))
    if study.model.labeller is not None:
        _check_label_names(study)
    names = _outdated(study, digest)
    step = stepper(progress, len(names))

    def receive(name: str, outcome: Outcome | None) -> None:
        lost = f"{job.root / name}: its worker died, perhaps for lack of memory"
        _save(study, name, outcome or Outcome("", None, lost), digest)
        step()

    (progress or unwatched)(0, len(names))
    if scheduler and names:
        on_cluster(job, names, receive, scheduler)
    else:
        on_cores(job, names, receive, workers or cores())
    write_tables(study)


def _sweep(study: Study) -> None:
    """Remove the half-written files of a process that was killed."""
    scratch = f".{'[0-9a-f]' * 8}-"
    patterns = [scratch + name for name in (*outputs.NAMES, database.FILE_NAME)]
    with database.writing(study.folder):  # A reviewer writes labels only in a transaction.
        for pattern in (*patterns, f"{outputs.LABELS}/**/{scratch}*"):
            for leftover in study.folder.glob(pattern):
                leftover.unlink(missing_ok=True)


def _check_label_names(study: Study) -> None:
    owners: dict[str, str] = {}
    ndim = study.model.ndim
    for entry in study.entries():
        path = study.labels_path(entry.name, ndim)
        if (owner := owners.setdefault(str(path), entry.name)) != entry.name:
            raise ValueError(f"{owner} and {entry.name} would share {path}: rename one of them")


def _outdated(study: Study, digest: str) -> list[str]:
    root, model = study.root, study.model
    with database.reading(study.folder) as connection:
        query = f"SELECT name, stamp, model = ? FROM images WHERE {_UNTOUCHED} ORDER BY name"
        rows = connection.execute(query, (digest,)).fetchall()

    def lacks_labels(name: str) -> bool:
        return model.labeller is not None and not study.labels_path(name, model.ndim).exists()

    return [
        name
        for name, seen, same_model in rows
        if not same_model or seen != stamp(root / name) or lacks_labels(name)
    ]


def _save(study: Study, name: str, outcome: Outcome, digest: str) -> None:
    with database.writing(study.folder) as connection:
        update = f"UPDATE images SET stamp = ?, model = ? WHERE name = ? AND {_UNTOUCHED}"
        if not connection.execute(update, (outcome.stamp, digest, name)).rowcount:
            return  # A person reviewed it while it was being located.
        if outcome.result is not None:
            study.store(connection, outcome.result)
        else:  # With no model entered, the next run tries again.
            failure = "REPLACE INTO images (name, error) VALUES (?, ?)"
            connection.execute(failure, (name, outcome.error))


def changed_since_review(study: Study) -> list[str]:
    """Reviewed images whose file has changed. Their landmarks are kept, but may no longer fit."""
    root = study.root
    with database.reading(study.folder) as connection:
        rows = connection.execute(f"SELECT name, stamp FROM images WHERE NOT {_UNTOUCHED}")
        return sorted(name for name, seen in rows.fetchall() if seen != stamp(root / name))
