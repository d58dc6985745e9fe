"""The settings of GPT's pre-training and of its zero-shot evaluation."""

from typing import Annotated

from data_prep.common.errors import UserError
from kgplm_jax.classification.settings import RELEASED_GPT, TaskData
from kgplm_jax.config import (
    CorpusData,
    CorpusTrainConfig,
    Count,
    MeshConfig,
    ModelConfig,
    ModelName,
    Section,
    Seed,
    means,
)


class GPTModelConfig(ModelConfig, frozen=True):
    name: Annotated[str, means("a GPT to train on from; empty: random weights")] = ""
    width: Annotated[Count | None, means("of a new model; none: 768")] = None
    depth: Annotated[Count | None, means("blocks of a new model; none: 12")] = None
    heads: Annotated[Count | None, means("of a new model; none: one for each 64 of width")] = None

    def __post_init__(self) -> None:
        if self.name and (self.width or self.depth or self.heads):
            raise UserError(
                "model.width, model.depth and model.heads size a new model, and model.name loads "
                "one. Leave out either."
            )


class GPTPretrainSettings(Section, frozen=True, tag_field="job", tag="gpt_pretrain"):
    seed: Annotated[Seed, means("of the first weights, row order and dropout")] = 0
    model: GPTModelConfig = GPTModelConfig()
    data: CorpusData = CorpusData()
    train: CorpusTrainConfig = CorpusTrainConfig(
        epochs=100.0,
        batch_size=64,
        learning_rate=2.5e-4,
        warmup_share=0.1,
        max_warmup_steps=2000,
        decay="cosine",
        beta2=0.999,
        epsilon=1e-8,
    )
    mesh: MeshConfig = MeshConfig()


class ZeroShotSettings(Section, frozen=True, tag_field="job", tag="gpt_zero_shot"):
    model: ModelName = ModelName(name=RELEASED_GPT)
    data: TaskData = TaskData()
