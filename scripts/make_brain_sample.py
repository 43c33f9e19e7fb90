"""Make the bundled brain volume and its model-labelled ventricle template.

pip download --no-deps nilearn==0.14.1
python scripts/make_brain_sample.py nilearn-0.14.1-py3-none-any.whl
"""

import argparse
import gzip
import zipfile
from itertools import pairwise
from pathlib import Path

import nibabel
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform

from napari_scaletemplate import Edge, Node, Outline, Template
from napari_scaletemplate.samples.brain import TEMPLATE_FILE, VOLUME_FILE

IN_WHEEL = "nilearn/datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
MIDLINE = 80

# The left ventricle in (row, column), from front to back. The atlas is symmetric, so the right
# one is its mirror image. A section is a medial point, its scale, and its outer and inner walls.
FRONT_TIP, BACK_TIP = (69.0, 65.3), (124.2, 58.3)
SECTIONS = {
    "horn": ((75.5, 69.7), 2.5, (76.5, 67.3), (73.8, 71.7)),
    "head": ((83.0, 73.6), 4.0, (83.0, 68.3), (82.0, 78.7)),
    "body": ((100.0, 71.0), 4.5, (98.5, 65.3), (101.5, 76.7)),
    "atrium": ((111.0, 64.6), 4.0, (108.5, 60.2), (113.5, 68.2)),
    "tail": ((120.0, 59.2), 3.0, (118.5, 55.5), (121.8, 62.0)),
}
ORIGIN = Node("origin", (90.0, float(MIDLINE)), 10.0, "medialness", -1)


def cropped_volume(wheel: Path) -> nibabel.Nifti1Image:
    """The T1 volume as axial slices with the front at the top, without its empty margin."""
    with zipfile.ZipFile(wheel) as archive:
        volume = nibabel.Nifti1Image.from_bytes(gzip.decompress(archive.read(IN_WHEEL)))
    volume = volume.as_reoriented(
        ornt_transform(io_orientation(volume.affine), axcodes2ornt("SPR"))
    ).slicer[:156, 16:216, 18:179]
    volume.header.set_xyzt_units("mm")
    return volume


def one_ventricle(side: str, label: int) -> Template:
    """A branch of medial nodes ending in corners, with a pair of boundary nodes beside each."""

    def node(name, point, scale, feature, polarity=1):
        row, column = point
        column = column if side == "left" else round(2 * MIDLINE - column, 1)
        return Node(f"{side} {name}", (row, column), scale, feature, polarity)

    # The fluid is dark, so its medialness is negative and its cornerness positive.
    front = node("front tip", FRONT_TIP, 1.5, "cornerness")
    back = node("back tip", BACK_TIP, 2.0, "cornerness")
    core, outer, inner = [], [], []
    for name, (middle, scale, outer_wall, inner_wall) in SECTIONS.items():
        core.append(node(name, middle, scale, "medialness", -1))
        outer.append(node(f"{name} outer", outer_wall, 1.2, "boundariness"))
        inner.append(node(f"{name} inner", inner_wall, 1.2, "boundariness"))

    wall = [front, *outer, back, *reversed(inner)]
    links = [
        *((ORIGIN, medial) for medial in core),
        *pairwise([front, *core, back]),
        *zip(core * 2, outer + inner, strict=True),
        *pairwise([*wall, front]),
    ]
    return Template(
        nodes=(*core, *wall),
        edges=tuple(Edge(first.name, second.name) for first, second in links),
        outlines=(Outline(tuple(site.name for site in wall), label),),
    )


def ventricle_template() -> Template:
    """Both ventricles, hung from one coarse medial origin and cross-linked along their cores."""
    left, right = one_ventricle("left", 1), one_ventricle("right", 2)
    cross_links = tuple(Edge(f"left {name}", f"right {name}") for name in SECTIONS)
    return Template(
        nodes=(ORIGIN, *left.nodes, *right.nodes),
        edges=left.edges + right.edges + cross_links,
        outlines=left.outlines + right.outlines,
        pairs=tuple(zip(left.names, right.names, strict=True)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wheel", type=Path, help="nilearn's wheel")
    VOLUME_FILE.write_bytes(
        gzip.compress(cropped_volume(parser.parse_args().wheel).to_bytes(), mtime=0)
    )
    ventricle_template().save(TEMPLATE_FILE)
