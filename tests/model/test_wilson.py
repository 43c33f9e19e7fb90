from types import SimpleNamespace

import numpy as np
import pytest

import napari_scaletemplate as st
from napari_scaletemplate.geometry.warp import WARP_KINDS
from napari_scaletemplate.model.registration import register
from napari_scaletemplate.model.wilson import graph_prior
from napari_scaletemplate.priors.graph import POTENTIALS, USUAL_STIFFNESS


def dice(found, truth):
    return 2 * ((found == truth) & (truth > 0)).sum() / ((found > 0).sum() + (truth > 0).sum())


def error(posterior, phantom):
    return np.linalg.norm(posterior.points - phantom.landmarks, axis=1).mean()


def fit_landmarks(examples, **options):
    return st.fit([p.image for p in examples], [p.landmarks for p in examples], **options)


@pytest.fixture(scope="module")
def sample():
    return st.samples.ventricles()


@pytest.fixture(scope="module")
def drawn(sample):
    return st.fit([sample.image], template=sample.template, method="wilson")


@pytest.mark.parametrize("potential", POTENTIALS)
def test_every_prior_finds_a_drawing_in_a_shifted_copy(sample, potential):
    model = st.fit([sample.image], template=sample.template, method="wilson", prior=potential)
    posterior = model.locate(np.roll(sample.image.array, (6, -4), (0, 1)))
    misses = np.linalg.norm(posterior.points - (6, -4) - sample.template.points, axis=1)
    assert np.median(misses) < 2
    assert np.median(posterior.scales / sample.template.scales) == pytest.approx(1, abs=0.45)


def test_a_saved_model_gives_the_same_draws_and_diagnostics(sample, drawn, tmp_path):
    drawn.save(tmp_path / "ventricles.model")
    first, again = (
        m.locate(sample.neighbours[1]) for m in (drawn, st.load(tmp_path / "ventricles.model"))
    )
    assert np.array_equal(first.samples, again.samples)
    assert set(first.acceptance) == {"node", "shift", "swell", "zoom", "turn"}
    assert np.median(first.r_hat) < 1.15
    assert set(np.unique(first.labels())) == {0, 1, 2}


@pytest.mark.parametrize(
    "options",
    [
        {"method": "wilson"},
        {"prior": "v2"},
        {"evidence": "invariants"},
        {"evidence": "filters+invariants"},
    ],
    ids=str,
)
def test_parts_combine_with_the_learned_ones(phantoms_2d, options):
    model = fit_landmarks(phantoms_2d[:3], **options)
    assert error(model.locate(phantoms_2d[5].image), phantoms_2d[5]) < 3


def test_labels_give_a_template_that_segments(phantoms_2d):
    examples, unseen = phantoms_2d[:2], phantoms_2d[5]
    model = st.fit(
        [p.image for p in examples], labels=[p.labels for p in examples], method="wilson"
    )
    assert {n.feature for n in model.template.nodes} == {"medialness", "boundariness", "cornerness"}
    posterior = model.locate(unseen.image)
    assert dice(posterior.labels(), unseen.labels) > 0.85
    assert np.median(posterior.sizes[1]) == pytest.approx((unseen.labels == 1).sum(), rel=0.15)


def test_labels_give_a_template_in_3d(phantoms_3d):
    example, unseen = phantoms_3d[0], phantoms_3d[5]
    model = st.fit([example.image], labels=[example.labels], method="wilson")
    assert dice(model.locate(unseen.image).labels(), unseen.labels) > 0.75


def test_a_given_stiffness_is_kept_and_otherwise_estimated(phantoms_2d):
    def stiffness(prior):
        return fit_landmarks(phantoms_2d[:2], method="wilson", prior=prior).prior.stiffness

    assert stiffness(graph_prior(stiffness=7)) == 7
    assert stiffness("v2") != USUAL_STIFFNESS


@pytest.fixture(scope="module")
def turned(model_2d, phantoms_2d):
    """The first example, stored transposed and with other pixel sizes."""
    return model_2d.locate(st.Image(phantoms_2d[0].image.T[::-1], spacing=0.5))


@pytest.mark.parametrize("kind", WARP_KINDS)
def test_registration_undoes_a_turn(turned, phantoms_2d, kind):
    first, registration = phantoms_2d[0], turned.registration(kind)
    inside = first.labels > 0
    assert np.corrcoef(registration.to_reference()[inside], first.image[inside])[0, 1] > 0.85
    labels = registration.to_image(first.labels, labels=True)
    assert labels.dtype == first.labels.dtype
    assert dice(labels, first.labels.T[::-1]) > 0.95
    there = registration.points_to_image(first.landmarks)
    assert there == pytest.approx(turned.points, abs=2)
    assert registration.points_to_reference(there) == pytest.approx(first.landmarks, abs=1e-3)
    spread = registration.spread()
    assert spread.shape == first.image.shape
    assert 0 < spread[inside].mean() < min(spread[0, 0], 1.5 * turned.spread.mean())


def test_registration_in_3d_reflects_when_it_must(model_3d, phantoms_3d):
    first, flipped = phantoms_3d[0], phantoms_3d[0].labels[:, :, ::-1]
    points = first.landmarks * (1, 1, -1) + (0, 0, flipped.shape[2] - 1)
    exact = SimpleNamespace(
        model=model_3d, image=st.Image(flipped), points=points, samples=[points], mirrored=False
    )
    registration = register(exact, "similarity")
    assert np.array_equal(registration.to_reference(labels=True), first.labels)


def test_registration_refuses_an_unknown_kind_and_a_wrong_grid(turned):
    with pytest.raises(ValueError, match="'rigid'"):
        turned.registration("rigid")
    with pytest.raises(ValueError, match=r"\(5, 5\)"):
        turned.registration().to_image(np.zeros((5, 5)))


def test_a_graph_prior_with_region_evidence_is_refused(phantoms_2d):
    with pytest.raises(ValueError, match="region"):
        st.fit(
            [phantoms_2d[0].image],
            labels=[phantoms_2d[0].labels],
            prior="v2",
            evidence="histograms",
        )
