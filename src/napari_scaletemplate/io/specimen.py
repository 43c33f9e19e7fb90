"""One specimen's landmarks and curves, as a file holds them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry.image import UNNAMED, Image, as_image, transform
from .frames import WORLD_FRAMES, checked_frame, frame_to_indices
from .limits import check_points

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
_LARGEST_COORDINATE = 1e15


@dataclass(frozen=True, eq=False)
class Specimen:
    """Landmarks and curves in a file's own coordinates; `to_indices` puts them on an image.

    Parameters
    ----------
    name
        The specimen's identifier. It need not be unique.
    points
        ``(K, ndim)`` fixed landmarks in `frame`. A missing one is NaN.
    names
        One per landmark: "1", "2" and so on by default. Repeats become "eye", "eye (2)".
    curves
        An ``(n, ndim)`` array for each curve or outline, in `frame`.
    image
        The image's path as the file gives it, which may be another computer's.
    frame
        ``"indices"`` (array order); ``"y-down"`` or ``"y-up"`` (x, y in pixels);
        ``"calibrated"`` (ImageJ's scaled x, y); ``"world"``, ``"RAS"`` or ``"LPS"`` (x, y, z).
    scale
        Real units per unit of `points`.
    closed
        Whether each curve is a closed outline. By default none is.
    columns
        Further ``(K,)`` values by heading, such as uncertainties, for formats with room for them.
    shape, affine
        Those of the image, if known. With `shape`, points can change frame.
    source
        The file that the specimen was read from.
    """

    name: str
    points: np.ndarray
    names: Sequence[str] = ()
    curves: Sequence[np.ndarray] = ()
    image: str | None = None
    frame: str = "y-down"
    scale: float | None = None
    closed: Sequence[bool] = ()
    columns: Mapping[str, Any] = field(default_factory=dict)
    shape: tuple[int, ...] | None = None
    affine: np.ndarray | None = None
    source: Path | None = None

    def __post_init__(self) -> None:
        points = self._checked(self.points)
        check_points(1, len(points))
        names = () if self.names is None else tuple(map(str, self.names))
        tidied = {
            "name": _one_line(str(self.name)),
            "points": points,
            "names": _distinct(names or ("",) * len(points)),
            "curves": tuple(self._checked(curve) for curve in self.curves),
            "image": _one_line(str(self.image or "")) or None,
            "frame": checked_frame(self.frame),
            "closed": tuple(map(bool, self.closed)) or (False,) * len(self.curves),
        }
        for name, value in tidied.items():
            object.__setattr__(self, name, value)
        for what, values in [("names", self.names), *self.columns.items()]:
            if len(values) != len(points):
                raise ValueError(f"{self} has {len(points)} landmarks but {len(values)} {what}")
        if len(self.closed) != len(self.curves):
            raise ValueError(f"{self} needs one `closed` flag for each curve")
        if any(curve.shape[1] != self.ndim for curve in self.curves):
            raise ValueError(f"{self} mixes 2D and 3D points")
        if self.scale is not None and not 0 < self.scale < np.inf:
            raise ValueError(f"the scale of {self} must be positive, not {self.scale}")

    def _checked(self, values: Any) -> np.ndarray:
        points = np.array(values, float)
        if points.ndim != 2 or points.shape[1] not in (2, 3):
            raise ValueError(f"{self} has points of shape {points.shape}, not (K, 2) or (K, 3)")
        if (np.abs(points) > _LARGEST_COORDINATE).any():
            raise ValueError(f"{self} has a coordinate that is infinite or absurdly large")
        points[np.isnan(points).any(1)] = np.nan
        return points

    def __str__(self) -> str:
        return f"specimen {self.name!r}"

    @property
    def ndim(self) -> int:
        return self.points.shape[1]

    @property
    def missing(self) -> np.ndarray:
        """Whether each landmark is missing, ``(K,)``."""
        return np.isnan(self.points[:, 0])

    @property
    def is_numbered(self) -> bool:
        """Whether the landmarks have no names beyond their places in the list."""
        return self.names == _distinct(("",) * len(self.points))

    def to_indices(self, image: Any) -> np.ndarray:
        """The landmarks as ``(K, ndim)`` array indices of `image`, an `Image` or an array."""
        return self.on(image).points

    def on(self, image: Any) -> "Specimen":
        """The same specimen in the array indices of `image`, whose geometry it remembers."""
        image = image if isinstance(image, Image) else as_image(image, self.ndim)
        specimen = self._flattened() if image.ndim < self.ndim else self
        if specimen.ndim != image.ndim:
            raise ValueError(f"{self} is {self.ndim}D, but {image.name} is {image.ndim}D")
        path = image.name if image.name != UNNAMED else self.image
        placed = replace(specimen, image=path, shape=image.shape, affine=image.affine)
        return placed.in_frame("indices")

    def in_frame(self, frame: str) -> "Specimen":
        """The same specimen in another frame. This needs the image's `shape`."""
        if frame == self.frame:
            return self
        if self.shape is None:
            raise ValueError(f"{self} needs its image to go from {self.frame} to {frame}")
        affine = np.eye(self.ndim + 1) if self.affine is None else np.asarray(self.affine)
        old, new = (
            frame_to_indices(checked_frame(name), self.shape, affine, self.image or "")
            for name in (self.frame, frame)
        )
        return self.transformed(np.linalg.solve(new, old), frame)

    def transformed(self, matrix: np.ndarray, frame: str) -> "Specimen":
        """Landmarks and curves alike, put through a homogeneous matrix into `frame`."""
        curves = [transform(matrix, curve) for curve in self.curves]
        return replace(self, points=transform(matrix, self.points), curves=curves, frame=frame)

    def _flattened(self) -> "Specimen":
        """Slicer gives the points of a 2D picture a constant z, which is dropped."""
        depths = np.concatenate([self.points, *self.curves])[:, 2]
        depths = depths[~np.isnan(depths)]
        if self.frame in WORLD_FRAMES and np.allclose(depths, depths[:1], atol=1e-3):
            return self.transformed(np.eye(4)[[0, 1, 3]], self.frame)
        return self


def shared_names(specimens: Sequence[Specimen]) -> Sequence[str]:
    """The landmark names of specimens that are to fill one table."""
    first = specimens[0]
    for other in specimens:
        if other.points.shape != first.points.shape:
            raise ValueError(
                f"{other} has {len(other.points)} landmarks where {first} has "
                f"{len(first.points)}, and this format needs equal counts"
            )
        if other.names != first.names and set(other.names) == set(first.names):
            raise ValueError(f"{other} lists its landmarks in another order than {first}")
    if not len(first.points):
        raise ValueError("there are no landmarks, and this format holds nothing else")
    return first.names


def _one_line(text: str) -> str:
    return unicodedata.normalize("NFC", _UNPRINTABLE.sub(" ", text)).strip()


@lru_cache(maxsize=16)
def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    uses: dict[str, int] = {}
    for number, given in enumerate(names, 1):
        name = base = _one_line(given) or str(number)
        while name in uses:
            uses[base] += 1
            name = f"{base} ({uses[base]})"
        uses[name] = 1
    return tuple(uses)
