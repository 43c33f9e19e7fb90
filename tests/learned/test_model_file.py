"""Saving and opening models."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import napari_scaletemplate as st


@pytest.fixture
def saved(model_2d, tmp_path):
    model_2d.save(tmp_path / "fish.model")
    return tmp_path / "fish.model"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    change(entries)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in entries.items():
            archive.writestr(name, data)


def test_a_saved_model_gives_the_same_answer_and_the_same_bytes(model_2d, phantoms_2d, saved):
    image, loaded = phantoms_2d[5].image, st.load(saved)
    np.testing.assert_array_equal(loaded.locate(image).samples, model_2d.locate(image).samples)
    loaded.save(saved.with_name("again.model"))
    assert saved.with_name("again.model").read_bytes() == saved.read_bytes()


def test_a_model_holds_no_folder(phantoms_2d, tmp_path):
    image = st.Image(phantoms_2d[0].image, name="/private/folder/fish.png")
    st.fit([image], [phantoms_2d[0].landmarks]).save(tmp_path / "fish.model")
    assert b"private" not in (tmp_path / "fish.model").read_bytes()


def test_a_version_1_model_still_opens(phantoms_2d):
    model, phantom = st.load(Path(__file__).with_name("version-1.model")), phantoms_2d[5]
    posterior = model.locate(phantom.image)
    assert np.linalg.norm(posterior.points - phantom.landmarks[:4], axis=1).mean() < 2


@pytest.mark.parametrize("seed", range(8))
def test_damage_is_named(saved, seed):
    data, rng = bytearray(saved.read_bytes()), np.random.default_rng(seed)
    place = rng.integers(100, len(data) - 5000)
    data[place : place + 200] = rng.bytes(200)
    saved.write_bytes(data if seed % 2 else data[:place])
    with pytest.raises(ValueError, match=r"fish\.model: .*damaged"):
        st.load(saved)


def test_a_newer_version_is_refused(saved):
    def bump(entries):
        entries["model.json"] = json.dumps(json.loads(entries["model.json"]) | {"version": 99})

    rewrite(saved, bump)
    with pytest.raises(ValueError, match=r"newer.*upgrade"):
        st.load(saved)


def test_pickled_arrays_are_never_opened(saved):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    rewrite(saved, lambda entries: entries.update({"0.npy": pickled.getvalue()}))
    with pytest.raises(ValueError, match="damaged"):
        st.load(saved)


def test_a_failed_save_leaves_the_old_file(model_2d, saved, monkeypatch):
    def full_disk(*args, **options):
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        model_2d.save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]
