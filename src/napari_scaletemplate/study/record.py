"""What a study remembers about one image."""

import json
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ..geometry.image import transform, unit_name

State = Literal["unreviewed", "example", "corrected", "accepted", "rejected"]
LEAST_VISIBLE = 0.5


class Size(NamedTuple):
    """A label's area or volume in world units, with its central 90% interval."""

    label: int
    size: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Record:
    """The landmarks of one image, who placed them, and how sure they are.

    Attributes
    ----------
    name
        The image's path below the study's image folder.
    points, covariances
        ``(K, ndim)`` and ``(K, ndim, ndim)``, in array indices. A person's point has no spread.
    visible
        ``(K,)``, the probability that each landmark can be seen; 0 or 1 once a person has said.
    by_person
        ``(K,)``, whether a person placed the landmark or marked it as missing.
    doubts, doubt
        How much each landmark, and the image, needs checking. Comparable across a study.
    detected
        Whether the model found the object. `found` also heeds the review.
    shape, affine, unit, checksum
        Those of the image.
    sizes, painted
        Of the labels, if the model has outlines, and whether a person has painted on them.
    """

    name: str
    points: np.ndarray
    covariances: np.ndarray
    visible: np.ndarray
    by_person: np.ndarray
    doubts: np.ndarray
    doubt: float
    detected: bool
    mirrored: bool
    shape: tuple[int, ...]
    affine: np.ndarray
    unit: str | None
    checksum: int
    sizes: tuple[Size, ...] = ()
    painted: bool = False
    state: State = "unreviewed"

    @property
    def found(self) -> bool:
        """Whether the image shows the object, by a person's word if there is one."""
        return self.state in ("accepted", "example") or (self.detected and self.state != "rejected")

    @property
    def missing(self) -> np.ndarray:
        """``(K,)``, the landmarks whose positions are not to be used as measurements."""
        trusted = self.found | (self.by_person & (self.state != "rejected"))
        return ~trusted | (self.visible < LEAST_VISIBLE)

    @property
    def measured(self) -> np.ndarray:
        """`points`, with NaN where `missing`."""
        return np.where(self.missing[:, None], np.nan, self.points)

    @property
    def pixels(self) -> tuple[tuple[int, ...], int]:
        """Equal for the same image, whatever its name."""
        return self.shape, self.checksum

    @property
    def world(self) -> np.ndarray:
        return transform(self.affine, self.points)

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:-1, :-1], axis=0)

    @property
    def unit_name(self) -> str:
        return unit_name(self.unit, self.affine)

    @property
    def spread(self) -> np.ndarray:
        """``(K,)``, the root-mean-square uncertainty of each position, in world units."""
        linear = self.affine[:-1, :-1]
        return np.sqrt(np.einsum("ij,kjl,il->k", linear, self.covariances, linear))

    @property
    def marks(self) -> dict[int, np.ndarray | None]:
        """What a person has said: a position for each landmark, or None if it is missing."""
        rows = np.flatnonzero(self.by_person).tolist()
        return {row: self.points[row] if self.visible[row] else None for row in rows}

    def marked(self, marks: dict[int, np.ndarray | None]) -> "Record":
        """This record with a person's `marks` laid over it."""
        points, covariances = self.points.copy(), self.covariances.copy()
        visible, by_person, doubts = self.visible.copy(), self.by_person.copy(), self.doubts.copy()
        for row, point in marks.items():
            visible[row], by_person[row], doubts[row] = point is not None, True, 0
            if point is not None:
                points[row], covariances[row] = point, 0
        return replace(
            self,
            points=points,
            covariances=covariances,
            visible=visible,
            by_person=by_person,
            doubts=doubts,
        )

    def to_json(self) -> str:
        """Everything but the name, which changes when a study's image folder widens."""
        data = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return json.dumps(data, default=lambda array: array.tolist(), separators=(",", ":"))

    @classmethod
    def from_json(cls, name: str, text: str) -> "Record":
        try:
            data: dict[str, Any] = json.loads(text)
            for key in ("points", "covariances", "visible", "doubts", "affine"):
                data[key] = np.array(data[key], float)
            data["by_person"] = np.array(data["by_person"], bool)
            data["shape"] = tuple(data["shape"])
            data["sizes"] = tuple(Size(*size) for size in data["sizes"])
            return cls(name, **data)
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(f"the stored result for {name} is damaged: {error}") from error
