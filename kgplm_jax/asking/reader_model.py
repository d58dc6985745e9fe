"""Finds the published models that read the documents. Does not import JAX."""

from collections.abc import Callable

from data_prep.common.errors import UserError
from kgplm_jax.asking.settings import ReaderConfig
from kgplm_jax.huggingface.pretrained import Pretrained


def find(config: ReaderConfig) -> Pretrained | None:
    return _find("reader.name", config.name, "SQuAD 2.0", lambda x: x.has_head("qa_outputs"))


def find_entailment(name: str) -> Pretrained | None:
    def is_fit(source: Pretrained) -> bool:
        source.check_weights()
        classes = source.config.id2label.values() if source.is_saved_for("classification") else ()
        return "entailment" in map(str.lower, classes)

    return _find("reader.entailment", name, "MNLI", is_fit)


def _find(
    key: str, name: str, task: str, is_fit: Callable[[Pretrained], bool]
) -> Pretrained | None:
    if not name:
        return None
    try:
        if is_fit(source := Pretrained.find(name)):
            return source
    except UserError as error:
        cause = str(error).removeprefix("model.name: ")
        raise UserError(
            f"{key}: the documents need a model fine-tuned on {task}: {cause}"
        ) from error
    raise UserError(f"{key}: {name} has no head for that task. Give one fine-tuned on {task}.")
