"""The settings of GPT's pre-training and of its zero-shot evaluation."""

from typing import Annotated

from data_prep.common.errors import UserError
from kgplm_jax import config
from kgplm_jax.classification.settings import RELEASED_GPT, TaskData
from kgplm_jax.config import CorpusTrainConfig, Count, ModelConfig, ModelName, Section, Seed, means


class GPTModelConfig(ModelConfig, frozen=True):
    name: Annotated[
        str, means("a decoder to train further; without it, a new model starts from random weights")
    ] = ""
    width: Annotated[Count | None, means("hidden size of a new model; 768 if not set")] = None
    depth: Annotated[Count | None, means("number of layers of a new model; 12 if not set")] = None
    heads: Annotated[
        Count | None, means("attention heads of a new model; its width divided by 64 if not set")
    ] = None

    def __post_init__(self) -> None:
        if self.name and (self.width or self.depth or self.heads):
            raise UserError(
                "model.width, model.depth and model.heads set the size of a new model, but "
                "model.name loads an existing one. Leave out either the sizes or the name."
            )


class GPTData(config.CorpusData, frozen=True):
    separate_documents: Annotated[
        bool, means("the documents of a row do not see each other; false: it is one text")
    ] = True


class GPTPretrainSettings(Section, frozen=True, tag_field="job", tag="gpt_pretrain"):
    seed: Annotated[Seed, means("random seed for the initial weights, row order and dropout")] = 0
    seeds: config.Seeds = 1
    model: GPTModelConfig = GPTModelConfig()
    data: GPTData = GPTData()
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
    mesh: config.MeshConfig = config.MeshConfig()


class ZeroShotSettings(Section, frozen=True, tag_field="job", tag="gpt_zero_shot"):
    model: ModelName = ModelName(name=RELEASED_GPT)
    data: TaskData = TaskData()
