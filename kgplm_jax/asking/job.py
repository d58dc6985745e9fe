"""The `ask` job: answers a file of questions, from memory or from documents."""

import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from data_prep.common import progress
from kgplm_jax import inputs
from kgplm_jax.asking import names, questions, reader_model
from kgplm_jax.asking.answer import Answer
from kgplm_jax.asking.index import Documents, Index
from kgplm_jax.asking.questions import Question
from kgplm_jax.asking.settings import AskSettings
from kgplm_jax.config import ModelName
from kgplm_jax.job import Job
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir.folder import Workdir

_AT_ONCE = 256


class AskJob(Job):
    last_line = "The answers are in {folder}"

    def __init__(self, config: AskSettings) -> None:
        path = inputs.required(config, "data.path", "QUESTIONS")
        self.sets = questions.read(path, config.data.column)
        self.config, self.index = config, None
        if config.data.documents:
            self.config = replace(config, model=ModelName(""))  # it is not used
            self.index = Index(Documents(config.data.documents, exclude=path.split(",")))
            reader_model.reader(config.reader.name)
            reader_model.ranker(config.reader.ranker)
        else:
            self.source = inputs.model(config, kind=None)
            names.read(self.source)
            for own in self.sets.values():
                questions.require_fit(own, self.source, f" in {path}")
        content = self.sets, self.index and self.index.fingerprint
        self.fingerprint = hashlib.sha256(msgspec.json.encode(content)).hexdigest()

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.asking import memory
        from kgplm_jax.asking.asker import Asker
        from kgplm_jax.huggingface import weights

        ask: Callable[[Sequence[Question]], list[Answer]]
        if self.index:
            ask = functools.partial(Asker(self.config.reader).answers, self.index)
        else:
            ask = memory.of(self.source, weights.load(self.source)).answers
        results, lines = {}, []
        for name, own in self.sets.items():
            answers = list[Answer]()
            with progress.showing("Asking", len(own)) as show:
                for start in range(0, len(own), _AT_ONCE):
                    answers += ask(own[start : start + _AT_ONCE])
                    show(len(answers))
            results[name] = scores(own, answers)
            for question, answer in zip(own, answers, strict=True):
                line: dict[str, Any] = {
                    "set": name,
                    "question": question.text,
                    "prediction": answer.text,
                }
                line |= {key: getattr(answer, key) for key in ("probability", "sure", "others")}
                line["source"] = answer.source and answer.source._asdict()
                line["passages"] = [{"text": x.text, "file": x.file} for x in answer.passages]
                is_right = question.is_answered_by(answer.text)
                known = {"answers": question.answers, "right": is_right}
                lines.append(line | known if question.answers else line)
        return Outcome(results, {"predictions.jsonl": lines})


def scores(asked: Sequence[Question], answers: Sequence[Answer]) -> dict[str, float]:
    """`answered` is the share of sure answers, and `precision` the accuracy among those."""
    pairs = [(x, answer) for x, answer in zip(asked, answers, strict=True) if x.answers]
    shares = {
        "accuracy": [x.is_answered_by(answer.text) for x, answer in pairs],
        "answered": [answer.sure for answer in answers],
        "precision": [x.is_answered_by(answer.text) for x, answer in pairs if answer.sure],
    }
    percents = {key: 100 * sum(own) / len(own) for key, own in shares.items() if own}
    return {"questions": len(asked), **percents}
