"""The `ask` job: answers a file of questions, from memory or from documents."""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from kgplm_jax import inputs
from kgplm_jax.asking import names, questions, reader_model
from kgplm_jax.asking.index import Index
from kgplm_jax.asking.questions import Question
from kgplm_jax.asking.settings import AskSettings
from kgplm_jax.job import Job
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir.folder import Workdir

if TYPE_CHECKING:
    from kgplm_jax.asking.asker import Answer


class AskJob(Job):
    last_line = "The answers are in {folder}"

    def __init__(self, config: AskSettings) -> None:
        path = inputs.required(config, "data.path", "QUESTIONS")
        self.sets = questions.read(path, config.data.column)
        self.config, self.source = config, inputs.model(config)
        names.read(self.source)
        self.index = self.reader = None
        if config.data.documents:
            inputs.required(config, "reader.name", "MODEL")
            self.index = Index.read(config.data.documents, exclude=path.split(","))
            self.reader = reader_model.find(config.reader)
        for own in self.sets.values():
            questions.require_fit(own, self.source, f" in {path}")
        content = self.sets, self.index and self.index.fingerprint
        self.fingerprint = hashlib.sha256(msgspec.json.encode(content)).hexdigest()

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.asking.asker import Asker
        from kgplm_jax.asking.memory import Memory
        from kgplm_jax.asking.reader import Reader
        from kgplm_jax.inference.log_probabilities import language_model

        memory = Memory.of_export(self.source, language_model(self.source))
        asker = Asker(memory, self.index, Reader(self.reader) if self.reader else None)
        results, lines = {}, []
        for name, own in self.sets.items():
            answers = asker.answers(own, "Asking")
            results[name] = scores(own, answers)
            for question, answer in zip(own, answers, strict=True):
                line: dict[str, Any] = {
                    "set": name,
                    "question": question.text,
                    "prediction": answer.text,
                }
                line |= {key: getattr(answer, key) for key in ("probability", "sure", "others")}
                line["source"] = answer.source and answer.source._asdict()
                is_right = question.is_answered_by(answer.text)
                known = {"answers": question.answers, "right": is_right}
                lines.append(line | known if question.answers else line)
        return Outcome(results, {"predictions.jsonl": lines})


def scores(asked: Sequence[Question], answers: Sequence["Answer"]) -> dict[str, float]:
    """`answered` is the share of sure answers, and `precision` the accuracy among those."""
    pairs = [(x, answer) for x, answer in zip(asked, answers, strict=True) if x.answers]
    shares = {
        "accuracy": [x.is_answered_by(answer.text) for x, answer in pairs],
        "answered": [answer.sure for answer in answers],
        "precision": [x.is_answered_by(answer.text) for x, answer in pairs if answer.sure],
    }
    percents = {key: 100 * sum(own) / len(own) for key, own in shares.items() if own}
    return {"questions": len(asked), **percents}
