"""What the Template editor edits: a template, and its nodes' places in further examples."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..geometry.pose import fit_pose
from ..io.specimen import Specimen
from ..template import edits
from ..template.template import Template
from .file_axes import in_file_order
from .sheet import Sheet


@dataclass(frozen=True)
class Marking:
    """Where nodes lie on a sheet, in its array indices. `missing` ones cannot be seen there."""

    sheet: Sheet
    positions: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    missing: frozenset[str] = frozenset()

    def moved(self, points: Mapping[str, Iterable[float]]) -> "Marking":
        positions = {name: tuple(map(float, point)) for name, point in points.items()}
        return Marking(self.sheet, {**self.positions, **positions}, self.missing - set(points))

    def renamed(self, names: Mapping[str, str]) -> "Marking":
        """Keep only the nodes in `names`, which gives each its new name."""
        positions = {names[old]: point for old, point in self.positions.items() if old in names}
        missing = frozenset(names[old] for old in self.missing if old in names)
        return Marking(self.sheet, positions, missing)

    def landmarks(self, names: Sequence[str]) -> np.ndarray:
        """``(K, ndim)``, with NaN for nodes that are missing or were added since."""
        nowhere = (np.nan,) * self.sheet.ndim
        return np.array(
            [nowhere if n in self.missing else self.positions.get(n, nowhere) for n in names]
        )

    def specimen(self, names: tuple[str, ...]) -> Specimen:
        layer, image = self.sheet.layer, self.sheet.image()
        path = layer.metadata.get("path", layer.source.path)
        place = {"image": path, "shape": image.shape, "affine": image.affine}
        specimen = Specimen(self.sheet.name, self.landmarks(names), names, frame="indices", **place)
        return in_file_order(specimen, layer)

    def placed(self, template: Template) -> Template:
        """The template on this sheet. Nodes that were added since follow the others."""
        points = replace(self, missing=frozenset()).landmarks(template.names)
        guesses = template.points
        if np.isfinite(points).any():
            guesses = fit_pose(guesses, points)(guesses)
        return template.moved(np.where(np.isnan(points), guesses, points))


@dataclass(frozen=True)
class Draft:
    """A template, its further `examples`, and any `proposal` that is being corrected.

    While there is a proposal, moving and removing nodes concern it and not the template.
    """

    template: Template = field(default_factory=Template)
    examples: tuple[Marking, ...] = ()
    proposal: Marking | None = None

    @property
    def shown(self) -> Template:
        return self.template if self.proposal is None else self.proposal.placed(self.template)

    def edited(self, template: Template, renamed: Mapping[str, str] | None = None) -> "Draft":
        """With a changed template. Markings forget the nodes that it no longer has."""
        template.check(finished=False)
        if self.proposal is not None and len(template.nodes) != len(self.template.nodes):
            raise ValueError("add or discard this example before adding nodes to the template")
        names = {name: name for name in template.names} | dict(renamed or {})
        examples = (example.renamed(names) for example in self.examples)
        proposal = self.proposal and self.proposal.renamed(names)
        return Draft(template, tuple(e for e in examples if e.positions), proposal)

    def moved(self, points: Mapping[str, Iterable[float]]) -> "Draft":
        checked = self.edited(edits.move_nodes(self.template, points))
        if self.proposal is None:
            return checked
        return replace(self, proposal=self.proposal.moved(points))

    def without(self, names: Sequence[str]) -> "Draft":
        if self.proposal is None:
            return self.edited(edits.remove_nodes(self.template, names))
        missing = self.proposal.missing | set(names)
        return replace(self, proposal=replace(self.proposal, missing=missing))

    def accepted(self) -> "Draft":
        """With the proposal as an example, in place of any earlier one on its sheet."""
        if self.proposal is None:
            raise ValueError("propose points on another image first")
        if np.isnan(self.proposal.landmarks(self.template.names)).all():
            raise ValueError(f"every node is marked missing in {self.proposal.sheet.name}")
        others = (example for example in self.examples if example.sheet != self.proposal.sheet)
        return Draft(self.template, (*others, self.proposal))
