"""Opening files by the plugin's reader, including those that napari would take itself."""

from collections.abc import Iterable

from napari.components import ViewerModel
from qtpy.QtWidgets import QFileDialog, QMenu, QPushButton

from ..layers.notices import notifying
from ..layers.readers import open_path
from .controls import tip


def open_button(viewer: ViewerModel) -> QPushButton:
    """A button with a menu, because no file dialog chooses both files and folders."""

    def open_all(paths: Iterable[str]) -> None:
        for path in filter(None, paths):
            with notifying():
                open_path(viewer, path)

    control = tip(QPushButton("Open"), "Open images upright and with their spacing, or landmarks")
    menu = QMenu(control)
    menu.addAction("Files…", lambda: open_all(QFileDialog.getOpenFileNames(control)[0]))
    menu.addAction(
        "DICOM or Zarr folder…", lambda: open_all([QFileDialog.getExistingDirectory(control)])
    )
    control.setMenu(menu)
    return control
