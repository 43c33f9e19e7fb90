"""Images of every format come with the right pixels and the right geometry."""

import gzip
import subprocess
import sys

import imagecodecs
import nibabel
import nrrd
import numpy as np
import PIL.Image
import pydicom
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import napari_scaletemplate as st
from napari_scaletemplate.io.images import find_images, read_labels, write_labels

PLANE = np.arange(12 * 16, dtype=np.uint8).reshape(12, 16)
VOLUME = np.arange(3 * 5 * 4, dtype=np.uint16).reshape(3, 5, 4)
OBLIQUE = np.array([[0, -2, 0.25, 5], [1.5, 0, 0, -9], [0, 0.5, 3, 1], [0, 0, 0, 1]])


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(
    ("orientation", "upright"),
    list(
        enumerate(
            [
                *(PLANE, PLANE[:, ::-1], PLANE[::-1, ::-1], PLANE[::-1]),
                *(PLANE.T, np.rot90(PLANE, -1), PLANE[::-1, ::-1].T, np.rot90(PLANE)),
            ],
            1,
        )
    ),
)
def test_photographs_are_turned_upright(tmp_path, suffix, orientation, upright):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(PLANE).save(tmp_path / f"a{suffix}", exif=exif)
    assert_array_equal(st.read_image(tmp_path / f"a{suffix}").array, upright)


def test_sixteen_bits_are_not_clipped(tmp_path):
    PIL.Image.fromarray(PLANE.astype(np.uint16) * 300).save(tmp_path / "a.png")
    assert st.read_image(tmp_path / "a.png").array.max() == 191 * 300
    colour = np.dstack([PLANE.astype(np.uint16) * 20] * 3)
    (tmp_path / "b.png").write_bytes(imagecodecs.png_encode(colour))
    assert_array_equal(st.read_image(tmp_path / "b.png").array, colour)


@pytest.mark.parametrize("mode", ["P", "LA", "RGB", "RGBA", "CMYK"])
def test_palettes_and_alpha_give_the_colours_shown(tmp_path, mode):
    PIL.Image.fromarray(PLANE).convert(mode).save(
        tmp_path / "a.png", "TIFF" if mode == "CMYK" else None
    )
    pixels = st.read_image(tmp_path / "a.png").channels_last()
    assert pixels.shape[-1] in (1, 3)
    assert_array_equal(pixels[..., 0], PLANE)


def test_a_label_palette_gives_its_indices(tmp_path):
    picture = PIL.Image.fromarray(PLANE % 3)
    picture.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    picture.save(tmp_path / "a.png")
    assert_array_equal(read_labels(tmp_path / "a.png").array, PLANE % 3)


def test_tiff_metadata_tells_depth_from_colour(tmp_path):
    pixels = VOLUME[..., :3].astype(np.uint8)
    tifffile.imwrite(tmp_path / "rgb.tif", pixels, photometric="rgb", compression="lzw")
    tifffile.imwrite(tmp_path / "stack.tif", pixels, photometric="minisblack")
    assert st.read_image(tmp_path / "rgb.tif").shape == (3, 5)
    assert st.read_image(tmp_path / "stack.tif").shape == (3, 5, 3)


def test_tiff_calibration(tmp_path):
    metadata = {"axes": "ZYX", "spacing": 3, "unit": "micron"}
    tifffile.imwrite(tmp_path / "a.tif", VOLUME, imagej=True, resolution=(4, 2), metadata=metadata)
    sizes = {"axes": "ZYX", "PhysicalSizeZ": 3, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
    tifffile.imwrite(tmp_path / "a.ome.tif", VOLUME, photometric="minisblack", metadata=sizes)
    for name in ("a.tif", "a.ome.tif"):
        image = st.read_image(tmp_path / name)
        assert (image.spacing.tolist(), image.unit) == ([3, 0.5, 0.25], "µm")
    tifffile.imwrite(tmp_path / "print.tif", PLANE, resolution=(300, 300))
    assert_allclose(st.read_image(tmp_path / "print.tif").spacing, 1)


@pytest.mark.parametrize("name", ["a.nii", "A.NII.GZ", "a.mgz"])
def test_nibabel_formats_keep_an_oblique_affine(tmp_path, name):
    affine = (
        OBLIQUE if "mgz" not in name else OBLIQUE * [[1, 1, 0, 1], [1] * 4, [1, 0, 1, 1], [1] * 4]
    )
    nibabel.save(nibabel.Nifti1Image(VOLUME.astype(np.int16), affine), tmp_path / name.lower())
    image = st.read_image((tmp_path / name.lower()).rename(tmp_path / name))
    assert_array_equal(image.array, VOLUME)
    assert_allclose(image.affine, affine, atol=1e-5)


def test_nrrd_is_brought_from_lps_to_ras(tmp_path):
    lps = np.diag([-1, -1, 1, 1]) @ OBLIQUE
    header = {
        "space": "left-posterior-superior",
        "space directions": np.vstack([np.full(3, np.nan), lps[:3, :3].T]),
        "space origin": lps[:3, 3],
    }
    nrrd.write(str(tmp_path / "a.nrrd"), np.stack([VOLUME] * 2), header)
    image = st.read_image(tmp_path / "a.nrrd")
    assert (image.channel_axis, image.shape) == (0, VOLUME.shape)
    assert_allclose(image.affine, OBLIQUE)


def write_dicom(path, pixels, colours="MONOCHROME2", **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.CTImageStorage
    dataset.set_pixel_data(np.ascontiguousarray(pixels), colours, 16)
    dataset.update({"SeriesInstanceUID": "1.2.3", "PixelSpacing": [0.5, 0.25], **tags})
    path.parent.mkdir(exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def write_series(folder, depths):
    for number, (pixels, x) in enumerate(zip(VOLUME, depths, strict=True)):
        tags = {"ImagePositionPatient": [x, 20, 30], "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
        write_dicom(folder / f"IM{7 * number % 3 ^ 1}", pixels, **tags)


def test_a_radiograph_is_rescaled_and_made_positive(tmp_path):
    write_dicom(tmp_path / "a.dcm", VOLUME[0], "MONOCHROME1", RescaleSlope=2, RescaleIntercept=-10)
    image = st.read_image(tmp_path / "a.dcm")
    assert_allclose(image.array, 28 - 2.0 * VOLUME[0])
    assert (image.spacing.tolist(), image.unit) == ([0.5, 0.25], "mm")


def test_a_dicom_series_is_ordered_by_position_and_placed_in_ras(tmp_path):
    write_series(tmp_path / "scan", [10, 8, 6])
    assert find_images(tmp_path) == [tmp_path / "scan"]
    image = st.read_image(tmp_path / "scan")
    assert_array_equal(image.array, VOLUME)
    assert_allclose(image.to_world([2, 4, 2]), [-6, -20.5, 28])


def test_a_series_with_a_gap_is_refused(tmp_path):
    write_series(tmp_path, [10, 8, 2])
    with pytest.raises(ValueError, match="unevenly spaced"):
        st.read_image(tmp_path)


def test_frames_of_one_dicom_file_make_a_volume(tmp_path):
    write_dicom(tmp_path / "a.dcm", VOLUME, SpacingBetweenSlices=2)
    image = st.read_image(tmp_path / "a.dcm")
    assert_array_equal(image.array, VOLUME)
    assert_allclose(image.spacing, [2, 0.5, 0.25])


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_ome_zarr_gives_its_finest_level(tmp_path, zarr_format):
    group = zarr.open_group(tmp_path / "a.ome.zarr", mode="w", zarr_format=zarr_format)
    group.create_array("0", data=np.stack([VOLUME] * 2)[None])
    steps = [{"scale": [1, 1, 3, 0.5, 0.25]}, {"translation": [0, 0, 1, 2, 3]}]
    axes = [{"name": "t"}, {"name": "c"}, *({"name": n, "unit": "micrometer"} for n in "zyx")]
    datasets = [{"path": "0", "coordinateTransformations": steps}, {"path": "1"}]
    description = {"multiscales": [{"axes": axes, "datasets": datasets}]}
    group.attrs.update(description if zarr_format == 2 else {"ome": description})
    (path,) = find_images(tmp_path)
    image = st.read_image(path)
    assert_array_equal(image.channels_last()[..., 1], VOLUME)
    assert_allclose(image.to_world([1, 1, 1]), [4, 2.5, 3.25])
    assert image.unit == "µm"


def test_a_folder_may_mix_types_and_letter_case(tmp_path):
    (tmp_path / "more").mkdir()
    for name in ("10.JPG", "2.bmp", "more/1.Tif", "._2.bmp"):
        PIL.Image.fromarray(PLANE).save(tmp_path / name)
    for name in ("3.dcm", "4.dcm"):
        write_dicom(tmp_path / name, VOLUME[0])
    (tmp_path / "notes").write_text("not an image")
    found = find_images([tmp_path, tmp_path / "2.bmp"])
    assert [path.name for path in found] == ["2.bmp", "3.dcm", "4.dcm", "10.JPG", "1.Tif"]
    assert all(st.read_image(path).ndim == 2 for path in found)


@pytest.mark.parametrize(
    ("name", "affine"),
    [
        ("a.png", np.eye(3)),
        *((name, np.diag([0.5, 2, 1])) for name in ("a.tif", "a.nii", "a.nrrd", "a.mgz")),
        *((name, np.diag([3, 0.5, 2, 1])) for name in ("a.tif", "a.mgz")),
        *((name, OBLIQUE) for name in ("a.nii.gz", "a.nrrd")),
    ],
)
def test_labels_are_written_with_their_images_geometry(tmp_path, name, affine):
    labels = 10 * (VOLUME if len(affine) == 4 else VOLUME[2])
    write_labels(tmp_path / name, labels, st.Image(labels, affine))
    again = read_labels(tmp_path / name)
    assert_array_equal(again.array, labels)
    assert_allclose(again.affine, affine, atol=1e-5)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".nii.gz", ".mgz", ".nrrd", ".dcm"])
@pytest.mark.parametrize("content", [b"", b"not an image at all" * 30])
def test_an_unreadable_image_is_named(tmp_path, suffix, content):
    (tmp_path / f"bad{suffix}").write_bytes(content)
    with pytest.raises(ValueError, match=rf"bad{suffix}: \w"):
        st.read_image(tmp_path / f"bad{suffix}")


def test_a_truncated_photograph_is_refused(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)
    PIL.Image.fromarray(noise).save(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:1000])
    with pytest.raises(ValueError, match="truncated"):
        st.read_image(tmp_path / "a.jpg")


def test_headers_that_promise_too_many_pixels_are_refused(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((30_000,) * 3)
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    opening = b"NRRD0004\ntype: uchar\ndimension: 2\nencoding: gzip\nsizes: "
    (tmp_path / "a.nrrd").write_bytes(opening + b"900000 900000\n\n")
    zarr.create_array(tmp_path / "a.zarr", shape=(10**6, 10**6), chunks=(100, 100), dtype="u1")
    PIL.Image.fromarray(PLANE).save(tmp_path / "a.bmp")
    data = (tmp_path / "a.bmp").read_bytes()
    (tmp_path / "a.bmp").write_bytes(data[:18] + (10**5).to_bytes(4, "little") * 2 + data[26:])
    for name in ("a.nii", "a.nrrd", "a.zarr", "a.bmp"):
        with pytest.raises(ValueError, match="limit of"):
            st.read_image(tmp_path / name)
    (tmp_path / "a.nrrd").write_bytes(opening + b"2 2\n\n" + gzip.compress(bytes(2**25), 1))
    with pytest.raises(ValueError, match="unpack to far more"):
        st.read_image(tmp_path / "a.nrrd")


def test_reading_a_photograph_imports_no_other_formats_library(tmp_path):
    PIL.Image.fromarray(PLANE).save(tmp_path / "a.png")
    code = (
        "import sys, napari_scaletemplate as st; st.read_image(sys.argv[1]);"
        "print({'nibabel', 'pydicom', 'zarr', 'tifffile', 'dask'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.png"], text=True)
    assert output.strip() == "set()"
