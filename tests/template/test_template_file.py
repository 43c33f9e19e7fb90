import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from napari_scaletemplate.template.template import Edge, Figure, Node, Outline, Template

VERSION_1 = Path(__file__).with_name("version-1.template.json")
A, B, C = Node("a", (0.0, 0.0)), Node("b", (0.0, 5.0)), Node("c", (5.0, 0.0))


def test_version_1_stays_readable():
    template = Template.load(VERSION_1)
    assert template.nodes[0] == Node("middle", (20.0, 20.0), 6.0, "medialness", -1, "body")
    assert template.edges[0] == Edge("middle", "tip", 2.0)
    assert template.outlines == (Outline(("tip", "left", "right"), 2),)
    assert template.figures[1] == Figure("horn", "body", "protrusion")
    assert template.pairs == (("left", "right"),)
    template.check()


def test_unfinished_work_and_numpy_numbers_survive_a_round_trip(tmp_path):
    odd = Node('é "<b>"', tuple(np.float32([1, 2])), np.float64(0.1), polarity=np.int64(-1))
    for template in Template(), Template((A, B, odd), (Edge("a", "b"),), (Outline(("a",)),)):
        template.save(tmp_path / "t.template.json")
        assert Template.load(tmp_path / "t.template.json") == template


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "newer"),
        ({"version": "1"}, "damaged"),
        ({"format": "other"}, "not a template"),
        ({"nodes": [{"name": "a"}]}, "nodes.0.position"),
        ({"nodes": [{"name": "a", "position": [0, 0], "sacle": 3}]}, "nodes.0.sacle"),
        ({"edges": [{"first": "tip", "second": "tail"}]}, "'tail'"),
    ],
)
def test_bad_content_is_refused(tmp_path, change, message):
    path = tmp_path / "bad.template.json"
    path.write_text(json.dumps(json.loads(VERSION_1.read_text()) | change))
    with pytest.raises(ValueError, match=rf"bad\.template\.json.*{message}"):
        Template.load(path)


@pytest.mark.parametrize(
    "content",
    [b"", VERSION_1.read_bytes()[:200], b"\x89PNG\xff", b"[" * 100_000, b"[]"],
    ids=["empty", "cut short", "binary", "nested", "list"],
)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(ValueError, match=r"bad\.json: this is not a template"):
        Template.load(tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (Template(), "no nodes"),
        (Template((A, A)), "named 'a'"),
        (Template((A, B, C), (Edge("a", "b"),)), "disconnected.*'c'"),
        (Template((A, B), (Edge("a", "z"),)), "'a'-'z' has a missing node"),
        (Template((A, B), (Edge("a", "a"),)), "'a'-'a'"),
        (Template((A, B), (Edge("a", "b"), Edge("b", "a"))), "twice"),
        (Template((A, B), (Edge("a", "b", 0),)), "stiffness of the edge 'a'-'b'"),
        (Template((A, replace(B, scale=-1))), "scale of node 'b'"),
        (Template((A, replace(B, scale=np.nan))), "scale of node 'b'"),
        (Template((A, replace(B, position=(0, np.inf)))), "node 'b'"),
        (Template((A, replace(B, position=(0, 0, 0)))), "node 'b' has 3"),
        (Template((A, replace(B, feature="shine"))), "node 'b'.*'shine'"),
        (Template((A, replace(B, polarity=0))), "polarity of node 'b'"),
        (Template((A, B), outlines=(Outline(("a", "b")),)), "outline 1 needs more"),
        (Template((A,), figures=(Figure("x", "y"), Figure("y", "x"))), "own ancestor"),
        (Template((A,), figures=(Figure("x", "y"),)), "missing parent 'y'"),
    ],
)
def test_check_names_the_fault(template, message):
    with pytest.raises(ValueError, match=message):
        template.check()
