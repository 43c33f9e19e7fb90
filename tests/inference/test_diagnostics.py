import numpy as np
import pytest
from scipy.signal import lfilter

from napari_scaletemplate.inference.diagnostics import effective_size, r_hat


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_autoregression_has_its_known_effective_size(memory):
    draws = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(4, 20_001, 3, 2)), 1)
    expected = 80_000 * (1 - memory) / (1 + memory)
    assert effective_size(draws) == pytest.approx(np.full((3, 2), expected), rel=0.25)
    assert r_hat(draws).max() < 1.02


def test_separate_and_drifting_chains_are_noticed():
    noise = np.random.default_rng(0).normal(size=(4, 200))
    for draws in noise + np.arange(4)[:, None], noise[:1] + np.linspace(0, 5, 200):
        assert r_hat(draws) > 1.3
        assert effective_size(draws) < 20


def test_a_pinned_value_counts_as_settled():
    assert r_hat(np.full((2, 50), 0.1)) == 1
    assert effective_size(np.full((2, 50), 0.1)) == 100


def test_too_few_draws_are_refused():
    with pytest.raises(ValueError, match="4 or more"):
        r_hat(np.zeros((2, 3)))
