"""How the default method bears changes of pose and storage, covered parts and absent objects.

    python benchmarks/robustness.py DATA [--check]

DATA holds ``wings``, ``hippocampus-points`` and ``chest``, as ``labelled_sets.py`` reads them.
Models learn from five examples, and every test image is used.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from labelled_sets import read_cases
from scipy import ndimage

import napari_scaletemplate as st
from napari_scaletemplate.geometry.image import transform

EXAMPLES = 5
MOST_GROWTH, LEAST_HIDDEN, MOST_FALSELY_HIDDEN, LEAST_REFUSED = 1.2, 0.8, 0.1, 0.95
rng = np.random.default_rng(0)


def moved(array, linear, shift):
    """An array whose indices map to the original's by `linear` and `shift`."""
    affine = np.eye(len(shift) + 1)
    affine[:-1, :-1], affine[:-1, -1] = linear, shift
    return array, affine


def turned(image):
    angle = rng.uniform(0, 2 * np.pi)
    array = ndimage.rotate(image, np.degrees(angle), order=1, mode="nearest")
    linear = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    centres = [(np.array(a.shape) - 1) / 2 for a in (image, array)]
    return moved(array, linear, centres[0] - linear @ centres[1])


def thick_slices(volume):
    even = volume[..., : volume.shape[2] // 2 * 2].astype(float)
    return moved((even[..., ::2] + even[..., 1::2]) / 2, np.diag([1, 1, 2]), [0, 0, 0.5])


# A picture is given without its affine, so the search has to find the pose. A volume has it.
PICTURES = {
    "turned": turned,
    "mirrored": lambda a: moved(a[:, ::-1], np.diag([1, -1]), [0, a.shape[1] - 1]),
    "doubled": lambda a: moved(
        ndimage.zoom(a, 2, order=1, grid_mode=True, mode="nearest"), np.eye(2) / 2, [-0.25] * 2
    ),
    "16-bit": lambda a: (a.astype(np.uint16) * 257, np.eye(3)),
    "RGBA": lambda a: (np.dstack([a, a, a, np.full_like(a, 255)]), np.eye(3)),
}
VOLUMES = {
    "flipped": lambda a: moved(a[::-1], np.diag([-1, 1, 1]), [len(a) - 1, 0, 0]),
    "transposed": lambda a: moved(a.transpose(2, 0, 1), np.eye(3)[[1, 2, 0]], [0, 0, 0]),
    "2 mm slices": thick_slices,
}


def mean_error(model, tests, change):
    errors = []
    for image, truth in tests:
        array, affine = change(image)
        points = model.locate(st.Image(array, affine) if model.ndim == 3 else array).points
        errors.append(np.linalg.norm(transform(affine, points) - truth, axis=1))
    return np.mean(errors)


def growth(name, model, tests, changes):
    plain = mean_error(model, tests, lambda a: (a, np.eye(model.ndim + 1)))
    for title, change in changes.items():
        ratio = mean_error(model, tests, change) / plain
        yield f"{name}, {title}: error over the original's", ratio, ratio <= MOST_GROWTH


def painted(model, tests):
    """Paint each third of the object's length in turn, in grey, black or white."""
    covered, hidden = [], []
    for number, (image, truth) in enumerate(tests):
        edges = np.linspace(max(truth[:, 1].min() - 10, 0), truth[:, 1].max() + 10, 4).astype(int)
        for third in range(3):
            array, (left, right) = image.copy(), edges[third : third + 2]
            array[:, left:right] = (np.median(image), 0, 255)[(number + third) % 3]
            covered += list((truth[:, 1] >= left) & (truth[:, 1] < right))
            hidden += list(model.locate(array).visible < 0.5)
    right, wrong = (np.array(hidden)[np.array(covered) == side].mean() for side in (True, False))
    yield "a third painted over: covered landmarks called hidden", right, right >= LEAST_HIDDEN
    yield "a third painted over: others called hidden", wrong, wrong <= MOST_FALSELY_HIDDEN


def rows(data):
    def fitted(name):
        cases = read_cases(data / name, EXAMPLES)
        model = cases.fit()
        return model, list(zip(cases.tests, cases.test_truths, strict=True))

    model, tests = fitted("wings")
    yield from growth("wings", model, tests, PICTURES)
    yield from painted(model, tests)
    noise = [ndimage.gaussian_filter(rng.random((480, 632)), blur) for blur in [0, 1, 2, 4] * 5]
    for title, images in {"chest": read_cases(data / "chest", 1).tests, "noise": noise}.items():
        share = np.mean([not model.locate(image).found for image in images])
        yield f"a wing model given {title}: not found", share, share >= LEAST_REFUSED
    yield from growth("hippocampus", *fitted("hippocampus-points"), VOLUMES)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--check", action="store_true", help="exit 1 if a row falls short")
    options, short = parser.parse_args(), False
    for title, value, met in rows(options.data):
        print(f"{title:58}{value:6.2f}  {'met' if met else 'SHORT'}", flush=True)
        short |= not met
    sys.exit(int(short and options.check))


if __name__ == "__main__":
    main()
