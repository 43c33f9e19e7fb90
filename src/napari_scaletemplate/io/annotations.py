"""Annotations on disk, paired with their images and made ready for fitting."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import affine_transform

from ..geometry.image import Image
from ..geometry.mesh import polygon_cells
from ..geometry.raster import fill
from ..storage import PathLike
from .errors import naming
from .images import find_images, images_below, read_image, read_labels
from .landmarks import landmark_files, read_specimens
from .matching import describe, match_landmarks, slide_curves
from .names import IMAGE_SUFFIXES, NIBABEL_SUFFIXES, NRRD_SUFFIXES, has_suffix
from .pairing import ImageFolder
from .specimen import Specimen
from .text import without_code

# A point may lie off its image by this share of the longest side.
_MARGIN = 0.02


@dataclass(frozen=True)
class Annotations:
    """Example images with their landmarks, ``(K, ndim)`` array indices, or their label images.

    `curves` lists the landmarks along each curve. `specimens` are the landmarks' records.
    """

    images: list[Image]
    landmarks: list[np.ndarray] | None = None
    labels: list[np.ndarray] | None = None
    names: list[str] | None = None
    curves: list[list[int]] = field(default_factory=list)
    specimens: list[Specimen] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        return [Path(image.name) for image in self.images]

    @property
    def fit_arguments(self) -> dict[str, Any]:
        """What to pass after the images: ``fit(examples.images, **examples.fit_arguments)``."""
        if self.labels is not None:
            return {"labels": self.labels}
        curves = {"curves": self.curves} if self.curves else {}
        return {"landmarks": self.landmarks, "names": self.names, **curves}


def read_annotations(
    path: PathLike,
    images_folder: PathLike | None = None,
    *,
    labels: Iterable[int] | None = None,
    frame: str | None = None,
) -> Annotations:
    """Read a landmark file, a folder of them, or label images, and the images they belong to.

    Records with nothing placed are passed over. Curves become sliding landmarks, and files
    of closed outlines alone become label images.

    Parameters
    ----------
    images_folder
        Where the images are, at any depth. Landmark files look beside themselves by default.
    labels
        The label values to keep; by default all.
    frame
        What the coordinates mean, for files that do not say; see `Specimen`.
    """
    path = Path(path)
    root = None if images_folder is None else Path(images_folder)
    if has_suffix(path, IMAGE_SUFFIXES) or (path.is_dir() and _holds_label_images(path, root)):
        found = _read_label_images(path, root)
    else:
        found = _read_landmarks(path, root, frame)
    return found if labels is None else _keeping(found, list(labels), path)


def _holds_label_images(folder: Path, root: Path | None) -> bool:
    """Label images may have a few notes among them, such as a data set's description."""
    if not (notes := landmark_files(folder)):
        return True
    if root is None or root.resolve().is_relative_to(folder.resolve()):
        return False
    return len(list(images_below(folder))) > 2 * len(notes)


def _read_landmarks(path: Path, root: Path | None, frame: str | None) -> Annotations:
    # geomorph fills the records that are yet to be digitised with zeros.
    specimens = [s for s in read_specimens(path) if s.curves or np.nan_to_num(s.points).any()]
    if not specimens:
        raise ValueError(f"{path}: no landmarks are placed")
    folder = ImageFolder(root or (path if path.is_dir() else path.parent))
    read = cache(read_image)
    images = [read(_image_of(specimen, folder)) for specimen in specimens]
    specimens = [
        _placed(replace(specimen, frame=frame or specimen.frame), image)
        for specimen, image in zip(specimens, images, strict=True)
    ]
    if len({image.ndim for image in images}) > 1:
        raise ValueError(f"{path}: some of the images are 2D and some 3D")
    if all(s.missing.all() and all(s.closed) and s.ndim == 2 for s in specimens):
        return Annotations(images, labels=[_filled(specimen) for specimen in specimens])
    specimens, curves = slide_curves(match_landmarks(specimens))
    landmarks, names = [specimen.points for specimen in specimens], list(specimens[0].names)
    return Annotations(images, landmarks, None, names, curves, specimens)


def _image_of(specimen: Specimen, folder: ImageFolder) -> Path:
    source = specimen.source
    with naming(source):
        found = folder.find_for(specimen)
    if found is None:
        wanted = specimen.image or f"named like {specimen.name!r}"
        raise FileNotFoundError(f"{source}: there is no image {wanted} in {folder.root}")
    return found


def _placed(specimen: Specimen, image: Image) -> Specimen:
    if specimen.frame.startswith("y-"):  # tpsDig's mark for "missing" survives many conversions
        specimen = replace(specimen, points=without_code(specimen.points, -1))
    with naming(specimen.source):
        placed = specimen.on(image)
    points = np.concatenate([placed.points, *placed.curves])
    outside = ~image.contains(points, _MARGIN * max(image.shape)) & ~np.isnan(points[:, 0])
    if outside.any():
        size = " x ".join(map(str, image.shape))
        raise ValueError(
            f"{describe(placed)} has {outside.sum()} points outside the image (shape {size}) when "
            f"read as {specimen.frame}; are they scaled, in another frame, or of a turned photo?"
        )
    return placed


def _filled(specimen: Specimen) -> np.ndarray:
    """A label image in which the first outline is label 1, and so on."""
    labels = np.zeros(specimen.shape or (), np.uint16)
    for value, outline in enumerate(specimen.curves, 1):
        if len(corners := outline[~np.isnan(outline[:, 0])]):
            labels[fill(corners, polygon_cells(len(corners)), labels.shape)] = value
    return labels


def _read_label_images(path: Path, root: Path | None) -> Annotations:
    files = find_images(path)
    if root is None:
        raise ValueError(f"{path}: these are label images, so name the folder of their images")
    if root.resolve() != path.resolve():
        inside = root.resolve() if root.resolve().is_relative_to(path.resolve()) else None
        files = [file for file in files if not (inside and file.resolve().is_relative_to(inside))]
    if not files:
        raise FileNotFoundError(f"{path}: there are no label images here")
    folder = ImageFolder(root, leaving_out=files)
    images, labels = [], []
    for file in files:
        with naming(file):
            found = folder.find_within(str(file))
        if found is None:
            raise FileNotFoundError(f"{file}: there is no image of that name in {root}")
        images.append(read_image(found))
        labels.append(_on_grid(read_labels(file), images[-1]))
    return Annotations(images, labels=labels)


def _on_grid(labels: Image, image: Image) -> np.ndarray:
    """Labels in the image's array. Slicer crops its segmentations, and converters turn them."""
    same_shape = labels.shape == image.shape
    # A label volume saved without the image's header has an affine that means nothing.
    is_placed = (
        has_suffix(labels.name, NIBABEL_SUFFIXES + NRRD_SUFFIXES)
        and labels.ndim == image.ndim
        and labels.affine[:-1, -1].any()
    )
    if not is_placed:
        if not same_shape:
            raise ValueError(
                f"{labels.name} has shape {labels.shape}, but {image.name} has {image.shape}"
            )
        return np.asarray(labels.array)
    to_labels = np.linalg.solve(labels.affine, image.affine)
    if same_shape and np.allclose(to_labels, np.eye(image.ndim + 1), atol=1e-2):
        return np.asarray(labels.array)
    moved = affine_transform(
        labels.array, to_labels, output_shape=image.shape, order=0, mode="grid-constant"
    )
    if not moved.any():
        raise ValueError(f"{labels.name}: by its affine, none of the labels lie on {image.name}")
    return np.asarray(moved)


def _keeping(found: Annotations, values: Sequence[int], path: Path) -> Annotations:
    if found.labels is None:
        raise ValueError(f"{path}: these are landmarks, so there are no labels to pick")
    for value in values:
        if not any((labels == value).any() for labels in found.labels):
            raise ValueError(f"{path}: no label image has the label {value}")
    return replace(found, labels=[labels * np.isin(labels, values) for labels in found.labels])
