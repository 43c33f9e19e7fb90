"""The real size of exported specimens."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from ..io.landmarks import read_specimens
from ..io.names import folded, likeness, stem
from ..io.specimen import Specimen
from ..storage import PathLike
from ..template.template import Template
from .record import Record

Ruler = tuple[str, str, float]


class Scales:
    """Gives specimens a scale from one source, by default their images' spacing."""

    def __init__(
        self, template: Template, scale: float | None, ruler: Ruler | None, file: PathLike | None
    ) -> None:
        self.given = [source for source in (scale, ruler, file) if source is not None]
        if len(self.given) > 1:
            raise ValueError("give real size by a scale, a ruler or a file, and by only one")
        self._length = scale if ruler is None else ruler[2]
        if self._length is not None and not 0 < self._length < math.inf:
            raise ValueError(f"a scale or a ruler's length must be positive, not {self._length}")
        self._ends = None if ruler is None else template.indices(ruler[:2])
        if ruler is not None and ruler[0] == ruler[1]:
            raise ValueError(f"a ruler needs two landmarks, not {ruler[0]!r} twice")
        self._listed: dict[str, list[Specimen]] = defaultdict(list)
        for listed in [] if file is None else read_specimens(file):
            self._listed[folded(stem(listed.image or listed.name))].append(listed)
        self._file = file

    def applied(self, specimen: Specimen, record: Record, square: bool) -> Specimen:
        """`specimen` with its scale. With `square`, oblong pixels are stretched to be square."""
        spacing, flat = record.spacing, specimen.ndim == 2
        # Pictures are written in pixels, and volumes in world units.
        step = float(spacing[-1]) if flat else 1.0
        scale = step if flat and record.unit_name != "px" else None
        if self._ends is not None:
            distance = math.dist(*record.world[self._ends])
            usable = distance > 0 and not record.missing[self._ends].any()
            scale = self._length * step / distance if usable and self._length else None
        elif self._length is not None:
            scale = self._length
        elif listed := self._listing(record.name):
            specimen, scale = replace(specimen, name=listed.name), listed.scale or scale
        if flat and not math.isclose(*spacing, rel_tol=1e-4):
            if not square:
                return specimen
            stretch = np.diag([1.0, spacing[0] / spacing[1], 1.0])
            specimen = specimen.in_frame("y-up").transformed(stretch, "y-up")
        return replace(specimen, scale=scale)

    def _listing(self, name: str) -> Specimen | None:
        """The file's specimen whose image's path ends most like `name`."""

        def rank(listed: Specimen) -> tuple[int, bool]:
            return likeness(listed.image or listed.name, name)

        ranked = sorted(self._listed.get(folded(stem(name)), []), key=rank, reverse=True)
        if len(ranked) > 1 and rank(ranked[0]) == rank(ranked[1]):
            raise ValueError(f"{self._file} has several specimens that could be {name}")
        return ranked[0] if ranked else None
