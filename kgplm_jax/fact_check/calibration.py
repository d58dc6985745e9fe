"""Turns suspicion into the probability that a statement is false, learnt from labelled ones."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kgplm_jax.fact_check.checked import Checked, logit

_FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
_PENALTIES = {"logisticregression__C": [0.001, 0.03, 1, 30]}  # the first ignores the features
_LOGIT_LIMIT = 10


class Calibration:
    """A logistic regression on the suspicion, and on the likelihoods of the most suspect name."""

    def __init__(self, checked: Sequence[Checked], is_false: Sequence[bool]) -> None:
        self.checked, self.is_false = checked, np.array(is_false)
        regression = make_pipeline(StandardScaler(), LogisticRegression())
        search = GridSearchCV(regression, _PENALTIES, scoring="neg_log_loss", cv=_FOLDS)
        self._regression = search.fit(list(map(_features, checked)), self.is_false)

    def apply(self, checked: Sequence[Checked]) -> list[Checked]:
        chances = self._regression.predict_proba(list(map(_features, checked)))[:, 1].tolist()
        return [
            dataclasses.replace(each, probability_false=chance)
            for each, chance in zip(checked, chances, strict=True)
        ]

    def cross_validated(self) -> dict[str, float]:
        """Scores each labelled statement with a calibration that has not seen it."""
        judged, labels = [], []
        for seen, unseen in _FOLDS.split(self.is_false, self.is_false):
            part = Calibration([self.checked[n] for n in seen], self.is_false[seen].tolist())
            judged += part.apply([self.checked[n] for n in unseen])
            labels += self.is_false[unseen].tolist()
        return {"sentences": len(judged)} | scores(judged, labels)


def scores(checked: Sequence[Checked], is_false: Sequence[bool]) -> dict[str, float]:
    """Returns the AUC of the suspicion and its calibration, and how good any verdicts are."""
    found: dict[str, Any] = {}
    if len(set(is_false)) > 1:
        found["auc"] = roc_auc_score(is_false, [each.suspicion for each in checked])
    if checked[0].probability_false is not None:
        chances = [each.probability_false for each in checked]
        found["brier"] = brier_score_loss(is_false, chances, pos_label=True)
    pairs = zip(checked, is_false, strict=True)
    right = [(x.verdict == "false") == false for x, false in pairs if x.verdict != "unknown"]
    if any(each.evidence for each in checked):
        found["answered"] = len(right) / len(checked)
    found |= {"accuracy": np.mean(right)} if right else {}
    return {key: 100 * float(value) for key, value in found.items()}


def _features(checked: Checked) -> list[float]:
    """Where the model knows nothing, both likelihoods are near 0."""
    name = max(checked.names, key=lambda each: each.suspicion, default=None)
    likelihoods = [name.likelihood, name.alternative_likelihood] if name else [0.0, 0.0]
    return [float(np.clip(logit(checked.suspicion), -_LOGIT_LIMIT, _LOGIT_LIMIT)), *likelihoods]
