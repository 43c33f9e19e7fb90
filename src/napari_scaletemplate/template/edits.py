"""Changes to a template. Each returns a new one, and keeps every reference to a node true."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count, pairwise
from typing import Any

from .connections import with_edges
from .template import Curve, Edge, Figure, Node, Outline, Template


def _position(point: Iterable[float]) -> tuple[float, ...]:
    return tuple(float(x) for x in point)


def _free_names(taken: Collection[str]) -> Iterable[str]:
    return (name for name in map(str, count(len(taken) + 1)) if name not in taken)


def add_nodes(template: Template, points: Iterable[Iterable[float]], **traits: Any) -> Template:
    """Append numbered nodes at `points`. `traits` are other fields of `Node`."""
    names = _free_names(set(template.names))
    added = (Node(name, _position(p), **traits) for p, name in zip(points, names, strict=False))
    return replace(template, nodes=(*template.nodes, *added))


def set_nodes(template: Template, names: Sequence[str], **traits: Any) -> Template:
    """Give the named nodes a `scale`, `feature`, `polarity` or `figure`."""
    return update_nodes(template, dict.fromkeys(names, traits))


def move_nodes(template: Template, points: Mapping[str, Iterable[float]]) -> Template:
    return update_nodes(template, {name: {"position": _position(p)} for name, p in points.items()})


def update_nodes(template: Template, changes: Mapping[str, Mapping[str, Any]]) -> Template:
    """Change some fields of some nodes, given by name."""
    nodes = list(template.nodes)
    for row, fields in zip(template.indices(list(changes)), changes.values(), strict=True):
        nodes[row] = replace(nodes[row], **fields)
    return replace(template, nodes=tuple(nodes))


def rename_node(template: Template, old: str, new: str) -> Template:
    template.indices([old])
    if new != old and new in template.names:
        raise ValueError(f"there is already a node named {new!r}")
    return _renamed(template, lambda name: new if name == old else name)


def _renamed(template: Template, new: Callable[[str], str]) -> Template:
    return replace(
        template,
        nodes=tuple(replace(node, name=new(node.name)) for node in template.nodes),
        edges=tuple(replace(e, first=new(e.first), second=new(e.second)) for e in template.edges),
        outlines=tuple(replace(o, nodes=tuple(map(new, o.nodes))) for o in template.outlines),
        curves=tuple(Curve(tuple(map(new, curve.nodes))) for curve in template.curves),
        pairs=tuple((new(left), new(right)) for left, right in template.pairs),
    )


def shift_nodes(template: Template, names: Sequence[str], later: bool) -> Template:
    """Move the named nodes one place along the order, as far as there is room."""
    nodes, step = list(template.nodes), 1 if later else -1
    for row in sorted(template.indices(names), reverse=later):
        if 0 <= row + step < len(nodes) and nodes[row + step].name not in names:
            nodes[row], nodes[row + step] = nodes[row + step], nodes[row]
    return replace(template, nodes=tuple(nodes))


def remove_nodes(template: Template, names: Sequence[str]) -> Template:
    """Remove nodes and their edges. Outlines and curves close up, or go if too little is left."""
    template.indices(names)
    gone = set(names)
    outlines = (_without(outline, gone) for outline in template.outlines)
    curves = (tuple(n for n in curve.nodes if n not in gone) for curve in template.curves)
    return replace(
        template,
        nodes=tuple(node for node in template.nodes if node.name not in gone),
        edges=tuple(edge for edge in template.edges if gone.isdisjoint((edge.first, edge.second))),
        outlines=tuple(o for o in outlines if len(o.nodes) > template.ndim),
        curves=tuple(Curve(nodes) for nodes in curves if len(nodes) > 1),
        pairs=tuple(pair for pair in template.pairs if gone.isdisjoint(pair)),
    )


def _without(outline: Outline, gone: set[str]) -> Outline:
    """A mesh stays closed, because each vertex that goes is merged into a neighbour."""
    faces = [[outline.nodes[corner] for corner in face] for face in outline.faces]
    for name in (name for name in outline.nodes if name in gone):
        heir = next((n for face in faces if name in face for n in face if n != name), name)
        faces = [[heir if n == name else n for n in face] for face in faces]
        faces = [face for face in faces if len(set(face)) == 3]
    rows = {name: row for row, name in enumerate(n for n in outline.nodes if n not in gone)}
    kept = tuple((rows[a], rows[b], rows[c]) for a, b, c in faces)
    return replace(outline, nodes=tuple(rows), faces=kept)


def edges_among(template: Template, names: Collection[str]) -> list[Edge]:
    """The edges between the named nodes or, if there is only one, the edges that meet it."""
    needed = min(len(names), 2) or 1
    return [e for e in template.edges if (e.first in names) + (e.second in names) >= needed]


def join(template: Template, names: Sequence[str], stiffness: float = 1.0) -> Template:
    """Join each named node to the next, unless they are joined already."""
    if len(names) < 2:
        raise ValueError("select at least two nodes to join")
    return with_edges(template, pairwise(names), stiffness)


def unjoin(template: Template, names: Sequence[str]) -> Template:
    """Remove the `edges_among` the named nodes."""
    gone = set(edges_among(template, names))
    return replace(template, edges=tuple(edge for edge in template.edges if edge not in gone))


def set_stiffness(template: Template, names: Sequence[str], stiffness: float) -> Template:
    """Stiffen or loosen the `edges_among` the named nodes."""
    chosen = set(edges_among(template, names))
    edges = (replace(e, stiffness=stiffness) if e in chosen else e for e in template.edges)
    return replace(template, edges=tuple(edges))


def group(
    template: Template,
    names: Sequence[str],
    figure: str,
    parent: str = "",
    relation: str = "neighbour",
) -> Template:
    """Put nodes in a figure, and say how it lies to its parent. No name takes them out of any."""
    figures = {known.name: known for known in template.figures}
    if figure:
        figures[figure] = Figure(figure, parent, relation)
    return replace(set_nodes(template, names, figure=figure), figures=tuple(figures.values()))


def add_outline(template: Template, names: Sequence[str]) -> Template:
    """Close a polygon through the named nodes, around a label of its own."""
    if len(names) < 3 or template.ndim != 2:
        raise ValueError("a polygon needs three nodes in 2D; in 3D, import a Labels layer")
    label = max((outline.label for outline in template.outlines), default=0) + 1
    return replace(template, outlines=(*template.outlines, Outline(tuple(names), label)))


def add_curve(template: Template, names: Sequence[str]) -> Template:
    """Run a curve through the named nodes; all but its ends may slide along it."""
    if len(names) < 2:
        raise ValueError("a curve needs at least two nodes")
    return replace(template, curves=(*template.curves, Curve(tuple(names))))


def merge(template: Template, other: Template) -> Template:
    """Add all of `other`. Its nodes and labels are renumbered where they would clash."""
    taken = set(template.names)
    clashes = [name for name in other.names if name in taken]
    fresh = dict(zip(clashes, _free_names(taken | set(other.names)), strict=False))
    other = _renamed(other, lambda name: fresh.get(name, name))
    labels = {outline.label for outline in template.outlines}
    offset = max(labels) if labels & {outline.label for outline in other.outlines} else 0
    outlines = (replace(outline, label=outline.label + offset) for outline in other.outlines)
    figures = {figure.name: figure for figure in (*other.figures, *template.figures)}
    return Template(
        (*template.nodes, *other.nodes),
        (*template.edges, *other.edges),
        (*template.outlines, *outlines),
        (*template.curves, *other.curves),
        tuple(figures.values()),
        (*template.pairs, *other.pairs),
    )
