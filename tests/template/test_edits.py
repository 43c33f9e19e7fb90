from collections import Counter

import numpy as np
import pytest

from napari_scaletemplate.template import edits, sketch
from napari_scaletemplate.template.history import History
from napari_scaletemplate.template.template import Curve, Edge, Outline, Template

SQUARE = np.array([[0, 0], [0, 10], [10, 10], [10, 0]], float)


@pytest.fixture
def square():
    nodes = Template.from_points(SQUARE, list("abcd")).nodes
    edges = Edge("a", "b"), Edge("b", "c"), Edge("c", "d")
    return Template(
        nodes, edges, (Outline(tuple("abcd")),), (Curve(("a", "b")),), (), (("a", "d"),)
    )


def test_renaming_reaches_every_reference(square):
    renamed = edits.rename_node(square, "a", "tip")
    assert "'a'" not in repr(renamed)
    assert edits.rename_node(renamed, "tip", "a") == square
    with pytest.raises(ValueError, match="already a node named 'b'"):
        edits.rename_node(square, "a", "b")


def test_removing_a_node_closes_up_what_it_was_in(square):
    left = edits.remove_nodes(square, ["a"])
    assert left.outlines == (Outline(tuple("bcd")),)
    assert (len(left.edges), left.curves, left.pairs) == (2, (), ())
    assert edits.remove_nodes(left, ["b"]).outlines == ()


def test_a_mesh_stays_closed_when_a_node_goes():
    octahedron = Template.from_points([*np.eye(3), *-np.eye(3)])
    faces = tuple((x, y, z) for x in (0, 3) for y in (1, 4) for z in (2, 5))
    template = Template(octahedron.nodes, outlines=(Outline(octahedron.names, 1, faces),))
    (outline,) = edits.remove_nodes(template, ["2"]).outlines
    sides = Counter(frozenset(face) - {corner} for face in outline.faces for corner in face)
    assert (len(outline.faces), set(sides.values())) == (6, {2})


def test_shifting_keeps_a_block_together_and_stops_at_the_end(square):
    assert edits.shift_nodes(square, ["a", "b"], later=True).names == tuple("cabd")
    assert edits.shift_nodes(square, ["a", "b", "d"], later=False).names == tuple("abdc")


def test_edges_are_chosen_between_nodes_or_around_one(square):
    assert [e.stiffness for e in edits.set_stiffness(square, ["a", "b"], 3).edges] == [3, 1, 1]
    assert edits.unjoin(square, ["b"]).edges == (Edge("c", "d"),)
    assert edits.join(square, ["b", "a", "d"]).edges == (*square.edges, Edge("a", "d"))


def test_merging_renumbers_what_would_clash(square):
    merged = edits.merge(square, square)
    merged.check(finished=False)
    assert merged.outlines[1] == Outline(merged.names[4:], label=2)


def test_a_drawn_shape_uses_the_nodes_that_it_passes(square):
    drawn = sketch.add_stroke(square, "path", np.array([[0.5, 0], [5, 5], [10, 9.5]]), reach=1)
    assert drawn.curves[-1] == Curve(("a", "5", "c"))


def test_ellipses_and_lassos_become_outlines_of_few_nodes():
    ellipse = sketch.add_stroke(Template(), "ellipse", SQUARE, reach=0)
    assert np.linalg.norm(ellipse.points - 5, axis=1) == pytest.approx(5)
    turns = np.linspace(0, 2 * np.pi, 900, endpoint=False)
    lasso = sketch.add_stroke(Template(), "polygon", 900 * np.c_[np.sin(turns), np.cos(turns)], 0)
    assert 16 <= len(lasso.nodes) <= sketch.MOST_VERTICES


def test_a_gesture_is_one_step_and_a_new_edit_ends_redo():
    history = History(0)
    for value in (1, 2, 3):
        history.record(value, gesture="slider")
    history.undo()
    assert (history.current, history.can_undo, history.can_redo) == (0, False, True)
    history.record(4)
    assert not history.can_redo
