"""Images and landmark files as layers: the plugin's readers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer

from ..io.images import read_image
from ..io.names import IMAGE_SUFFIXES, has_suffix
from ..storage import PathLike
from .documents import read_model, read_template
from .frames import LayerData
from .image_layers import upright_layers
from .landmark_layers import open_landmarks


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """The function that opens `path`, or None for a stack of files."""
    return None if isinstance(path, list) else _reader(Path(path))


def open_path(viewer: ViewerModel, path: PathLike) -> list[Layer]:
    """Add an image, a landmark file, a template or a model to a viewer, and return its layers.

    Images keep their geometry and units, and photographs are turned upright. Unlike
    ``viewer.open``, this serves every format, including those left to napari's own reader.
    """
    return [viewer.add_layer(Layer.create(*data)) for data in _reader(Path(path))(path)]


def _reader(path: Path) -> Callable[[Any], list[LayerData]]:
    if has_suffix(path, ".template.json"):
        return read_template
    if has_suffix(path, ".model"):
        return read_model
    return open_image if has_suffix(path, IMAGE_SUFFIXES) or path.is_dir() else open_landmarks


def open_image(path: str | Path) -> list[LayerData]:
    return upright_layers(read_image(path))
