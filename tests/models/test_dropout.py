import jax.numpy as jnp
import numpy as np
import pytest

from kgplm_jax.models.dropout import dropout, split

SEEDS = jnp.arange(8, dtype=jnp.uint32)  # as alike as seeds can be


def kept(seeds):
    return np.asarray(dropout(jnp.ones((len(seeds), 256, 768)), seeds, 0.1)) > 0


def test_the_rate_is_met_and_the_mean_is_kept():
    out = np.asarray(dropout(jnp.ones((8, 256, 768)), SEEDS, 0.1))
    assert (out == 0).mean() == pytest.approx(0.1, abs=1e-3)
    assert out.mean() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_masks_are_as_uncorrelated_as_numpys(axis):
    """Between rows of the batch, between tokens, and between features."""

    def correlations(mask):
        matrix = np.corrcoef(np.moveaxis(mask, axis, 0).reshape(mask.shape[axis], -1))
        return matrix[np.triu_indices_from(matrix, 1)]

    ours = correlations(kept(SEEDS))
    ideal = correlations(np.random.default_rng(0).random((8, 256, 768)) > 0.1)
    assert np.sqrt(np.mean(ours**2)) < 1.5 * np.sqrt(np.mean(ideal**2))


def test_each_use_has_a_mask_of_its_own():
    first, second = (kept(seeds) for seeds in split(SEEDS, 2))
    assert (first == second).mean() == pytest.approx(0.9**2 + 0.1**2, abs=2e-3)


def test_a_rows_mask_does_not_depend_on_its_neighbours():
    np.testing.assert_array_equal(kept(SEEDS)[3:5], kept(SEEDS[3:5]))
