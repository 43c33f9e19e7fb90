"""Models as napari layers and back. Works on a ViewerModel, without Qt."""
