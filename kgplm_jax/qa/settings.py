"""The settings of fine-tuning for question answering, and of answering."""

from typing import Annotated, Literal

from msgspec import Meta

from kgplm_jax.config import (
    Count,
    MeshConfig,
    ModelConfig,
    ModelName,
    Positive,
    Section,
    Seed,
    TrainConfig,
    means,
)


class QuestionData(Section, frozen=True):
    path: Annotated[str, means("MRQA or SQuAD files to train on")] = ""
    eval_path: Annotated[str, means("files to score; each is a set")] = ""


class ReadingConfig(Section, frozen=True):
    length: Annotated[Count, means("of a window, with its question")] = 384
    stride: Annotated[Count, means("pieces by which windows advance")] = 128
    question_length: Annotated[Count, means("a longer question is cut")] = 64
    answer_length: Annotated[Count, means("at most, in pieces")] = 30


class GridConfig(Section, frozen=True):
    run: Annotated[bool, means("train with each combination, and keep the best")] = False
    learning_rates: Annotated[tuple[Positive, ...], Meta(min_length=1), means("to try")] = (
        1e-5,
        2e-5,
        3e-5,
        5e-5,
    )
    batch_sizes: Annotated[tuple[Count, ...], Meta(min_length=1), means("to try")] = (16, 32)
    lengths: Annotated[tuple[Count, ...], Meta(min_length=1), means("to try")] = (384, 512)


class QASettings(Section, frozen=True, tag_field="job", tag="qa"):
    seed: Annotated[Seed, means("of the order of windows, dropout and the new head")] = 0
    model: ModelConfig = ModelConfig()
    data: QuestionData = QuestionData()
    reading: ReadingConfig = ReadingConfig()
    select: Annotated[
        Literal["half", "whole", "last"],
        means("the weights that are best on half or the whole of the dev set, or the last"),
    ] = "whole"
    train: TrainConfig = TrainConfig(epochs=3.0, batch_size=32, warmup_share=0.1, beta2=0.999)
    grid: GridConfig = GridConfig()
    mesh: MeshConfig = MeshConfig()

    def idle_keys(self) -> set[str]:
        if self.grid.run:
            return {"train.learning_rate", "train.batch_size", "reading.length"}
        return {"grid.learning_rates", "grid.batch_sizes", "grid.lengths"}


class AnswerData(Section, frozen=True):
    path: Annotated[str, means("MRQA or SQuAD files, with or without their answers")] = ""


class ReadingOverrides(Section, frozen=True):
    """For a model that is not our export, none is as in `Reading`."""

    length: Annotated[Count | None, means("of a window; none: as in training, or 384")] = None
    stride: Annotated[Count | None, means("of the windows; none: as in training, or 128")] = None
    question_length: Annotated[Count | None, means("none: as in training, or 64")] = None
    answer_length: Annotated[Count | None, means("none: as in training, or 30")] = None


class AnswerSettings(Section, frozen=True, tag_field="job", tag="answer"):
    model: ModelName = ModelName(name="")
    data: AnswerData = AnswerData()
    reading: ReadingOverrides = ReadingOverrides()
