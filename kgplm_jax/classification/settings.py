"""The settings of fine-tuning on labelled examples, and of labelling."""

import math
from typing import Annotated, Literal

from msgspec.structs import replace

from kgplm_jax import config
from kgplm_jax.config import Count, Length, ModelName, Section, Seed, TrainConfig, Weight, means

RELEASED_GPT = "openai-community/openai-gpt"

# Many examples get the usual recipe. Few get more steps, of fewer examples, at a higher rate.
USUAL = TrainConfig(epochs=3.0, batch_size=32, learning_rate=3e-5)
_FEW_STEPS, _FEW_BATCH_SIZE, _MAX_EPOCHS = 320, 16, 20
_FEW_RATE = 8e-5  # at 2e-4 nothing was learnt
_EVALUATIONS = 5

FinetuneSeed = Annotated[Seed, means("random seed for example order, dropout and the new weights")]


def are_few(examples: int) -> bool:
    return USUAL.epochs * examples < _FEW_STEPS * USUAL.batch_size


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
    test_path: Annotated[str, means("test files, scored once with the exported weights")] = ""


class FinetuneObjective(Section, frozen=True):
    lm_weight: Annotated[
        Weight,
        means("weight of the language-model loss, which is added to the task loss; 0 turns it off"),
    ] = 0.5


class FinetuneSettings(Section, frozen=True, tag_field="job", tag="gpt_finetune"):
    seed: FinetuneSeed = 0
    seeds: config.Seeds = 1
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

    @property
    def select(self) -> str:
        return "last"


class ClassifyTrainConfig(config.SizedTrainConfig, frozen=True):
    eval_every: Annotated[
        Count | None, means("steps between validations; none: five in all, or each 1,000 steps")
    ] = None  # type: ignore[assignment]


class ClassifySettings(Section, frozen=True, tag_field="job", tag="classify"):
    seed: FinetuneSeed = 0
    seeds: config.Seeds = 1
    model: config.ModelConfig = config.ModelConfig()
    data: FinetuneData = FinetuneData()
    select: Annotated[
        Literal["best", "last"] | None,
        means("the weights to export; none: the best on dev, if it has labels and is no test file"),
    ] = None
    train: ClassifyTrainConfig = ClassifyTrainConfig()
    mesh: config.MeshConfig = config.MeshConfig()

    @property
    def lm_weight(self) -> float:
        return 0.0

    def for_examples(self, examples: int, depth: int) -> "ClassifySettings":
        """Fills in the `train` keys that are none, for a model of `depth` blocks."""
        batch_size = _FEW_BATCH_SIZE if are_few(examples) else USUAL.batch_size
        enough = _FEW_STEPS * _FEW_BATCH_SIZE / examples  # epochs
        shortness = min(1, _FEW_STEPS * _FEW_BATCH_SIZE / (USUAL.epochs * examples))
        rate = config.for_depth(_FEW_RATE, depth) * shortness
        epochs = max(USUAL.epochs, min(enough, _MAX_EPOCHS))
        train = self.train.filled(examples, batch_size, epochs, max(USUAL.learning_rate, rate))
        every = min(math.ceil(train.total_steps(examples) / _EVALUATIONS), USUAL.eval_every)
        return replace(self, train=replace(train, eval_every=train.eval_every or every))

    def with_usual_recipe(self) -> "ClassifySettings":
        """Fills in what is none whatever the number of examples, and exports the last step."""
        keys = "epochs", "batch_size", "learning_rate", "eval_every"
        filled = {key: getattr(self.train, key) or getattr(USUAL, key) for key in keys}
        return replace(self, select=self.select or "last", train=replace(self.train, **filled))


class LabelSettings(Section, frozen=True, tag_field="job", tag="label"):
    model: ModelName = ModelName(name="")
    data: TaskData = TaskData()


class GPTLabelSettings(LabelSettings, frozen=True, tag="gpt_label"):
    pass


AnyFinetuneSettings = FinetuneSettings | ClassifySettings
