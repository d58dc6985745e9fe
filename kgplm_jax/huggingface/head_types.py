"""The head types, by which an export's config.json names its task. It imports no JAX."""

from typing import Any, NamedTuple


class HeadType(NamedTuple):
    class_suffixes: tuple[str, ...]  # ends of the class name in config.json; the usual one first
    auto_class: str
    pipeline_tag: str
    settings_key: str = ""  # where config.json keeps the settings that the head was trained with


HEAD_TYPES = {
    "masked_lm": HeadType(("ForMaskedLM",), "AutoModelForMaskedLM", "fill-mask", "kgplm_lesson"),
    "causal_lm": HeadType(
        ("ForCausalLM", "LMHeadModel"), "AutoModelForCausalLM", "text-generation", "kgplm_lesson"
    ),
    "qa": HeadType(
        ("ForQuestionAnswering",),
        "AutoModelForQuestionAnswering",
        "",  # `transformers` 5 has no pipeline for it
        settings_key="kgplm_reading",
    ),
    "classification": HeadType(
        ("ForSequenceClassification",),
        "AutoModelForSequenceClassification",
        "text-classification",
        settings_key="kgplm_task",
    ),
}


def of_export(config: dict[str, Any]) -> HeadType:
    """Returns an export's head type, given the content of its config.json."""
    (name,) = config["architectures"]
    return next(head for head in HEAD_TYPES.values() if name.endswith(head.class_suffixes))
