"""Check that napari finds the installed plugin, under the Qt binding named as the argument."""

import sys

import napari
import qtpy
from npe2 import PluginManager

PLUGIN = "napari-scaletemplate"
WIDGETS = {"Scale space", "Template editor", "Sampler", "Study"}

assert sys.argv[1] == qtpy.API_NAME, f"the Qt binding is {qtpy.API_NAME}"
viewer = napari.Viewer()
offered = PluginManager.instance().get_manifest(PLUGIN).contributions
assert {widget.display_name for widget in offered.widgets} == WIDGETS
assert offered.readers, "there are no readers"
assert offered.writers, "there are no writers"
assert offered.sample_data, "there are no samples"

for command in offered.commands:
    PluginManager.instance().commands.get(command.id)
for widget in WIDGETS:
    viewer.window.add_plugin_dock_widget(PLUGIN, widget)
for sample in offered.sample_data:
    assert viewer.open_sample(PLUGIN, sample.key), f"the sample {sample.key} is empty"
    viewer.layers.clear()
viewer.close()
