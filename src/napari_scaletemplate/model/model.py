"""A fitted model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..compute import serial_blas
from ..geometry.image import as_image
from ..geometry.pyramid import Pyramid
from ..storage import PathLike, stored
from ..template.template import Template
from .archive import read_archive, write_archive
from .calibration import Calibration
from .chain import Chain
from .locator import Locator
from .posterior import Posterior

if TYPE_CHECKING:
    from ..evidence.base import NodeEvidence, RegionEvidence
    from ..inference.target import Prior
    from .labeller import Labeller


@stored("example-record")
@dataclass(frozen=True, eq=False)
class ExampleRecord:
    """What a model remembers of an example: its `points` as given, but no pixels and no folder."""

    name: str
    points: np.ndarray
    shape: tuple[int, ...]
    affine: np.ndarray
    unit: str | None
    mirrored: bool
    checksum: int


@stored("model")
@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `fit` returns.

    `template` is the mean shape, in the model's own frame. `reference` is the same template on
    the first example, in its array indices.
    """

    method: str
    prior_name: str | None
    evidence_name: str | None
    drawn: bool
    template: Template
    reference: Template
    examples: tuple[ExampleRecord, ...]
    locator: Locator
    calibration: Calibration
    labeller: Labeller | None

    @property
    def names(self) -> tuple[str, ...]:
        return self.template.names

    @property
    def ndim(self) -> int:
        return self.template.ndim

    @property
    def prior(self) -> Prior:
        return self.locator.prior

    @property
    def evidence(self) -> tuple[NodeEvidence | RegionEvidence, ...]:
        return self.locator.evidence

    @property
    def reference_shape(self) -> tuple[int, ...]:
        return self.examples[0].shape

    @property
    def reference_affine(self) -> np.ndarray:
        return self.examples[0].affine

    def locate(
        self, image: Any, seed: int = 0, pinned: Mapping[int | str, ArrayLike] | None = None
    ) -> Posterior:
        """Find the object in an `Image` or array.

        `pinned` holds landmarks, by index or name, at known array indices; the rest follow.
        """
        return self.chain(image, seed, pinned).posterior()

    def chain(
        self, image: Any, seed: int = 0, pinned: Mapping[int | str, ArrayLike] | None = None
    ) -> Chain:
        """What `locate` runs, as an endless iterator that can be steered."""
        return Chain(self, Pyramid(as_image(image, self.ndim)), seed, pinned)

    def locate_all(self, image: Any, seed: int = 0) -> list[Posterior]:
        """Find every specimen in an image, the best match first."""
        pyramid = Pyramid(as_image(image, self.ndim))
        with serial_blas():
            placements = self.locator.search.find_all(pyramid, self.calibration.fair_match)
        posteriors = (Chain(self, pyramid, seed, placement=p).posterior() for p in placements)
        return [posterior for posterior in posteriors if posterior.found]

    def refit(
        self, images: Any, landmarks: Any = None, labels: Any = None, **options: Any
    ) -> Model:
        """Fit other examples with this model's template, method, prior and evidence."""
        from .fitting import fit

        parts: dict[str, Any] = {
            "method": self.method,
            "prior": self.prior_name,
            "evidence": self.evidence_name,
        }
        template = self.reference
        if landmarks is not None and (self.drawn or template.outlines):
            parts["template"] = template
        elif landmarks is not None:
            curves = [curve.nodes for curve in template.curves]
            parts |= {"names": self.names, "curves": curves, "pairs": template.pairs}
        return fit(images, landmarks, labels, **parts | options)

    def save(self, path: PathLike) -> None:
        """Write the model as one file, which is safe to share."""
        write_archive(path, self)

    def __repr__(self) -> str:
        return (
            f"Model(method={self.method!r}, {len(self.names)} nodes in {self.ndim}D, "
            f"{len(self.examples)} examples)"
        )


def load(path: PathLike) -> Model:
    """Open a saved model. This never runs code from the file."""
    return read_archive(path, Model)
