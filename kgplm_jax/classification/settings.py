"""The settings of fine-tuning on labelled examples, and of labelling."""

from typing import Annotated

from kgplm_jax import config
from kgplm_jax.config import Length, ModelName, Section, Seed, TrainConfig, Weight, means

RELEASED_GPT = "openai-community/openai-gpt"

FinetuneSeed = Annotated[Seed, means("random seed for example order, dropout and the new weights")]


class TaskData(Section, frozen=True):
    path: Annotated[str, means("a task's official files, or your CSV, TSV or JSON Lines")] = ""
    task: Annotated[str, means("a task name (sst2, race, ...) or kind (entailment, ...)")] = ""
    columns: Annotated[
        tuple[str, ...], means("the columns of text; by default the usual ones")
    ] = ()
    choices: Annotated[tuple[str, ...], means("for multiple choice: the answer columns")] = ()
    label: Annotated[str, means("the column of labels; by default the usual one")] = ""
    length: Annotated[
        Length | None, means("inputs are cut to this many tokens; by default to the model's limit")
    ] = None


class FinetuneData(TaskData, frozen=True):
    eval_path: Annotated[str, means("dev files; each one is scored separately")] = ""


class FinetuneObjective(Section, frozen=True):
    lm_weight: Annotated[
        Weight,
        means("weight of the language-model loss, which is added to the task loss; 0 turns it off"),
    ] = 0.5


class FinetuneSettings(Section, frozen=True, tag_field="job", tag="gpt_finetune"):
    seed: FinetuneSeed = 0
    model: config.ModelConfig = config.ModelConfig(name=RELEASED_GPT)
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
    mesh: config.MeshConfig = config.MeshConfig()

    @property
    def lm_weight(self) -> float:
        return self.objective.lm_weight


class ClassifySettings(Section, frozen=True, tag_field="job", tag="classify"):
    seed: FinetuneSeed = 0
    model: config.ModelConfig = config.ModelConfig()
    data: FinetuneData = FinetuneData()
    train: TrainConfig = TrainConfig(epochs=3.0, batch_size=32, learning_rate=3e-5)
    mesh: config.MeshConfig = config.MeshConfig()

    @property
    def lm_weight(self) -> float:
        return 0.0


class LabelSettings(Section, frozen=True, tag_field="job", tag="label"):
    model: ModelName = ModelName(name="")
    data: TaskData = TaskData()


class GPTLabelSettings(LabelSettings, frozen=True, tag="gpt_label"):
    pass


AnyFinetuneSettings = FinetuneSettings | ClassifySettings
