from types import SimpleNamespace

import jax
import numpy as np

from kgplm_jax.qa.loss import QATask
from kgplm_jax.qa.windows import Window


def test_of_tied_tokens_only_the_first_of_its_window_is_right():
    model = SimpleNamespace(encoder=lambda *_, **__: None, bounds=lambda *_: np.zeros((1, 6, 2)))
    targets = np.arange(6)[:, None, None] == [[1, 2], [3, 5]]  # only 3 begins a window
    rows = Window(None, np.array([[1, 1, 1, 2, 2, 2]]), None, targets.any(1)[None])
    total, count = jax.jit(lambda: QATask().measure(model, rows, (), None))()["answer_accuracy"]
    assert (total, count) == (1, 4)
