"""Templates and models as layers, which is how they open by drag and drop.

Such a layer holds the nodes as Points, and the `Template` or `Model` in its metadata.
"""

from pathlib import Path
from typing import Any

from ..io.names import stem
from ..model.model import load
from ..storage import PathLike
from ..template.template import Template
from .frames import LayerData
from .style import NODE_COLOUR, name_text


def template_layer(template: Template, name: str = "template", **placement: Any) -> LayerData:
    """A layer that the Template editor takes over, and that the Sampler can learn from."""
    if not template.nodes:
        raise ValueError(f"{name} has no nodes")
    settings = {
        "name": name,
        "features": {"name": list(template.names)},
        "text": name_text(len(template.nodes)),
        "size": 2 * template.scales / abs(placement.get("scale", [1])[-1]),
        "face_color": "transparent",
        "border_color": NODE_COLOUR,
        "border_width": 0.15,
        "metadata": {"template": template},
    }
    return template.points, settings | placement, "points"


def read_template(path: PathLike) -> list[LayerData]:
    layer = template_layer(Template.load(path), stem(Path(path)).removesuffix(".template"))
    layer[1]["metadata"]["in_file_order"] = True
    return [layer]


def read_model(path: PathLike) -> list[LayerData]:
    """A layer of the model's nodes, as they lay in its first example."""
    model = load(path)
    points, settings, kind = template_layer(model.reference, Path(path).name)
    settings["metadata"]["model"] = model
    return [(points, settings | {"visible": False}, kind)]
