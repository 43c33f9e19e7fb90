from contextlib import suppress

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as some
from napari.components import ViewerModel
from napari.utils.notifications import notification_manager

import napari_scaletemplate as st
from napari_scaletemplate.layers import recovery
from napari_scaletemplate.layers.documents import read_template
from napari_scaletemplate.layers.editor import EditorSession
from napari_scaletemplate.layers.readers import open_path
from napari_scaletemplate.layers.writers import save_template
from napari_scaletemplate.scalespace.cores import trace_core
from napari_scaletemplate.template import edits, sketch
from napari_scaletemplate.template.outlines import fill_outlines

TRIANGLE = np.array([[20, 20], [20, 60], [60, 40]], float)


@pytest.fixture(autouse=True)
def own_recovery_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(recovery, "recovery_folder", lambda: tmp_path / "unsaved")


def editor(pixels, **options):
    viewer = ViewerModel()
    return EditorSession(viewer, viewer.add_image(pixels, name="first", **options))


EDITS = [
    lambda s, names, point: s.canvas.nodes.add(point),
    lambda s, names, point: s.canvas.nodes.remove(s.template.indices(names).tolist()),
    lambda s, names, point: s.move(dict.fromkeys(names, point)),
    lambda s, names, point: [s.rename(name, str(int(point[0]))) for name in names],
    lambda s, names, point: s.join(),
    lambda s, names, point: s.unjoin(),
    lambda s, names, point: s.rescale(1.5),
    lambda s, names, point: s.edit(edits.shift_nodes, names, bool(point[0] > 40)),
    lambda s, names, point: s.edit(edits.set_nodes, names, feature="cornerness", polarity=-1),
    lambda s, names, point: s.edit(edits.set_stiffness, names, point[0]),
    lambda s, names, point: s.edit(edits.group, names, "limb"),
    lambda s, names, point: s.edit(edits.add_curve, names),
    lambda s, names, point: s.canvas.shapes.add_polygons([TRIANGLE + point]),
    lambda s, names, point: s.undo(),
    lambda s, names, point: s.redo(),
]


def test_any_edits_undone_restore_the_template_and_the_layers_follow():
    session = editor(np.zeros((80, 80)))
    session.draw([("polygon", TRIANGLE)])
    first = session.draft
    place = some.tuples(some.integers(0, 79), some.integers(0, 79))
    step = some.tuples(some.sampled_from(EDITS), some.sets(some.integers(0, 5), max_size=3), place)

    @settings(max_examples=10, deadline=None, derandomize=True, phases=[Phase.generate])
    @given(some.lists(step, min_size=4, max_size=8))
    def check(steps):
        session.history = type(session.history)(first)
        session.undo()
        for change, rows, point in steps:
            session.select(name for row, name in enumerate(session.template.names) if row in rows)
            with suppress(ValueError):
                change(session, session.selection, np.array(point, float))
            session.template.check(finished=False)
            assert session.canvas.nodes.data.tolist() == session.template.points.tolist()
            assert len(session.canvas.shapes.data) == len(sketch.strokes(session.template))
        last, undone = session.template, 0
        while session.history.can_undo:
            session.undo()
            undone += 1
        assert session.template == first.template
        for _ in range(undone):
            session.history.redo()
        assert session.template == last

    check()


def test_a_refused_edit_is_taken_back_with_a_notification():
    session = editor(np.zeros((80, 80)))
    session.add(TRIANGLE)
    session.canvas.shapes.add_lines([[[20, 20], [20.5, 20]]])
    assert "two nodes" in notification_manager.records[-1].message
    assert (session.template.edges, session.canvas.shapes.data) == ((), [])


def test_a_template_can_be_edited_after_its_image_has_gone():
    session = editor(np.zeros((80, 80)))
    session.add(TRIANGLE[:1])
    session.use_image(None)
    for point in TRIANGLE[1:]:
        session.canvas.nodes.add(point)
    np.testing.assert_array_equal(session.template.points, TRIANGLE)


def test_circles_show_scales_in_world_units_and_follow_the_image():
    session = editor(np.zeros((80, 80)), scale=(0.5, 0.5))
    session.add(TRIANGLE)
    nodes, image = session.canvas.nodes, session.sheet.layer
    nodes.size = [12, 8, 4]
    assert session.template.scales.tolist() == [3, 2, 1]
    image.rotate, image.translate = 30, (5, 7)
    assert nodes.data_to_world(TRIANGLE[0]) == pytest.approx(image.data_to_world(TRIANGLE[0]))


def test_unsaved_work_outlives_its_layers_and_its_session(tmp_path):
    crashed = editor(np.zeros((80, 80)))
    crashed.draw([("polygon", TRIANGLE)])
    crashed.canvas.remove()
    crashed.show()
    np.testing.assert_array_equal(crashed.viewer.layers["template"].data, TRIANGLE)

    session = editor(np.zeros((80, 80)))
    session.recover()
    assert session.template == crashed.template
    session.save(tmp_path / "kept.template.json")
    assert not list(recovery.recovery_folder().iterdir())
    session.remove(["1"])
    session.open(tmp_path / "kept.template.json")
    assert session.template == crashed.template


def test_layers_and_files_are_imported_into_the_images_indices(tmp_path):
    session = editor(np.zeros((80, 80)), scale=(2, 2), translate=(10, 0))
    viewer, world = session.viewer, TRIANGLE * 2 + (10, 0)
    session.assistant.import_layer(viewer.add_points(world, features={"name": list("abc")}))
    session.assistant.import_layer(viewer.add_shapes([world[::-1]], shape_type="path"))
    assert session.template.names[:3] == tuple("abc")
    assert session.template.points == pytest.approx(np.r_[TRIANGLE, TRIANGLE[::-1]])
    assert len(session.template.curves) == 1

    session.save_examples(tmp_path / "marks.csv")
    other = editor(np.zeros((80, 80)))
    other.assistant.import_file(tmp_path / "marks.csv")
    assert other.template.points == pytest.approx(session.template.points)


def test_a_labels_layer_becomes_outlines(phantoms_2d):
    phantom = phantoms_2d[0]
    session = editor(phantom.image)
    session.assistant.import_layer(session.viewer.add_labels(phantom.labels))
    filled = fill_outlines(session.template, session.template.points, phantom.labels.shape)
    assert (filled == phantom.labels)[phantom.labels > 0].mean() > 0.95


def test_a_traced_core_becomes_a_chain_of_nodes():
    bar = np.zeros((80, 80))
    bar[36:45, 10:70] = 1
    session = editor(bar)
    core = trace_core(st.ScaleSpace(bar, np.geomspace(2, 12, 9)), (40, 40))
    session.assistant.import_layer(session.viewer.add_vectors(ndim=2, metadata={"cores": [core]}))
    template = session.template
    assert len(template.edges) == len(template.nodes) - 1 > 3
    assert template.points[:, 0] == pytest.approx(40, abs=1)
    assert np.median(template.scales) == pytest.approx(4.5, rel=0.2)


def test_the_scale_space_helps_with_a_dark_blob():
    rows, columns = np.mgrid[:80, :80]
    session = editor(-np.exp(-((rows - 40) ** 2 + (columns - 30) ** 2) / (2 * 5.0**2)))
    session.add([[41, 31], [20, 60], [60, 60]])
    session.select(["1"])
    session.assistant.suggest()
    session.assistant.snap()
    node = session.template.nodes[0]
    assert (node.feature, node.polarity) == ("medialness", -1)
    assert node.scale == pytest.approx(5, rel=0.25)
    assert node.position == pytest.approx((40, 30), abs=0.5)
    session.assistant.show_prior()
    draws = session.viewer.layers["prior draws"]
    assert draws.visible
    assert draws.data.reshape(-1, 3, 2).std(0).max() > 0.5
    session.assistant.connect()
    assert len(session.template.edges) >= 2
    assert "prior draws" not in session.viewer.layers


def test_examples_in_a_series_keep_their_points_through_edits(phantoms_2d):
    session = editor(np.stack([p.image for p in phantoms_2d[:2]]), axis_labels=("t", "y", "x"))
    viewer, series = session.viewer, session.sheet.layer
    session.add(phantoms_2d[0].landmarks)
    viewer.dims.set_point(0, 1)
    session.assistant.propose(series)
    assert np.median(np.abs(session.canvas.nodes.data - phantoms_2d[1].landmarks)) < 3
    session.move({"1": (5, 6)})
    session.remove(["2"])
    with pytest.raises(ValueError, match="add or discard"):
        session.add([[1, 1]])
    session.assistant.accept()
    assert viewer.dims.point[0] == 0

    session.rename("1", "snout")
    session.remove(["8"])
    session.add([[9, 9]])
    marked = session.lesson().landmarks[1]
    assert marked[0].tolist() == [5, 6]
    assert np.isnan(marked[:, 0]).nonzero()[0].tolist() == [1, 7]

    recovered = EditorSession(viewer)
    recovered.recover()
    assert recovered.draft == session.draft


def test_a_dropped_template_is_taken_over(tmp_path):
    template = st.Template.from_points(TRIANGLE)
    template.save(tmp_path / "three.template.json")
    session = editor(np.zeros((80, 80)), scale=(3, 3))
    ((points, options, _),) = read_template(tmp_path / "three.template.json")
    layer = session.viewer.add_points(points, **options)
    session.adopt(layer)
    assert (session.template, layer.name, layer.scale.tolist()) == (template, "three", [3, 3])


def test_a_template_keeps_the_axes_of_a_volume_that_is_shown_reordered(tmp_path):
    volume = st.Image(np.zeros((10, 20, 30)), np.eye(4)[:, [1, 2, 0, 3]])
    st.write_labels(tmp_path / "volume.nii", volume.array, volume)
    template = st.Template.from_points([[1, 12, 23], [4, 15, 26]])
    template.save(tmp_path / "in.template.json")
    viewer = ViewerModel()
    session = EditorSession(viewer, *open_path(viewer, tmp_path / "volume.nii"))
    session.assistant.import_layer(*open_path(viewer, tmp_path / "in.template.json"))
    assert session.template.points.tolist() == [[23, 1, 12], [26, 4, 15]]
    data, settings, _ = session.canvas.nodes.as_layer_data_tuple()
    save_template(str(tmp_path / "out.template.json"), data, settings)
    assert st.Template.load(tmp_path / "out.template.json") == template
