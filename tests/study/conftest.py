"""A folder of phantom pictures, a model of it, and a finished study that each test may change."""

import shutil
from dataclasses import replace

import imageio.v3 as iio
import numpy as np
import pytest

import napari_scaletemplate as st
from napari_scaletemplate.study import database
from napari_scaletemplate.study.batch import locate_images
from napari_scaletemplate.study.image_job import Result
from napari_scaletemplate.study.study import Study


def eight_bit(image):
    return np.round(255 * (image - image.min()) / np.ptp(image)).astype(np.uint8)


@pytest.fixture(scope="session")
def pictures(phantoms_2d):
    return [eight_bit(phantom.image) for phantom in phantoms_2d]


@pytest.fixture(scope="session")
def finished(tmp_path_factory, phantoms_2d, pictures):
    """Examples 0 to 3, of which only 3 is among the images: 3 to 11, a mirror image and noise."""
    home = tmp_path_factory.mktemp("finished")
    (home / "images").mkdir()
    for number in range(3, 12):
        iio.imwrite(home / "images" / f"{number}.png", pictures[number])
    iio.imwrite(home / "images" / "mirror.png", pictures[5][:, ::-1])
    noise = np.random.default_rng(0).integers(256, size=pictures[0].shape, dtype=np.uint8)
    iio.imwrite(home / "images" / "noise.png", noise)
    model = st.fit(
        [st.Image(pictures[number], name=f"{number}.png") for number in range(4)],
        [phantom.landmarks for phantom in phantoms_2d[:4]],
        names=st.samples.PHANTOM_NAMES,
    )
    model.save(home / "phantom.model")
    locate_images(home / "phantom.model", home / "images", home / "study")
    return home


@pytest.fixture
def home(finished, tmp_path):
    """A copy of the model, images and study together."""
    return shutil.copytree(finished, tmp_path / "home")


@pytest.fixture
def study(home):
    return Study(home / "study")


@pytest.fixture
def exact_mirror(study):
    """Makes the result on the mirror image exactly that on its original, reflected."""
    record = study.record("5.png")
    points = record.points * (1, -1) + (0, record.shape[1] - 1)
    mirror = replace(record, name="mirror.png", points=points, mirrored=True)
    with database.writing(study.folder) as connection:
        study.store(connection, Result(mirror, None))


@pytest.fixture
def rerun(home):
    """Runs the batch again, and returns how many images that took."""

    def run(model=home / "phantom.model", images=home / "images"):
        totals = []
        locate_images(model, images, home / "study", progress=lambda _, n: totals.append(n))
        return totals[-1]

    return run
