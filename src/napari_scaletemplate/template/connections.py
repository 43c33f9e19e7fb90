"""Joining a template's nodes by edges."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from ..geometry.image import transform
from ..geometry.metric import distance
from .template import Edge, Template

MOST_GRAPH_NODES = 4000
NEIGHBOURS = 6
PARENT_LINKS = 2


def connect(template: Template, affine: np.ndarray | None = None) -> Template:
    """Add the edges that make a template one firm graph, keeping those that it has.

    These are the sides of outlines and curves, links from figures to their parents, and the
    minimum spanning tree and nearest neighbours in scale space. `affine` takes the template's
    positions to the world, in which its scales are measured.
    """
    template.check(finished=False)
    check_graph_size(template)
    if len(template.nodes) < 2:
        return template
    sides = [side for curve in template.curves for side in pairwise(curve.nodes)]
    for outline in template.outlines:
        names = outline.nodes
        around = [(names[i], names[j]) for face in outline.faces for i, j in combinations(face, 2)]
        sides += around or pairwise(names + names[:1])
    nodes = world_nodes(template, affine)
    gaps = np.array([distance(node, nodes) for node in nodes])
    tree = minimum_spanning_tree(gaps + 1).nonzero()  # to SciPy, a length of zero is no edge
    nearest = np.argsort(gaps, axis=1, kind="stable")[:, : NEIGHBOURS + 1]
    rows = [*zip(*tree, strict=True), *((i, j) for i, row in enumerate(nearest) for j in row)]
    sides += [(template.names[i], template.names[j]) for i, j in rows]
    return with_edges(link_figures(template, affine), sides)


def check_graph_size(template: Template) -> None:
    if len(template.nodes) > MOST_GRAPH_NODES:
        raise ValueError(f"a graph may have {MOST_GRAPH_NODES} nodes, not {len(template.nodes)}")


def world_nodes(template: Template, affine: np.ndarray | None = None) -> np.ndarray:
    """``(K, ndim + 1)`` positions and scales, the positions taken through `affine`."""
    points = template.points if affine is None else transform(affine, template.points)
    return np.column_stack([points, template.scales])


def with_edges(
    template: Template, ends: Iterable[tuple[str, str]], stiffness: float = 1.0
) -> Template:
    """Join each pair of named nodes that is not joined yet."""
    edges = {frozenset((edge.first, edge.second)): edge for edge in template.edges}
    for first, second in ends:
        if first != second:
            edges.setdefault(frozenset((first, second)), Edge(first, second, stiffness))
    return replace(template, edges=tuple(edges.values()))


def link_figures(template: Template, affine: np.ndarray | None = None) -> Template:
    """Hang each figure's root on its parent's nearest nodes, unless an edge joins the two."""
    owner = {node.name: node.figure for node in template.nodes}
    joined = [{owner[edge.first], owner[edge.second]} for edge in template.edges]
    figures, links = np.array(list(owner.values())), []
    for figure in template.figures:
        own, parents = (np.flatnonzero(figures == name) for name in (figure.name, figure.parent))
        if figure.parent and len(own) and len(parents):
            if {figure.name, figure.parent} in joined:
                continue
            nodes = world_nodes(template, affine)
            gaps = distance(nodes[own, None], nodes[parents])
            root = gaps.min(1).argmin()
            nearest = parents[np.argsort(gaps[root], kind="stable")[:PARENT_LINKS]]
            links += [(template.names[own[root]], template.names[row]) for row in nearest]
    return with_edges(template, links)
