"""A person's verdicts and corrections. Each is saved at once, and no batch overwrites it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..compute import Progress
from ..geometry.image import Image
from ..model.model import Model
from . import database
from .batch import adopt, catch_up
from .image_job import ImageJob, Result, labels_file, locate_record
from .order import doubtful_images, doubtful_landmarks, suggestions
from .record import Record, Size
from .study import Study

MOST_REFIT_EXAMPLES = 50


class Review:
    """Checks and corrects a study, also while a batch is running on it.

    Images are given by name, landmarks by name or index, and points in array indices. Whatever
    changes an image returns its new `Record`.
    """

    def __init__(self, study: Study) -> None:
        self.study = study

    def order(self) -> list[str]:
        """The unreviewed images: those where nothing was found, then the most doubtful first."""
        entries = doubtful_images(self.study.entries())
        return [e.name for e in entries if e.state == "unreviewed" and e.found is not None]

    def doubtful_landmarks(self, share: float = 0.2) -> list[tuple[str, str]]:
        """The most doubtful `share` of unreviewed landmarks, worst first, as (image, landmark)."""
        return doubtful_landmarks(self.study, share)

    def suggest(self, count: int = 5) -> list[str]:
        """The images that would teach the model most: doubtful, and unlike those it knows."""
        return suggestions(self.study, count)

    def accept(self, image: str | Record) -> Record:
        """Vouch for an image's landmarks, even if the model found nothing.

        Given the record that was looked at, it refuses if the landmarks have moved since then.
        """

        def accepted(record: Record) -> Record:
            if isinstance(image, Record) and not np.array_equal(image.points, record.points):
                raise ValueError(f"the landmarks of {image.name} have just moved: look again")
            # Where it found nothing, the model has no opinion on what can be seen.
            visible = np.where(record.detected | record.by_person, record.visible, 1.0)
            return replace(record, visible=visible, state="accepted")

        return self._change(image if isinstance(image, str) else image.name, accepted)

    def reject(self, name: str) -> Record:
        """Declare an image unusable, so that all its landmarks are exported as missing."""
        return self._change(name, lambda record: replace(record, state="rejected"))

    def place(
        self, name: str, landmark: int | str, point: ArrayLike, *, follow: bool = True
    ) -> Record:
        """Put a landmark in its place. The model's other points then `follow`."""
        position, shape = np.asarray(point, float), self.study.record(name).shape
        if position.shape != (len(shape),) or not (
            (position >= -0.5).all() and (position <= np.subtract(shape, 0.5)).all()
        ):
            raise ValueError(f"{position.round(1).tolist()} is not a point inside {name}")
        return self._mark(name, landmark, position, follow)

    def mark_missing(self, name: str, landmark: int | str, *, follow: bool = True) -> Record:
        """Say that a landmark cannot be seen, so that it is exported as missing."""
        return self._mark(name, landmark, None, follow)

    def follow(self, name: str, image: Image | None = None) -> Record:
        """Locate the model's points again around the person's. `image` spares reading the file."""
        before = self.study.record(name)
        image = self.study.image(name) if image is None else image
        record, labels = locate_record(self.study.model, name, image, before.marks)
        with database.writing(self.study.folder) as connection:
            current = self.study.fetch(connection, name)
            if current.to_json() != before.to_json():
                return current  # The person has moved on, and this answer is stale.
            # Its doubt stays, so that the image keeps its place in the order of review.
            record = replace(record, state=before.state, doubt=before.doubt)
            if before.painted:
                record, labels = replace(record, sizes=before.sizes, painted=True), None
            self.study.store(connection, Result(record, labels))
        return record

    def paint(self, name: str, labels: np.ndarray, image: Image | None = None) -> Record:
        """Replace an image's label image with a person's. Its sizes are then taken as exact."""
        if self.study.model.labeller is None:
            raise ValueError("this study's model has no outlines, and so no labels")
        image = self.study.image(name) if image is None else image
        file = labels_file(labels, image, name)
        with database.writing(self.study.folder) as connection:
            record = self.study.fetch(connection, name)
            values = [size.label for size in record.sizes]
            exact = {v: float(np.count_nonzero(labels == v) * image.pixel_size) for v in values}
            sizes = tuple(Size(value, size, size, size) for value, size in exact.items())
            record = replace(record, sizes=sizes, painted=True, state="corrected")
            self.study.store(connection, Result(record, file))
        return record

    def revert(self, name: str) -> Record:
        """Discard an image's verdict and corrections, and locate it afresh."""
        job = ImageJob(self.study.model, self.study.root, tuple(self.study.examples()))
        outcome = job(name)
        if outcome.result is None:
            raise ValueError(outcome.error)
        with database.writing(self.study.folder) as connection:
            self.study.fetch(connection, name)
            self.study.store(connection, outcome.result)
        return outcome.result.record

    def refit(self, progress: Progress | None = None) -> Model:
        """Learn from the examples, corrected and accepted images here, then redo the unreviewed.

        At most `MOST_REFIT_EXAMPLES` are used, first those with the most points placed by a
        person. The model's examples whose images are not in the study are still exported, but
        cannot be learned from again, so it takes as many others to make up for them.
        """
        study = self.study
        with database.batch_lock(study.folder):
            records = study.records(e.name for e in study.entries() if e.found and e.vouched)
            chosen = sorted(records, key=lambda r: (not r.painted, -r.by_person.sum(), -r.doubt))
            chosen = chosen[:MOST_REFIT_EXAMPLES]
            if not chosen:
                raise ValueError("there is nothing to learn from: correct or accept an image first")
            self._check_enough(len(chosen))
            labels = None
            if study.model.labeller is not None:
                labels = [study.labels(record.name) for record in chosen]
            images = [study.image(record.name) for record in chosen]
            model = study.model.refit(
                images, [r.measured for r in chosen], labels, progress=progress
            )
            adopt(study, model, study.examples())
            catch_up(study, progress)
        return model

    def _check_enough(self, count: int) -> None:
        """A refit must not trade a well-taught model for one that has seen a single image."""
        here = {record.pixels for record in self.study.records()}
        lost = sum((e.shape, e.checksum) not in here for e in self.study.model.examples)
        if count < (needed := min(lost, MOST_REFIT_EXAMPLES)):
            raise ValueError(
                f"a refit would forget the {lost} examples whose images are not in this study, "
                f"and learn from only {count}: add those images, or correct or accept "
                f"{needed - count} more"
            )

    def _mark(
        self, name: str, landmark: int | str, point: np.ndarray | None, follow: bool
    ) -> Record:
        row = self.study.model.template.row(landmark)
        record = self._change(
            name, lambda record: replace(record.marked({row: point}), state="corrected")
        )
        return self.follow(name) if follow else record

    def _change(self, name: str, change: Callable[[Record], Record]) -> Record:
        with database.writing(self.study.folder) as connection:
            record = change(self.study.fetch(connection, name))
            self.study.store(connection, Result(record, None))
        return record
