"""An output layer over a lesson's names, with one vector for each.

A name of several tokens is hard to spell out at masks that are all filled at once. But the hidden
states there already tell which name is meant. So each name gets the mean of the states at which it
was the answer, after whitening: a nearest-mean classifier (Mensink et al. 2013).
"""

import itertools
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from data_prep.common.errors import UserError
from kgplm_jax.asking.calibration import chance
from kgplm_jax.asking.names import find
from kgplm_jax.huggingface.pretrained import Pretrained

FILE = "kgplm_names.npz"
_SHRINKAGE = 0.3  # of the mean variance, added to the variance in each direction

States = Float[np.ndarray, "questions width"]  # each the mean over a question's masks


class NameVectors(NamedTuple):
    mean: Float[np.ndarray, " width"]
    whitening: Float[np.ndarray, "width width"]
    vectors: Float[np.ndarray, "names width"]
    calibration: Float[np.ndarray, " 2"] = np.array([0.3, -1.8])  # from a score to a logit

    @classmethod
    def fit(
        cls, batches: Iterable[tuple[States, Int[np.ndarray, " questions"]]], names: int
    ) -> "NameVectors":
        """Takes states with the numbers of their answers. The first batch gives the whitening."""
        first = next(batches := iter(batches))
        mean = first[0].mean(0)
        variances, directions = np.linalg.eigh(np.cov(first[0].T, bias=True))
        whitening = directions / np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean() + 1e-9)
        sums = np.zeros((names, len(mean)), np.float32)
        fitted = cls(mean, whitening.astype(np.float32), sums)
        for states, answers in itertools.chain([first], batches):
            np.add.at(sums, answers, fitted._whitened(states))
        return fitted._replace(vectors=_unit(sums))

    def closeness(self, states: States) -> Float[np.ndarray, "questions names"]:
        """Returns cosines."""
        return self._whitened(states) @ self.vectors.T

    def probabilities(self, scores: Float[np.ndarray, " names"]) -> Float[np.ndarray, " names"]:
        """The first score is the best. The others share at most what it leaves."""
        if not len(scores):
            return scores
        best, ratios = chance(self.calibration.tolist(), scores[0]), np.exp(scores - scores[0])
        others = min(best, 1 - best) * ratios[1:] / max(1, ratios[1:].sum())
        return np.append(best, others)

    def write(self, file: Path) -> None:
        np.savez(file, **self._asdict())

    def _whitened(self, states: States) -> States:
        return _unit((states - self.mean) @ self.whitening)


def read(source: Pretrained, names: int) -> NameVectors | None:
    if not (file := find(source, FILE)):
        return None
    try:
        with np.load(file) as arrays:
            found = NameVectors(*(arrays[key] for key in NameVectors._fields))
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{file} is damaged ({error}). Restore it, or delete it.") from error
    if found.vectors.shape != (names, source.sizes.width):
        raise UserError(
            f"{file} does not fit the model's {names:,} names. Restore them, or delete it."
        )
    return found


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)
