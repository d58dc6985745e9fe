"""The settings of fine-tuning on labelled examples, and of labelling."""

from typing import Annotated

from kgplm_jax.config import (
    Length,
    MeshConfig,
    ModelConfig,
    ModelName,
    Section,
    Seed,
    TrainConfig,
    Weight,
    means,
)

RELEASED_GPT = "openai-community/openai-gpt"


class TaskData(Section, frozen=True):
    path: Annotated[str, means("the task's files as released, or CSV, TSV or JSON Lines")] = ""
    task: Annotated[str, means("sst2, race, ..., or the kind of your own task")] = ""
    columns: Annotated[tuple[str, ...], means("that hold the texts; empty: the task's own")] = ()
    choices: Annotated[tuple[str, ...], means("columns of a multiple choice's answers")] = ()
    label: Annotated[str, means("the column of the label; empty: the task's own")] = ""
    length: Annotated[Length | None, means("longer inputs are cut; none: the model's")] = None


class FinetuneData(TaskData, frozen=True):
    eval_path: Annotated[str, means("files to score; each is a set")] = ""


class FinetuneObjective(Section, frozen=True):
    lm_weight: Annotated[Weight, means("λ, of the language-model loss; 0: the ablation")] = 0.5


class FinetuneSettings(Section, frozen=True, tag_field="job", tag="gpt_finetune"):
    seed: Annotated[Seed, means("of the order of examples, dropout and the new weights")] = 0
    model: ModelConfig = ModelConfig(name=RELEASED_GPT)
    data: FinetuneData = FinetuneData()
    objective: FinetuneObjective = FinetuneObjective()
    train: TrainConfig = TrainConfig(
        epochs=3.0,
        batch_size=32,
        learning_rate=6.25e-5,
        warmup_share=0.002,
        beta2=0.999,
        epsilon=1e-8,
    )
    mesh: MeshConfig = MeshConfig()


class LabelSettings(Section, frozen=True, tag_field="job", tag="gpt_label"):
    model: ModelName = ModelName(name="")
    data: TaskData = TaskData()
