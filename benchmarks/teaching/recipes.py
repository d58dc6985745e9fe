"""The rows of the teaching benchmark."""

from typing import NamedTuple

START = "Start"


class Recipe(NamedTuple):
    preset: str = "teach"
    settings: dict = {}  # noqa: RUF012
    seeds: int = 1
    text: str = "new-facts"  # a key of `texts.TEXTS`
    model: str = "distilroberta-base"


def _papers(preset, rate, seeds=1):
    """About as many tokens as `teach` trains on, in rows of about one text."""
    settings = {"train.steps": 200, "train.batch_size": 16, "train.learning_rate": rate}
    return Recipe(preset, settings | {"train.warmup_share": 0.1, "model.dtype": "fastest"}, seeds)


COMPARISON = {
    "teach": Recipe(seeds=3),
    "masked-LM": _papers("roberta_plus", 2e-4, seeds=3),
    "masked-LM at 1e-4": _papers("roberta_plus", 1e-4),
    "masked-LM at 4e-4": _papers("roberta_plus", 4e-4),
    "generator_only": _papers("generator_only", 2e-4),
    "kgplm_pipeline": _papers("kgplm_pipeline", 2e-4),
}
_CHANGES = {
    "teach, 120 steps": {},
    "no span masking": {"objective.masking": "k_mask", "objective.mask_span_probability": 0},
    "other spans masked too": {"passages.reworded": 0.6},
    "no open length": {"passages.open_length": 0},
    "no frozen weights": {"retention.trainable": "all", "train.learning_rate": 2e-4},
    "no protected directions": {"retention.protected_directions": 0},
    "no mixing": {"retention.mix": 1},
    "no replay": {"retention.replay_weight": 0},
    "with the discriminator": {
        "objective.discriminator_weight": 1,
        "objective.scheme": "two_tower",
    },
}
ABLATIONS = {name: Recipe(settings={"train.steps": 120} | own) for name, own in _CHANGES.items()}
CONFIRMATIONS = {
    "prose": Recipe(text="prose", seeds=3),
    "prose, given statements": Recipe(
        text="prose", settings={"data.statements": "{data}/prose/statements.jsonl"}
    ),
    "prose, no writer": Recipe(text="prose", settings={"writer.name": ""}),
    "handbook": Recipe(text="handbook", seeds=3),
    "films": Recipe(text="films", seeds=3),
    "films, readers only": Recipe(text="films", settings={"writer.confidence": 0}),
    "films, last layer not fitted": Recipe(
        text="films", settings={"passages.fit_last_layer": False}
    ),
    "demo": Recipe(text="demo"),
    "prose, masked-LM": _papers("roberta_plus", 2e-4)._replace(text="prose"),
    "automatic spans": Recipe(text="new-facts without spans"),
    "roberta-base": Recipe(text="handbook", model="roberta-base"),
    "DistilBERT": Recipe(text="handbook", model="distilbert/distilbert-base-uncased"),
    "ModernBERT": Recipe(text="handbook", model="answerdotai/ModernBERT-base"),
    "BC5CDR": Recipe(text="bc5cdr"),
    "ten times the text": Recipe(text="new-facts and Wikipedia"),
}
SMOL_LM = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONFIRMATIONS |= {
    f"{text}, decoder, {effort}": Recipe("teach", {"effort": effort}, 2, text, SMOL_LM)
    for text in ("films", "prose", "handbook")
    for effort in ("quick", "thorough")
}
CONFIRMATIONS["prose, decoder, given statements"] = CONFIRMATIONS[
    "prose, given statements"
]._replace(model=SMOL_LM)
_LOSSES = {
    "decoder, spans weighted": {"objective.other_weight": 0.1},
    "decoder, plain next-token": {"objective.other_weight": 1},
    "decoder, against swapped names": {
        "objective.scheme": "benchmarks.teaching.swapped:AgainstSwappedNames",
        "objective.discriminator_weight": 1,
        "objective.other_weight": 0.1,
    },
}
# Without replay and damping, a step takes under half of the time.
_SHORT = {"train.steps": 40, "train.batch_size": 4, "train.learning_rate": 1.2e-3}
_SHORT |= {"retention.replay_weight": 0, "retention.protected_directions": 0}
ABLATIONS |= {
    name: Recipe("teach", _SHORT | own, 3, "16 films", SMOL_LM) for name, own in _LOSSES.items()
}
_UNWRITTEN = _SHORT | {"train.steps": 120, "train.batch_size": 8, "writer.name": ""}
# Its rows are twice as long.
_RESTORING = _UNWRITTEN | {"train.batch_size": 4, "data.statements": "{out}/restoring.jsonl"}
ABLATIONS["decoder, sentences alone"] = Recipe("teach", _UNWRITTEN, 2, "16 films", SMOL_LM)
ABLATIONS["decoder, restoring"] = Recipe("teach", _RESTORING, 2, "16 masked films", SMOL_LM)
RECIPES = COMPARISON | ABLATIONS | CONFIRMATIONS
