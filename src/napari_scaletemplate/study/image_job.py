"""The work on one image, from its file to its record. It touches no study, and runs anywhere."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..geometry.image import Image
from ..io.images import labels_name, read_image, write_labels
from ..model.model import Model
from ..model.posterior import Posterior
from .folder import stamp
from .record import Record, Size

Marks = dict[int, np.ndarray | None]


class Result(NamedTuple):
    """A record, and the bytes of its label image's file if the model has outlines."""

    record: Record
    labels: bytes | None


class Outcome(NamedTuple):
    """What became of an image: a result, or the cause of there being none."""

    stamp: str
    result: Result | None
    error: str | None = None


def locate_record(model: Model, name: str, image: Image, marks: Marks) -> Result:
    """Locate the landmarks that a person's `marks` leave open."""
    posterior = _posterior(model, image, marks)
    labels: bytes | None = None
    sizes: tuple[Size, ...] = ()
    if model.labeller is not None:
        labels, sizes = labels_file(posterior.labels(), posterior.image, name), _sizes(posterior)
    record = Record(
        name,
        posterior.points,
        posterior.covariances,
        posterior.visible,
        by_person=np.zeros(len(model.names), bool),
        # In the template's units, so that a larger picture does not seem more doubtful.
        doubts=posterior.spread / posterior.view.pose.zoom,
        doubt=float(posterior.doubt),
        detected=bool(posterior.found),
        mirrored=bool(posterior.mirrored),
        shape=image.shape,
        affine=image.affine,
        unit=image.unit,
        checksum=image.checksum(),
        sizes=sizes,
    )
    return Result(record.marked(marks), labels)


def _posterior(model: Model, image: Image, marks: Marks) -> Posterior:
    pinned: dict[int | str, np.ndarray] = {k: p for k, p in marks.items() if p is not None}
    chain = model.chain(image, pinned=pinned)
    for row in (row for row in marks if row not in pinned):
        chain.hide(row)
    return chain.posterior()


def labels_file(labels: np.ndarray, image: Image, name: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="scaletemplate-") as folder:
        path = Path(folder, labels_name(name, image.ndim))
        write_labels(path, labels, image)
        return path.read_bytes()


def _sizes(posterior: Posterior) -> tuple[Size, ...]:
    segmentation = posterior.segmentation
    return tuple(
        Size(int(label), float(np.median(sizes)), *map(float, segmentation.interval(label)))
        for label, sizes in segmentation.physical_sizes.items()
    )


@dataclass(frozen=True)
class ImageJob:
    """Locates images by their names below `root`. An image that is an example keeps its points."""

    model: Model
    root: Path
    examples: tuple[Record, ...]

    def __call__(self, name: str) -> Outcome:
        seen = stamp(self.root / name)  # Before reading, so that a change meanwhile is noticed.
        try:
            return Outcome(seen, self._locate(name))
        except (ValueError, OSError) as error:
            return Outcome(seen, None, str(error))
        except Exception as error:  # One odd image must not stop thousands of others.
            return Outcome(seen, None, f"{self.root / name}: {error!r}")

    def _locate(self, name: str) -> Result:
        image = read_image(self.root / name)
        pixels = image.shape, image.checksum()
        for example in self.examples:
            if example.pixels == pixels:
                record, labels = locate_record(self.model, name, image, example.marks)
                return Result(replace(record, state="example"), labels)
        return locate_record(self.model, name, image, {})
