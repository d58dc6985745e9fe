import numpy as np
import pytest

from kgplm_jax.classification import classifier, predictions
from kgplm_jax.classification.loss import FinetuneTask
from kgplm_jax.classification.tasks import TASKS
from kgplm_jax.classification.transformations import EncodedExample


@pytest.mark.parametrize("label", [0, 1])
def test_a_tie_counts_as_the_prediction_would(monkeypatch, label):
    spec, tied = TASKS["sst2"], np.zeros((1, 1, 1, 2), np.float32)
    monkeypatch.setattr(classifier, "run", lambda *_: (None, tied))
    rows = EncodedExample(None, None, np.ones((1, 1, 1), bool), None, np.full((1, 1), label))
    accuracy = FinetuneTask(spec, 0).measure(None, rows, (), None)["task_accuracy"]
    assert accuracy.total == (predictions.decide(tied[0, 0, 0], spec) == label)
