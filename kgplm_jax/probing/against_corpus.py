"""Adds `stored` to the results of `lama` or `rank`, for a corpus that withholds some facts."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypedDict

from data_prep.common.errors import UserError
from data_prep.common.lines import records
from data_prep.corpus import Corpus
from kgplm_jax.reporting import stored
from kgplm_jax.reporting.results import Outcome

_EXAMPLE = '{"subject": "Dante", "answer": "Florence", "question": "...", "right": true}'


class _Prediction(TypedDict):
    subject: str
    answer: str
    question: str
    right: bool


class AgainstCorpus:
    def __init__(self, corpus: str, baseline: str, facts: Iterable[tuple[str, str]]) -> None:
        """`baseline` is the folder of the same probe of the model that training started from."""
        self._control = stored.Control.of(Corpus(corpus), facts) if corpus else None
        self._before = None
        if corpus and baseline:
            file = Path(baseline).expanduser() / "predictions.jsonl"
            if not file.is_file():
                raise UserError(f"baseline: {baseline} has no {file.name}. Give a probe's workdir.")
            self._before = stored.answers_of(x for _, x in records(file, _Prediction, _EXAMPLE))
            stored.Control.of(Corpus(corpus), (each[:2] for each in self._before))

    def added(self, outcome: Outcome, predictions: Sequence[dict[str, Any]]) -> Outcome:
        if not self._control:
            return outcome
        found = self._control.results(stored.answers_of(predictions), self._before)
        return dataclasses.replace(outcome, results=outcome.results | found)
