"""Running the tests leaves the user's own settings and data alone."""

import os
from pathlib import Path

import numba
import platformdirs
from napari.settings import NapariSettings


def test_settings_and_data_go_to_the_scratch_folder():
    scratch = Path(os.environ["NAPARI_CONFIG"]).parent
    assert Path(NapariSettings().config_path).is_relative_to(scratch)
    assert platformdirs.user_data_path().is_relative_to(scratch)


def test_numba_has_the_strict_threading_layer():
    assert numba.config.THREADING_LAYER == "workqueue"
