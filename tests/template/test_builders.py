from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from napari_scaletemplate.geometry.image import Image
from napari_scaletemplate.template.checks import pieces
from napari_scaletemplate.template.connections import connect, link_figures
from napari_scaletemplate.template.figures import generations, with_related_outlines
from napari_scaletemplate.template.from_labels import template_from_labels
from napari_scaletemplate.template.outlines import fill_outlines
from napari_scaletemplate.template.suggestions import snap, suggest
from napari_scaletemplate.template.template import Edge, Figure, Node, Outline, Template


def ball(shape, centre, radius):
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1) <= radius


def joined(template):
    return {frozenset((edge.first, edge.second)) for edge in template.edges}


def test_connect_bridges_distant_clusters_and_keeps_what_was_drawn():
    points = np.random.default_rng(0).normal(size=(24, 2)) + np.repeat([[0], [500]], 12, axis=0)
    points[1] = points[0]
    drawn = replace(
        Template.from_points(points),
        edges=(Edge("3", "4", 7.0),),
        outlines=(Outline(("5", "6", "7", "8")),),
    )
    template = connect(drawn)
    template.check()
    assert len(pieces(template)) == 1
    assert template.edges[0] == drawn.edges[0]
    assert {frozenset(side) for side in ("56", "67", "78", "85")} <= joined(template)


def squares_template(relation):
    corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]])
    inner = (5.5, 5.5) if relation == "indentation" else (5.5, 18.5)
    places = {"body": 0.5 + 20 * corners, "part": inner + 6 * corners}
    nodes = [
        Node(f"{name}{n}", tuple(p), figure=name)
        for name in places
        for n, p in enumerate(places[name])
    ]
    outlines = [
        Outline(tuple(f"{name}{n}" for n in range(4)), label)
        for label, name in enumerate(places, 1)
    ]
    return Template(tuple(nodes), (), tuple(outlines), figures=(Figure("part", "body", relation),))


@pytest.mark.parametrize(
    ("relation", "areas"),
    [("protrusion", [424, 0]), ("indentation", [364, 0]), ("neighbour", [388, 36])],
)
def test_a_figure_adds_to_its_parent_or_cuts_into_it(relation, areas):
    template = with_related_outlines(squares_template(relation))
    labels = fill_outlines(template, template.points, (30, 30))
    assert [(labels == value).sum() for value in (1, 2)] == areas


def test_a_figure_hangs_on_its_parent():
    sides = tuple(
        Edge(f"{name}{n}", f"{name}{n + 1}") for name in ("body", "part") for n in range(3)
    )
    template = replace(squares_template("indentation"), edges=sides)
    template.check()
    assert len(pieces(link_figures(template))) == 1
    assert link_figures(link_figures(template)) == link_figures(template)
    assert generations(template).tolist() == [0] * 4 + [1] * 4


@pytest.mark.parametrize("sign", [1, -1])
def test_suggestions_tell_middles_from_edges_and_corners(sign):
    pixels = ball((200, 300), (100, 50), 10).astype(float)
    pixels[60:, 150:] = 1
    image = Image(sign * ndimage.gaussian_filter(pixels, 0.7), spacing=0.5)
    middle, edge, corner = (
        suggest(image, Node("n", p)) for p in ((100, 50), (140, 149.5), (60, 150))
    )
    assert (middle.feature, middle.polarity) == ("medialness", sign)
    assert middle.scale == pytest.approx(0.5 * 10 / np.sqrt(2), rel=0.25)
    assert edge.feature == "boundariness"
    assert (corner.feature, corner.polarity) == ("cornerness", -sign)


@pytest.mark.parametrize("ndim", [2, 3])
def test_snapping_finds_a_centre_and_does_not_slide_along_an_edge(ndim):
    centre, shape = np.array([40, 30, 35][:ndim]), (60,) * ndim
    blob = Image(ball(shape, centre, 4))
    found = snap(blob, Node("n", tuple(centre + 1.7), 2.5))
    assert found.position == pytest.approx(centre, abs=0.2)
    step = Image(np.indices(shape)[0] > 37)
    found = snap(step, Node("n", tuple(centre), 2.0, "boundariness"))
    assert found.position == pytest.approx([37.5, *centre[1:]], abs=0.4)


def test_a_node_off_the_image_is_named():
    with pytest.raises(ValueError, match="'far'"):
        suggest(Image(np.eye(20)), Node("far", (50, 3)))


def test_the_recipe_finds_the_core_and_corners_of_a_dark_bar():
    masks = np.zeros((2, 80, 140), np.uint8)
    masks[0, 32:48, 20:120] = masks[1, 37:53, 25:125] = 1
    template, points = template_from_labels([Image(1.0 - mask) for mask in masks], masks)
    template.check()
    core = [node for node in template.nodes if node.name.startswith("core")]
    assert len(core) >= 4
    for node in core:
        assert (node.feature, node.polarity) == ("medialness", -1)
        assert node.position[0] == pytest.approx(39.5, abs=1)
        assert node.scale == pytest.approx(8, rel=0.25)
        rows = [
            template.nodes[template.names.index(e.second)].position[0]
            for e in template.edges
            if e.first == node.name
        ]
        assert sorted(rows[:2]) == pytest.approx([31.5, 47.5], abs=1)
    corners = [node for node in template.nodes if node.feature == "cornerness"]
    assert [node.polarity for node in corners] == [1] * 4
    assert np.abs([np.subtract(n.position, (39.5, 69.5)) for n in corners]) == pytest.approx(
        np.tile([8, 50], (4, 1)), abs=2.5
    )
    assert points[1] == pytest.approx(points[0] + 5, abs=1)
