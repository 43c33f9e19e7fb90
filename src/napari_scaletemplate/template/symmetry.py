"""Letting each example of a symmetric object also teach its mirror image."""

from dataclasses import replace

import numpy as np

from ..geometry.pose import fit_pose
from ..geometry.view import View
from .examples import Example, Examples

# The most that the mean shape may differ from its mirror image, as a share of its radius.
MOST_ASYMMETRY = 0.35


def with_mirror_images(examples: Examples) -> Examples:
    """Append each example reflected, with its left and right nodes exchanged."""
    template = examples.template
    partner = np.arange(len(template.nodes))
    for left, right in map(template.indices, template.pairs):
        partner[left], partner[right] = right, left
    mean = template.points
    flip = fit_pose(mean, mean[partner], mirrored=True)
    gaps = np.linalg.norm(flip(mean) - mean[partner], axis=1)
    if gaps.max() > MOST_ASYMMETRY * examples.radius:
        raise ValueError(
            f"landmark {template.names[gaps.argmax()]} is not the mirror image of its partner, "
            "or, if it has none, is off the midline; check the left-right pairs"
        )
    mirrored = [
        Example(
            View(example.view.pyramid, example.view.pose @ flip),
            flip.inverse()(example.points[partner]),
            example.placed[partner],
        )
        for example in examples.items
    ]
    both = replace(examples, items=(*examples.items, *mirrored))
    return replace(both, template=template.moved(both.shapes.mean(0)))
