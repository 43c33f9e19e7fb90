"""Traced cores as chains of medial nodes."""

from collections.abc import Sequence

import numpy as np

from ..geometry.image import Image
from ..scalespace.cores import Core
from . import edits
from .from_labels import CORE_SPACING
from .template import Template


def template_from_cores(cores: Sequence[Core], image: Image) -> Template:
    """A figure for each core, of nodes spaced by their scales. Those along a curve are joined."""
    template = Template()
    for number, core in enumerate(cores, 1):
        first, world = len(template.nodes), image.to_world(core.points)
        free = np.ones(len(world), bool)
        while free.any():
            row = free.argmax()
            traits = {"scale": float(core.scales[row]), "polarity": int(core.polarity)}
            template = edits.add_nodes(
                template, [core.points[row]], figure=f"core {number}", **traits
            )
            free &= np.linalg.norm(world - world[row], axis=1) > CORE_SPACING * core.scales[row]
        names = template.names[first:]
        if core.dimension == 1 and len(names) > 1:
            template = edits.join(template, names + names[:1] * (core.closed and len(names) > 2))
    return template
