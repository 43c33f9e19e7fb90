"""What all tests share: an environment apart from the user's own, phantoms and fitted models."""

import os
import tempfile
from pathlib import Path

import numba
import pytest

import napari_scaletemplate as st
from napari_scaletemplate.samples import PHANTOM_NAMES, phantoms

EXAMPLES = 4
"""The shared models learn from this many of the first phantoms; the rest are held out."""


def pytest_configure(config):
    """Set the environment before napari reads it. Child processes inherit it."""
    # The one threading layer that aborts when numba's threads are misused.
    os.environ["NUMBA_THREADING_LAYER"] = "workqueue"
    numba.config.reload_config()

    scratch = tempfile.TemporaryDirectory(prefix="scaletemplate-", ignore_cleanup_errors=True)
    config.add_cleanup(scratch.cleanup)
    home = Path(scratch.name)
    os.environ["NAPARI_CONFIG"] = str(home / "settings.yaml")
    for folder in ("CONFIG", "DATA", "STATE", "CACHE"):
        os.environ[f"XDG_{folder}_HOME"] = str(home / folder.lower())
    for folder in ("APPDATA", "LOCAL_APPDATA"):
        os.environ[f"WIN_PD_OVERRIDE_{folder}"] = str(home / folder.lower())


def _fit_landmarks(population):
    examples = population[:EXAMPLES]
    return st.fit([p.image for p in examples], [p.landmarks for p in examples], names=PHANTOM_NAMES)


@pytest.fixture(scope="session")
def phantoms_2d():
    return phantoms(12, ndim=2)


@pytest.fixture(scope="session")
def phantoms_3d():
    return phantoms(6, ndim=3)


@pytest.fixture(scope="session")
def model_2d(phantoms_2d):
    return _fit_landmarks(phantoms_2d)


@pytest.fixture(scope="session")
def model_3d(phantoms_3d):
    return _fit_landmarks(phantoms_3d)


@pytest.fixture(scope="session")
def label_model_2d(phantoms_2d):
    examples = phantoms_2d[:EXAMPLES]
    return st.fit([p.image for p in examples], labels=[p.labels for p in examples])
