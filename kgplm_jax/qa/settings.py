"""The settings of fine-tuning for question answering, and of answering."""

from typing import Annotated, Literal

from msgspec import Meta

from kgplm_jax import config
from kgplm_jax.config import Count, Positive, Section, Seed, TrainConfig, means


class QuestionData(Section, frozen=True):
    path: Annotated[str, means("MRQA, SQuAD or CSV files to train on")] = ""
    eval_path: Annotated[str, means("dev files; each one is scored separately")] = ""


class ReadingConfig(Section, frozen=True):
    length: Annotated[Count, means("tokens in a window, including the question")] = 384
    stride: Annotated[Count, means("most tokens between the starts of two windows")] = 128
    question_length: Annotated[Count, means("questions are truncated to this many tokens")] = 64
    answer_length: Annotated[Count, means("maximum tokens in a predicted answer")] = 30


class GridConfig(Section, frozen=True):
    run: Annotated[bool, means("train with every grid combination, and keep the best")] = False
    learning_rates: Annotated[
        tuple[Positive, ...], Meta(min_length=1), means("learning rates that grid.run tries")
    ] = (1e-5, 2e-5, 3e-5, 5e-5)
    batch_sizes: Annotated[
        tuple[Count, ...], Meta(min_length=1), means("batch sizes that grid.run tries")
    ] = (16, 32)
    lengths: Annotated[
        tuple[Count, ...], Meta(min_length=1), means("window lengths that grid.run tries")
    ] = (384, 512)


class QASettings(Section, frozen=True, tag_field="job", tag="qa"):
    seed: Annotated[Seed, means("random seed for window order, dropout and the new head")] = 0
    seeds: config.Seeds = 1
    model: config.ModelConfig = config.ModelConfig()
    data: QuestionData = QuestionData()
    reading: ReadingConfig = ReadingConfig()
    select: Annotated[
        Literal["half", "whole", "last"],
        means("export the weights that are best on half or all of the dev set, or the last ones"),
    ] = "whole"
    train: TrainConfig = TrainConfig(epochs=3.0, batch_size=32, warmup_share=0.1, beta2=0.999)
    grid: GridConfig = GridConfig()
    mesh: config.MeshConfig = config.MeshConfig()

    def idle_keys(self) -> set[str]:
        if self.grid.run:
            return {"train.learning_rate", "train.batch_size", "reading.length"}
        return {"grid.learning_rates", "grid.batch_sizes", "grid.lengths"}


class AnswerData(Section, frozen=True):
    path: Annotated[str, means("MRQA, SQuAD or CSV files, with or without answers")] = ""


class ReadingOverrides(Section, frozen=True):
    """Changes to the model's saved `ReadingConfig`, or to the defaults if it has none."""

    length: Annotated[
        Count | None, means("tokens in a window, including the question; as in training if not set")
    ] = None
    stride: Annotated[
        Count | None,
        means("most tokens between the starts of two windows; as in training if not set"),
    ] = None
    question_length: Annotated[
        Count | None,
        means("questions are truncated to this many tokens; as in training if not set"),
    ] = None
    answer_length: Annotated[
        Count | None, means("maximum tokens in a predicted answer; as in training if not set")
    ] = None


class AnswerSettings(Section, frozen=True, tag_field="job", tag="answer"):
    model: config.ModelName = config.ModelName(name="")
    data: AnswerData = AnswerData()
    reading: ReadingOverrides = ReadingOverrides()
