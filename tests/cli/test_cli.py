import csv
import subprocess
import sys

import imageio.v3 as iio
import numpy as np
import pytest

import napari_scaletemplate as st
from napari_scaletemplate.cli import _announcing_compilation, main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, phantoms_2d):
    """Runs a command among three annotated examples and two new images."""
    monkeypatch.chdir(tmp_path)
    for folder in ("examples", "labels", "new"):
        (tmp_path / folder).mkdir()
    specimens = []
    for number, phantom in enumerate(phantoms_2d[:5]):
        name, pixels = (
            f"{number}.png",
            (phantom.image - phantom.image.min()) / np.ptp(phantom.image),
        )
        iio.imwrite(f"{'examples' if number < 3 else 'new'}/{name}", np.uint8(255 * pixels))
        if number < 3:
            iio.imwrite(f"labels/{name}", phantom.labels)
            place = {"image": name, "frame": "indices", "shape": pixels.shape}
            specimens.append(st.Specimen(str(number), phantom.landmarks, **place))
    st.write_specimens("examples.tps", specimens)

    def command(line):
        try:
            status = main(line.split())
        except SystemExit as exit:
            status = exit.code
        out, errors = capsys.readouterr()
        return status, out, [e for e in errors.splitlines() if not e.rpartition("/")[2].isdigit()]

    return command


def test_from_annotations_to_a_report(run, tmp_path, phantoms_2d):
    status, out, _ = run("fit examples.tps --images examples -o m.model --curve 1 2 3")
    assert status == 0 and "8 landmarks from 3 examples" in out
    assert run("locate m.model new -o study")[::2] == (0, [])
    with (tmp_path / "study" / "landmarks.csv").open() as file:
        points = np.array([[row["y"], row["x"]] for row in csv.DictReader(file)], float)
    assert np.abs(points - np.vstack([p.landmarks for p in phantoms_2d[3:5]])).mean() < 2
    assert "0 of them done" in run("locate m.model new -o study")[1]

    assert "all.sliders.csv" in run("export study -o all.tps --ruler 1 4 2.5")[1]
    assert [specimen.name for specimen in st.read_specimens("all.tps")] == list("01234")
    status, _, errors = run("export study -o all.xml --scale 2")
    assert status == 0 and len(errors) == 1 and "warning" in errors[0]
    assert run("report study")[0] == 0
    assert "4.png" in (tmp_path / "study" / "report.html").read_text("utf-8")

    (tmp_path / "new" / "broken.jpg").write_bytes(b"no")
    status, out, errors = run("locate m.model new -o study")
    assert status == 3 and "2 found, 0 not found, 1 failed" in out
    assert len(errors) == 1 and "broken.jpg" in errors[0]


def test_chosen_labels_are_learned_and_measured(run, tmp_path, phantoms_2d):
    assert "2 labels" in run("fit labels --images examples --labels 1,2 -o m.model")[1]
    assert run("locate m.model new/3.png -o study")[0] == 0
    labels, truth = iio.imread("study/labels/3.png"), phantoms_2d[3].labels
    assert (labels == truth * (truth < 3)).mean() > 0.97 and labels.max() == 2
    assert len((tmp_path / "study" / "sizes.csv").read_text().splitlines()) == 3


def test_a_template_is_fitted_on_its_image(run, phantoms_2d):
    st.Template.from_points(phantoms_2d[0].landmarks).save("a.template.json")
    assert run("fit a.template.json --images examples/0.png -o m.model")[0] == 0
    np.testing.assert_allclose(st.load("m.model").reference.points, phantoms_2d[0].landmarks)


def test_evaluate_prints_the_evaluation(run):
    found = st.read_specimens("examples.tps")
    images = [st.read_image(f"examples/{specimen.image}") for specimen in found]
    landmarks = [specimen.to_indices(image) for specimen, image in zip(found, images, strict=True)]
    status, out, _ = run("evaluate examples.tps --images examples")
    assert status == 0 and str(st.evaluate(images, landmarks=landmarks)) in out


@pytest.mark.parametrize(
    ("line", "status", "named"),
    [
        ("fit absent.tps -o m.model", 1, "absent.tps"),
        ("fit examples.tps --images new -o m.model", 1, "0.png"),
        ("fit examples.tps -o nowhere/m.model --images examples", 1, "nowhere"),
        ("fit examples.tps --images examples -o examples.tps", 1, "examples.tps"),
        ("fit examples.tps --images examples -o m.model --method magic", 1, "magic"),
        ("fit labels --images new -o m.model", 1, "0.png"),
        ("fit labels --images examples --labels 9 -o m.model", 1, "label 9"),
        ("fit labels --labels nine -o m.model", 2, "nine"),
        ("locate examples.tps new -o study", 1, "examples.tps"),
        ("locate absent.model new -o study", 1, "absent.model"),
        ("export new -o all.tps", 1, "not a study"),
        ("report absent", 1, "absent"),
        ("locate", 2, "--help"),
        ("", 2, "COMMAND"),
    ],
)
def test_bad_input_is_one_line(run, tmp_path, line, status, named):
    result, _, errors = run(line)
    assert result == status
    assert len(errors) == 1 and named in errors[0]
    assert not (tmp_path / "study").exists() and not (tmp_path / "m.model").exists()


def test_help_imports_nothing_heavy():
    script = (
        "import atexit, sys; from napari_scaletemplate.cli import main;"
        "atexit.register(lambda: print(*sys.modules)); main(['--help'])"
    )
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "locate" in words
    assert not {"numpy", "numba", "napari", "dask", "scipy", "qtpy"} & set(words)


def test_compiling_is_announced_once(capsys):
    import numba

    with _announcing_compilation():
        assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
    assert capsys.readouterr().out.count("Compiling") == 1
