"""Finds the published models that read the documents. Does not import JAX."""

from collections.abc import Callable

from data_prep.common.errors import UserError
from kgplm_jax.huggingface.pretrained import Pretrained


def reader(name: str, key: str = "reader.name") -> Pretrained:
    return _find(key, name, "SQuAD 2.0", lambda source: source.has_head("qa_outputs"))


def ranker(name: str) -> Pretrained:
    def is_fit(source: Pretrained) -> bool:
        source.check_weights()
        return source.is_saved_for("classification") and len(source.config.id2label) == 1

    return _find("reader.ranker", name, "ranking passages", is_fit)


def entailment(name: str, key: str = "reader.entailment") -> Pretrained:
    def is_fit(source: Pretrained) -> bool:
        source.check_weights()
        classes = source.config.id2label.values() if source.is_saved_for("classification") else ()
        return "entailment" in map(str.lower, classes)

    return _find(key, name, "MNLI", is_fit)


def _find(key: str, name: str, task: str, is_fit: Callable[[Pretrained], bool]) -> Pretrained:
    if not name:
        raise UserError(f"{key} is empty. Give a model that was fine-tuned on {task}.")
    try:
        if is_fit(source := Pretrained.find(name)):
            return source
    except UserError as error:
        cause = str(error).removeprefix("model.name: ")
        raise UserError(
            f"{key}: the documents need a model fine-tuned on {task}: {cause}"
        ) from error
    raise UserError(f"{key}: {name} has no head for that task. Give one fine-tuned on {task}.")
