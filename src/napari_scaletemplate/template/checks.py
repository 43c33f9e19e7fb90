"""What makes a template valid. Each error names the node, edge, outline or figure at fault."""

import math
from collections import Counter
from graphlib import CycleError, TopologicalSorter

from scipy.cluster.hierarchy import DisjointSet

from .connections import link_figures
from .template import NODE_FEATURES, RELATIONS, Node, Outline, Template

MOST_NODES = 20_000
MOST_LABEL = 2**31 - 1


def check_template(template: Template, finished: bool) -> None:
    if len(template.nodes) > MOST_NODES:
        raise ValueError(f"a template may have {MOST_NODES} nodes, not {len(template.nodes)}")
    for name, count in Counter(template.names).items():
        if count > 1:
            raise ValueError(f"{count} nodes are named {name!r}")
    for node in template.nodes:
        _check_node(node, template.ndim)
    _check_edges(template)
    _check_figures(template)
    for number, outline in enumerate(template.outlines, 1):
        _check_outline(template, outline, f"outline {number}", finished)
    for number, curve in enumerate(template.curves, 1):
        _check_members(template, curve.nodes, f"curve {number}")
    for pair in template.pairs:
        _check_members(template, pair, f"the pair {pair}")
    if finished and not template.nodes:
        raise ValueError("the template has no nodes")
    if finished and template.edges:
        check_connected(link_figures(template))


def pieces(template: Template) -> list[list[str]]:
    """The names of the nodes in each connected part of the graph, largest part first."""
    parts = DisjointSet(template.names)
    for edge in template.edges:
        parts.merge(edge.first, edge.second)
    members: dict[str, list[str]] = {}
    for name in template.names:
        members.setdefault(parts[name], []).append(name)
    return sorted(members.values(), key=len, reverse=True)


def check_connected(template: Template) -> None:
    main, *others = pieces(template)
    if others:
        raise ValueError(
            f"the template's graph is disconnected: no path of edges joins node {others[0][0]!r} "
            f"to node {main[0]!r}"
        )


def _check_node(node: Node, ndim: int) -> None:
    subject = f"node {node.name!r}"
    if not node.name:
        raise ValueError(f"the node at {node.position} has no name")
    if len(node.position) != ndim or ndim not in (2, 3):
        raise ValueError(
            f"{subject} has {len(node.position)} coordinates; all nodes need 2, or all need 3"
        )
    if not all(map(math.isfinite, node.position)):
        raise ValueError(f"{subject} has the position {node.position}, which is not finite")
    if not 0 < node.scale < math.inf:
        raise ValueError(f"the scale of {subject} must be positive and finite, not {node.scale}")
    if node.feature not in NODE_FEATURES:
        raise ValueError(
            f"{subject} has the feature {node.feature!r}; choose from {', '.join(NODE_FEATURES)}"
        )
    if node.polarity not in (1, -1):
        raise ValueError(f"the polarity of {subject} must be 1 or -1, not {node.polarity}")


def _check_members(template: Template, names: tuple[str, ...], subject: str) -> None:
    try:
        template.indices(names)
    except ValueError as error:
        raise ValueError(f"{subject} has a missing node: {error}") from None
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{subject} uses node {name!r} {count} times")


def _check_edges(template: Template) -> None:
    seen = set()
    for edge in template.edges:
        subject, ends = f"the edge {edge.first!r}-{edge.second!r}", (edge.first, edge.second)
        _check_members(template, ends, subject)
        if not 0 < edge.stiffness < math.inf:
            raise ValueError(
                f"the stiffness of {subject} must be positive and finite, not {edge.stiffness}"
            )
        if frozenset(ends) in seen:
            raise ValueError(f"{subject} is listed twice")
        seen.add(frozenset(ends))


def _check_outline(template: Template, outline: Outline, subject: str, finished: bool) -> None:
    _check_members(template, outline.nodes, subject)
    if not 0 < outline.label <= MOST_LABEL:
        raise ValueError(f"{subject} needs a label from 1 to {MOST_LABEL}, not {outline.label}")
    for face in outline.faces:
        if len(set(face)) != 3 or not all(0 <= corner < len(outline.nodes) for corner in face):
            raise ValueError(f"the face {face} of {subject} does not join three of its nodes")
    if not finished or not template.nodes:
        return
    if len(outline.nodes) <= template.ndim:
        raise ValueError(f"{subject} needs more than {template.ndim} nodes to enclose anything")
    if template.ndim == 3 and not outline.faces:
        raise ValueError(f"{subject} is a surface, so it needs faces")


def _check_figures(template: Template) -> None:
    known = {"", *(figure.name for figure in template.figures)}
    known.update(node.figure for node in template.nodes)
    order: TopologicalSorter[str] = TopologicalSorter()
    for figure in template.figures:
        if not figure.name:
            raise ValueError("a figure has no name")
        if figure.relation not in RELATIONS:
            raise ValueError(
                f"figure {figure.name!r} has the relation {figure.relation!r}; "
                f"choose from {', '.join(RELATIONS)}"
            )
        if figure.parent not in known:
            raise ValueError(f"figure {figure.name!r} has the missing parent {figure.parent!r}")
        order.add(figure.name, figure.parent)
    try:
        order.prepare()
    except CycleError as error:
        raise ValueError(f"figure {error.args[1][0]!r} is its own ancestor") from None
