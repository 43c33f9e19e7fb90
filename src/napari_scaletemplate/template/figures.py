"""The hierarchy of a template's figures: which hangs from which, and what that does to labels."""

from dataclasses import replace
from graphlib import TopologicalSorter

import numpy as np

from .template import Template


def figure_arcs(template: Template) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Number the figures that have nodes, parents first.

    Returns each node's figure number, and a ``(parent, child)`` pair for each arc.
    """
    order = TopologicalSorter({node.figure: () for node in template.nodes})
    for figure in template.figures:
        order.add(figure.name, figure.parent)
    used = {node.figure for node in template.nodes}
    numbers = {name: n for n, name in enumerate(filter(used.__contains__, order.static_order()))}
    arcs = [
        (numbers[figure.parent], numbers[figure.name])
        for figure in template.figures
        if figure.parent and {figure.name, figure.parent} <= used
    ]
    return np.array([numbers[node.figure] for node in template.nodes]), arcs


def generations(template: Template) -> np.ndarray:
    """How many arcs lie above each node's figure, by the longest path."""
    groups, arcs = figure_arcs(template)
    depths = np.zeros(groups.max() + 1, int)
    for parent, child in sorted(arcs):
        depths[child] = max(depths[child], depths[parent] + 1)
    return depths[groups]


def with_related_outlines(template: Template) -> Template:
    """Add each protrusion's outline to its parent's label, and cut each indentation's out of it.

    An outline belongs to the last-born figure among its nodes.
    """
    groups, outlines = figure_arcs(template)[0], list(template.outlines)
    youngest = [max(template.indices(o.nodes), key=groups.__getitem__) for o in outlines]
    owners = [template.nodes[row].figure for row in youngest]
    for n in np.argsort(groups[youngest], kind="stable"):
        for figure in template.figures:
            attached = figure.name == owners[n] and figure.relation != "neighbour"
            if attached and figure.parent in owners:
                parent = outlines[owners.index(figure.parent)]
                hole = parent.hole != (figure.relation == "indentation")
                outlines[n] = replace(outlines[n], label=parent.label, hole=hole)
    return replace(template, outlines=tuple(outlines))
