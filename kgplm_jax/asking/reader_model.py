"""Finds the model that reads the documents. Does not import JAX."""

from data_prep.common.errors import UserError
from kgplm_jax.asking.settings import ReaderConfig
from kgplm_jax.huggingface.pretrained import Pretrained


def find(config: ReaderConfig) -> Pretrained | None:
    if not config.name:
        return None
    cure = "Give a model fine-tuned on SQuAD 2.0: a folder, or a name on the hub while online."
    try:
        source = Pretrained.find(config.name)
        has_head = source.has_head("qa_outputs")
    except UserError as error:
        raise UserError(
            f"reader.name: cannot load {config.name} to read the documents. {cure}"
        ) from error
    if not has_head:
        raise UserError(f"reader.name: {config.name} has no answer head. {cure}")
    return source
