import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from kgplm_jax.training.metrics import Auc, Mean, add, summarize


@pytest.mark.parametrize("spread", [0.2, 4.0])
def test_auc_of_two_halves_equals_scikit_learns_of_the_whole(spread):
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=(2, 2000))  # the third kind is neither
    logits = spread * (rng.normal(size=kinds.shape) + (kinds == 1))
    halves = [{"auc": Auc.of(x, k == 1, k == 0)} for x, k in zip(logits, kinds, strict=True)]
    expected = roc_auc_score(kinds[kinds < 2], logits[kinds < 2])
    assert add(*halves)["auc"].value() == pytest.approx(expected, abs=5e-4)


def test_a_summary_weighs_losses_and_leaves_out_a_score_of_nothing():
    metrics = {
        "a": Mean(6.0, 3.0),
        "b": Mean(1.0, 4.0),
        "hits": Mean(1.0, 2.0),
        "none": Mean(0.0, 0.0),
    }
    assert summarize(metrics, {"a": 1, "b": 25}) == {"loss": 8.25, "a": 2, "b": 0.25, "hits": 50}
