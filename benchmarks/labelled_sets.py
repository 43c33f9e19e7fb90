"""Reading a set of real images with known answers.

A set's folder holds ``examples/``, ``test/``, a ``set.json`` that lists the ``examples`` in order,
and the truth for both: ``landmarks.csv`` or ``labels/``.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

import napari_scaletemplate as st


class Cases(NamedTuple):
    images: list[np.ndarray]
    kind: str
    truths: list[np.ndarray]
    tests: list[np.ndarray]
    test_truths: list[np.ndarray]
    test_names: list[str]

    def fit(self) -> st.Model:
        return st.fit(self.images, **{self.kind: self.truths})


def read_cases(folder: Path, examples: int, tests: int | None = None) -> Cases:
    names = json.loads((folder / "set.json").read_text())["examples"][:examples]
    paths = [folder / "examples" / name for name in names] + st.find_images(folder / "test")[:tests]
    images, count = [st.read_image(path) for path in paths], len(names)
    if (folder / "labels").is_dir():
        kind = "labels"
        truths = [np.uint8(st.read_image(folder / "labels" / path.name).array) for path in paths]
    else:
        kind = "landmarks"
        marks = {each.image: each for each in st.read_specimens(folder / "landmarks.csv")}
        truths = [marks[p.name].to_indices(image) for p, image in zip(paths, images, strict=True)]
    arrays = [np.asarray(image.array) for image in images]
    unseen = arrays[count:], truths[count:], [path.name for path in paths[count:]]
    return Cases(arrays[:count], kind, truths[:count], *unseen)
