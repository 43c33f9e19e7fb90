import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from napari_scaletemplate import Image, ScaleSpace
from napari_scaletemplate.compute import serial


def texture(*shape):
    noise = np.random.default_rng(0).normal(size=shape)
    return ndimage.gaussian_filter(noise, 1).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "spacing", "orders"),
    [
        ((90, 131), (1, 1), (0, 0)),
        ((90, 131), (1, 0.4), (1, 2)),
        ((7, 5), (1, 1), (0, 1)),
        ((1, 40), (1, 1), (0, 3)),
        ((21, 30, 35), (1.5, 1, 0.7), (2, 0, 1)),
    ],
)
def test_derivatives_agree_with_scipy_up_to_the_border(shape, spacing, orders):
    image, sigmas = texture(*shape), [12, 2, 2.9, 4, 5.7]
    stack = ScaleSpace(image, sigmas, spacing).derivative(orders)
    assert stack.dtype == np.float32
    for level, sigma in zip(stack, sigmas, strict=True):
        pixels = sigma / np.array(spacing)
        exact = ndimage.gaussian_filter(image, pixels, orders, float, "nearest", truncate=7)
        exact *= np.prod(pixels**orders)
        assert np.linalg.norm(level - exact) < 0.015 * np.linalg.norm(exact)


def test_below_a_pixel_derivatives_become_central_differences():
    image, sigma = texture(20, 20), 0.01
    found = ScaleSpace(image, sigma).derivative((0, 2))[0] / sigma**2
    assert_allclose(found, ndimage.correlate1d(image, [1, -2, 1], mode="nearest"), atol=1e-4)


def test_the_answer_depends_on_neither_threads_nor_other_scales():
    space = ScaleSpace(texture(400, 350), [1, 3, 9])
    with serial():
        alone = ScaleSpace(space.image, 9).feature("cornerness")
    assert_array_equal(space.feature("cornerness")[2:], alone)


@pytest.mark.parametrize("dtype", [bool, np.uint8, ">u2", np.int64, np.float16, np.float64])
def test_any_dtype_layout_and_channels(dtype):
    mask = texture(30, 40) > 0
    expected = ScaleSpace(mask.astype(np.float32), 2).feature("medialness")
    stored = np.asfortranarray(mask.astype(dtype))
    stored.flags.writeable = False
    assert_array_equal(ScaleSpace(stored, 2).feature("medialness"), expected)
    colour = Image(np.stack([stored, np.zeros_like(stored)]), channel_axis=0)
    assert_allclose(ScaleSpace(colour, 2).feature("medialness"), expected / 2, atol=1e-6)


def test_missing_pixels_act_as_a_border_does():
    image = texture(40, 60)
    holed = image.copy()
    holed[:, 45:], holed[0, 50] = np.nan, np.inf
    stack = ScaleSpace(holed, [1, 5]).feature("boundariness")
    assert np.isnan(stack[..., 45:]).all()
    cropped = ScaleSpace(image[:, :45], [1, 5]).feature("boundariness")
    assert_allclose(stack[..., :45], cropped, atol=1e-6)


@pytest.mark.parametrize("name", ["medialness", "dilation"])
def test_an_image_with_no_known_pixel(name):
    assert np.isnan(ScaleSpace(np.full((9, 9), np.nan), 2).strongest(name)).all()


@pytest.mark.parametrize(("shape", "spacing"), [((23, 37), (1, 0.5)), ((9, 10, 11), (2, 1, 1))])
def test_morphology_matches_its_definition(shape, spacing):
    image, sigmas = texture(*shape), [0.3, 2, 50]
    image[(4,) * len(shape)] = np.nan
    points = np.argwhere(np.ones(shape)) * spacing
    gaps = np.square(points[:, None] - points).sum(-1)
    space, known = ScaleSpace(image, sigmas, spacing), np.isfinite(image)
    for sign, stack in [(1, space.dilation(0.7)), (-1, space.erosion(0.7))]:
        for level, sigma in zip(stack, sigmas, strict=True):
            exact = sign * np.nanmax(sign * image.ravel() - 0.7 * gaps / sigma**2, axis=1)
            assert_allclose(level[known], exact[known.ravel()], atol=1e-5)
            assert np.isnan(level[~known]).all()


def test_default_dilation_follows_the_contrast_and_spreads_about_one_sigma():
    image = np.zeros((41, 41))
    image[:, :10] = 1
    dilated = ScaleSpace(500 * image + 7, 8).dilation()[0, 20, 9:]
    assert_allclose(dilated, 7 + 500 * np.maximum(1 - (np.arange(32) / 8) ** 2, 0), atol=1e-3)


def test_the_strongest_response_and_its_scale():
    space = ScaleSpace(texture(30, 40), [1, 2, 4])
    stack = space.feature("medialness")
    for polarity, ranked in [(1, stack), (-1, -stack), (0, np.abs(stack))]:
        response, scale = space.strongest("medialness", polarity)
        assert_array_equal(response, np.take_along_axis(stack, ranked.argmax(0)[None], 0)[0])
        assert_array_equal(scale, space.sigmas[ranked.argmax(0)])


@pytest.mark.parametrize("name", ["medialness", "cornerness", "erosion"])
@pytest.mark.parametrize(
    ("shape", "sigmas", "kind"),
    [((301, 263), [1, 3, 7], "holes"), ((301, 263), [9, 2], "uint16"), ((70, 50, 61), [1, 2], "")],
)
def test_chunks_agree_with_the_whole(name, shape, sigmas, kind):
    image = texture(*shape)
    if kind == "holes":
        image[60:130, 40:] += 1
        image[80:125, 30:200] = np.nan
    elif kind == "uint16":
        image = (1000 * image + 30_000).astype(kind)
    whole = ScaleSpace(image, sigmas).feature(name)
    lazy = ScaleSpace(da.from_array(image, 17), sigmas).feature(name)
    assert isinstance(lazy, da.Array)
    assert min(lazy.numblocks) > 1
    for found, level in zip(lazy.compute(), whole, strict=True):
        assert_allclose(found, level, atol=1e-3 * (np.nanmax(level) - np.nanmin(level)), rtol=0)


def test_only_the_chunks_that_are_needed_are_read():
    reads = []

    def read(block, block_id=None):
        reads.append(block_id)
        return block

    image = da.ones((1000, 1000), chunks=100).map_blocks(read, meta=np.empty((0, 0)))
    stack = ScaleSpace(image, [1, 2]).feature("medialness")
    assert not reads
    stack[0, :50, :50].compute()
    assert sorted(reads) == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_zarr_to_zarr_with_a_short_last_chunk(tmp_path):
    image = texture(2050, 40, 3)
    stored = zarr.create_array(tmp_path / "in.zarr", data=image, chunks=(256, 40, 1))
    whole, space = (ScaleSpace(Image(a, channel_axis=-1), [1, 4]) for a in (image, stored))
    space.feature("flatness").to_zarr(tmp_path / "out.zarr")
    assert_allclose(zarr.open_array(tmp_path / "out.zarr"), whole.feature("flatness"), atol=1e-7)
    assert_allclose(space.strongest("flatness")[0], whole.strongest("flatness")[0], atol=1e-7)
    assert_allclose(space.response("flatness", (2047, 3)), whole.feature("flatness")[:, 2047, 3])


def test_a_result_that_cannot_fit_is_refused_and_works_lazily():
    space = ScaleSpace(np.broadcast_to(np.uint8(3), (30_000, 30_000)), np.geomspace(1, 8, 900))
    for name in ("medialness", "dilation"):
        with pytest.raises(ValueError, match=r"GB of memory.*\.lazy\(\)"):
            space.feature(name)
    corner = space.with_sigmas(2).lazy().feature("intensity")[0, :4, :4]
    assert_allclose(corner, 3, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda image: ScaleSpace(image, [1, 0]), "positive"),
        (lambda image: ScaleSpace(image, [np.nan]), "positive"),
        (lambda image: ScaleSpace(image, [np.inf]), "between"),
        (lambda image: ScaleSpace(image, []), "1 to 1000 scales"),
        (lambda image: ScaleSpace(image, 1, (1, 1, 1)), "2 spatial axes but 3 spacings"),
        (lambda image: ScaleSpace(image, 1).feature("tubeness"), "medialness, boundariness"),
        (lambda image: ScaleSpace(image, 1).derivative((4, 0)), "from 0 to 3"),
        (lambda image: ScaleSpace(image, 1).dilation(0), "contrast"),
        (lambda image: ScaleSpace(image, 1).strongest("medialness", 2), "polarity"),
        (lambda image: ScaleSpace(image, 1).response("medialness", (3, 9)), "outside"),
        (lambda _: ScaleSpace(np.eye(2, 20_000), 5000).erosion(), "too wide"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.zeros((8, 8)))
