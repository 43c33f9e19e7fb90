import os
import shutil
import subprocess
from html.parser import HTMLParser

import imageio.v3 as iio
import numpy as np
import pytest

import napari_scaletemplate as st
from napari_scaletemplate.study import shapes

MARKUP = "<img src=x onerror=document.title='run'>"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_page_has_every_part_and_needs_nothing_else(study):
    page = Page(st.write_report(study).read_text("utf-8"))
    ids = {attributes.get("id") for _, attributes in page.tags}
    assert {"spread", "procrustes", "components", "variation", "absent"} <= ids
    links = [
        value for _, found in page.tags for key, value in found.items() if key in ("href", "src")
    ]
    assert len(links) == 7 and all(link.startswith("data:image/jpeg") for link in links)
    assert set(study.model.names) <= set(page.texts)


def test_a_bad_correction_is_an_outlier_and_a_lost_image_is_named(home, study):
    st.Review(study).place("7.png", 0, (1, 1), follow=False)
    (home / "images" / "noise.png").unlink()
    text = st.write_report(study).read_text("utf-8")
    assert "<td>7.png</td>" in text.partition('id="outliers"')[2].partition("</table>")[0]
    assert "noise.png: there is no such file" in text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_chromium_draws_the_page_and_shows_names_as_text(home, phantoms_2d):
    first, names = phantoms_2d[0], [MARKUP, "</svg></table>", *"cdefgh"]
    model = st.fit([first.image], [first.landmarks], names=names)
    for number in range(7, 12):
        (home / "images" / f"{number}.png").unlink()
    (home / "images" / "4.png").rename(home / "images" / f"{MARKUP}.png")
    report = st.write_report(st.locate_images(model, home / "images", home / "odd"))
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--window-size=1100,900",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    flags += [f"--user-data-dir={home / 'profile'}", f"--screenshot={home / 'page.png'}"]
    command = ["chromium", *flags, report.as_uri()]
    page = Page(subprocess.run(command, capture_output=True, text=True, timeout=300).stdout)
    assert not {"img", "script"} & {tag for tag, _ in page.tags}
    assert {"Study report: odd", f"{MARKUP}.png", *names} <= set(page.texts)
    pixels = iio.imread(home / "page.png")[..., :3]
    assert (pixels == (255, 210, 63)).all(-1).sum() > 100  # the landmarks
    assert (pixels.max(-1) < 200).mean() > 0.1  # the pictures


def test_procrustes_removes_size_turn_and_reflection(study, exact_mirror):
    aligned = shapes.procrustes(list(study.records(["5.png", "mirror.png", "6.png"])))
    np.testing.assert_allclose(np.linalg.norm(aligned, axis=(1, 2)), 1)
    np.testing.assert_allclose(aligned[0], aligned[1], atol=1e-6)
    assert 0.01 < np.linalg.norm(aligned[0] - aligned[2]) < 0.2


def test_components_find_a_planted_mode():
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=50)
    found = shapes.components(amounts[:, None, None] * rng.normal(size=(6, 2)))
    assert found.shares[0] == pytest.approx(1)
    assert abs(np.corrcoef(found.scores[:, 0], amounts)[0, 1]) == pytest.approx(1)


@pytest.mark.parametrize(("deviation", "verdict"), [(0.5, -1), (1.0, 0), (2.0, 1)])
def test_shrunken_variation_is_told_from_chance(deviation, verdict):
    rng = np.random.default_rng(1)
    ratio, low, high = shapes.variation(
        deviation * rng.normal(size=(300, 8, 2)), rng.normal(size=(10, 8, 2))
    )
    assert ratio == pytest.approx(deviation**2, rel=0.3)
    assert int(ratio > high) - int(ratio < low) == verdict
