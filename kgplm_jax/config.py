"""Every setting, with its type, range, default and meaning. Defaults are the paper's."""

import math
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from data_prep.errors import UserError

Count = Annotated[int, Meta(ge=1, lt=2**31)]
Length = Annotated[int, Meta(ge=8, lt=2**31)]
Index = Annotated[int, Meta(ge=0, lt=2**31)]
Seed = Annotated[int, Meta(ge=0, lt=2**32)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Weight = Annotated[float, Meta(ge=0, le=1e9)]
Share = Annotated[float, Meta(ge=0, le=1)]
Rate = Annotated[float, Meta(ge=0, lt=1)]

RELEASED_GPT = "openai-community/openai-gpt"


def _means(description: str) -> Any:
    return Meta(description=description)


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    def idle_keys(self) -> set[str]:
        """Those that the other settings leave without effect."""
        return set()


class Model(Section, frozen=True):
    name: Annotated[str, _means("a hub name or a folder")] = "roberta-base"
    dropout: Annotated[Rate | None, _means("of hidden states; none: the model's own")] = None
    attention_dropout: Annotated[Rate | None, _means("none: the model's own")] = None
    dtype: Annotated[
        Literal["auto", "float32", "bfloat16"],
        _means("of activations; auto: bfloat16 on an accelerator that has it"),
    ] = "auto"
    attention: Annotated[
        Literal["auto", "plain", "fused", "splash"],
        _means("auto: fused on recent NVIDIA GPUs, splash on TPUs if attention_dropout is 0"),
    ] = "auto"
    remat: Annotated[bool, _means("recompute each block in the backward pass")] = False


class Decoder(Model, frozen=True):
    name: Annotated[str, _means("a GPT to train on from; empty: random weights")] = ""
    width: Annotated[Count | None, _means("of a new model; none: 768")] = None
    depth: Annotated[Count | None, _means("blocks of a new model; none: 12")] = None
    heads: Annotated[Count | None, _means("of a new model; none: one for each 64 of width")] = None

    def __post_init__(self) -> None:
        if self.name and (self.width or self.depth or self.heads):
            raise UserError(
                "model.width, model.depth and model.heads size a new model, and model.name loads "
                "one. Leave out either."
            )


class Data(Section, frozen=True):
    path: Annotated[str, _means("the corpus, from python -m data_prep")] = ""
    eval_path: Annotated[str, _means("another corpus, all of which is the validation set")] = ""


class Objective(Section, frozen=True):
    scheme: Annotated[
        Literal["pipeline", "two_tower", "wklm"],
        _means("pipeline: the discriminator also sees the generator's samples"),
    ] = "pipeline"
    discriminator_weight: Annotated[Weight, _means("λ of Eq. 4; 0: no discriminator")] = 25.0
    mask_ratio: Annotated[Share, _means("tokens that K-MASK selects; 0: no generator")] = 0.15
    mask_span_probability: Annotated[Share, _means("that K-MASK picks a span")] = 0.5
    replace_ratio: Annotated[Share, _means("tokens that K-Replace selects")] = 0.15
    replace_span_probability: Annotated[Share, _means("that K-Replace picks a span")] = 0.5
    max_replaced_span_share: Annotated[Share, _means("cap on a row's replaced spans")] = 1.0

    def __post_init__(self) -> None:
        samples = self.scheme == "pipeline" and self.mask_ratio
        if not self.mask_ratio and not self.discriminator_weight:
            raise UserError(
                "objective.mask_ratio and objective.discriminator_weight are both 0, "
                "which leaves no loss: raise one of them."
            )
        if self.scheme == "wklm":
            if not (self.mask_ratio and self.discriminator_weight):
                raise UserError(
                    "WKLM has both losses: keep objective.mask_ratio and "
                    "objective.discriminator_weight above 0."
                )
        elif self.discriminator_weight and not self.replace_ratio and not samples:
            raise UserError(
                "objective.replace_ratio is 0, so the discriminator would never see a replaced "
                "token: raise it, or set objective.discriminator_weight to 0."
            )


class Train(Section, frozen=True):
    epochs: Annotated[Positive, _means("passes over the data")] = 5.0
    steps: Annotated[Count | None, _means("updates; overrides train.epochs")] = None
    batch_size: Annotated[Count, _means("rows or examples in an update, over all devices")] = 84
    accumulation: Annotated[
        Count | None, _means("parts in which a batch is computed; none: as memory needs")
    ] = None
    learning_rate: Annotated[Positive, _means("at its peak")] = 2e-5
    warmup_share: Annotated[Share, _means("of the steps, in which the rate rises")] = 0.06
    max_warmup_steps: Annotated[Count | None, _means("caps that share")] = None
    decay: Annotated[Literal["linear", "cosine"], _means("of the rate, to 0")] = "linear"
    beta1: Annotated[Rate, _means("AdamW's β₁")] = 0.9
    beta2: Annotated[Rate, _means("AdamW's β₂")] = 0.98
    epsilon: Annotated[Positive, _means("AdamW's ε")] = 1e-6
    weight_decay: Annotated[Weight, _means("on all but biases and norms")] = 0.01
    max_gradient_norm: Annotated[Positive, _means("larger gradients are scaled down")] = 1.0
    log_every: Annotated[Count, _means("steps between lines of metrics.jsonl")] = 10
    eval_every: Annotated[Count, _means("steps between validations")] = 1000
    checkpoint_every: Annotated[Count, _means("steps between checkpoints")] = 1000
    keep_checkpoints: Annotated[Count, _means("the newest ones")] = 2
    profile_step: Annotated[Count | None, _means("the first of five steps to trace")] = None

    def total_steps(self, rows: int) -> int:
        steps = self.steps or math.ceil(self.epochs * rows / self.batch_size)
        if steps >= 2**31:
            raise UserError(
                f"The run would have {steps:,} steps, and 2³¹ is the limit. Lower train.epochs, "
                "or raise train.batch_size."
            )
        return steps


class CorpusTrain(Train, frozen=True):
    eval_batches: Annotated[Count, _means("at most, in one validation")] = 50


class Probe(Section, frozen=True):
    path: Annotated[str, _means("facts in LAMA's layout, probed while training")] = ""
    every: Annotated[Count, _means("steps between probes")] = 1000


class Mesh(Section, frozen=True):
    fsdp: Annotated[Count, _means("devices that share one copy of the weights")] = 1
    processes: Annotated[Count, _means("that train together: one a TPU host, or one a GPU")] = 1
    process: Annotated[Index | None, _means("this one's number; none: ask the launcher")] = None
    coordinator: Annotated[str, _means("process 0's HOST:PORT, where no launcher gives it")] = ""

    def __post_init__(self) -> None:
        if self.process is not None and self.process >= self.processes:
            raise UserError(
                f"mesh.process is {self.process}, and counts from 0: raise mesh.processes, "
                f"which is {self.processes}, to the number of all processes."
            )
        host, _, port = self.coordinator.rpartition(":")
        if (self.coordinator or self.process is not None) and not (host and port.isdigit()):
            raise UserError(
                f"mesh.coordinator is {self.coordinator!r}: set it to HOST:PORT, "
                "with the address of process 0 and a free port."
            )


class Pretrain(Section, frozen=True, tag_field="job", tag="pretrain"):
    seed: Annotated[Seed, _means("of row order, corruption and dropout")] = 0
    model: Model = Model()
    data: Data = Data()
    objective: Objective = Objective()
    train: CorpusTrain = CorpusTrain()
    probe: Probe = Probe()
    mesh: Mesh = Mesh()

    def idle_keys(self) -> set[str]:
        objective, idle = self.objective, set()
        if objective.scheme == "wklm":
            idle = {"mask_span_probability", "replace_ratio", "max_replaced_span_share"}
        elif not (objective.discriminator_weight and objective.replace_ratio):
            idle = {"replace_span_probability", "max_replaced_span_share"}
        idle |= set() if objective.discriminator_weight else {"replace_ratio"}
        idle |= set() if objective.mask_ratio else {"mask_span_probability"}
        return {f"objective.{key}" for key in idle}


class Tested(Section, frozen=True):
    name: Annotated[str, _means("a hub name or a folder")] = "roberta-base"


class LamaData(Section, frozen=True):
    path: Annotated[str, _means("facts in LAMA's layout: the folder, a set or a file")] = ""
    uhn: Annotated[bool, _means("add the UHN subsets of T-REx and Google-RE if missing")] = True


class Ranking(Section, frozen=True):
    stop_words: Annotated[
        Literal["drop", "keep"], _means("whether they compete with an answer of one piece")
    ] = "drop"
    vocabulary: Annotated[str, _means("a file of the only words that compete, one a line")] = ""


class Lama(Section, frozen=True, tag_field="job", tag="lama"):
    model: Tested = Tested()
    data: LamaData = LamaData()
    ranking: Ranking = Ranking()
    baseline: Annotated[str, _means("an earlier probe's workdir, to chart beside this one")] = ""


class FactCheckData(Section, frozen=True):
    path: Annotated[str, _means("sentences (.txt or .jsonl), or facts in LAMA's layout")] = ""


class FactCheck(Section, frozen=True, tag_field="job", tag="fact_check"):
    seed: Annotated[Seed, _means("of the false statements")] = 0
    model: Tested = Tested(name="")
    data: FactCheckData = FactCheckData()
    threshold: Annotated[Share, _means("a word is marked above this suspicion")] = 0.5


class QuestionData(Section, frozen=True):
    path: Annotated[str, _means("MRQA or SQuAD files to train on")] = ""
    eval_path: Annotated[str, _means("files to score; each is a set")] = ""


class Reading(Section, frozen=True):
    length: Annotated[Count, _means("of a window, with its question")] = 384
    stride: Annotated[Count, _means("pieces by which windows advance")] = 128
    question_length: Annotated[Count, _means("a longer question is cut")] = 64
    answer_length: Annotated[Count, _means("at most, in pieces")] = 30


class Grid(Section, frozen=True):
    run: Annotated[bool, _means("train with each combination, and keep the best")] = False
    learning_rates: Annotated[tuple[Positive, ...], Meta(min_length=1), _means("to try")] = (
        1e-5,
        2e-5,
        3e-5,
        5e-5,
    )
    batch_sizes: Annotated[tuple[Count, ...], Meta(min_length=1), _means("to try")] = (16, 32)
    lengths: Annotated[tuple[Count, ...], Meta(min_length=1), _means("to try")] = (384, 512)


class QA(Section, frozen=True, tag_field="job", tag="qa"):
    seed: Annotated[Seed, _means("of the order of windows, dropout and the new head")] = 0
    model: Model = Model()
    data: QuestionData = QuestionData()
    reading: Reading = Reading()
    select: Annotated[
        Literal["half", "whole", "last"],
        _means("the weights that are best on half or the whole of the dev set, or the last"),
    ] = "whole"
    train: Train = Train(epochs=3.0, batch_size=32, warmup_share=0.1, beta2=0.999)
    grid: Grid = Grid()
    mesh: Mesh = Mesh()

    def idle_keys(self) -> set[str]:
        if self.grid.run:
            return {"train.learning_rate", "train.batch_size", "reading.length"}
        return {"grid.learning_rates", "grid.batch_sizes", "grid.lengths"}


class AnswerData(Section, frozen=True):
    path: Annotated[str, _means("MRQA or SQuAD files, with or without their answers")] = ""


class Rereading(Section, frozen=True):
    """For a model that is not our export, none is as in `Reading`."""

    length: Annotated[Count | None, _means("of a window; none: as in training, or 384")] = None
    stride: Annotated[Count | None, _means("of the windows; none: as in training, or 128")] = None
    question_length: Annotated[Count | None, _means("none: as in training, or 64")] = None
    answer_length: Annotated[Count | None, _means("none: as in training, or 30")] = None


class Answer(Section, frozen=True, tag_field="job", tag="answer"):
    model: Tested = Tested(name="")
    data: AnswerData = AnswerData()
    reading: Rereading = Rereading()


class GPTPretrain(Section, frozen=True, tag_field="job", tag="gpt_pretrain"):
    seed: Annotated[Seed, _means("of the first weights, row order and dropout")] = 0
    model: Decoder = Decoder()
    data: Data = Data()
    train: CorpusTrain = CorpusTrain(
        epochs=100.0,
        batch_size=64,
        learning_rate=2.5e-4,
        warmup_share=0.1,
        max_warmup_steps=2000,
        decay="cosine",
        beta2=0.999,
        epsilon=1e-8,
    )
    mesh: Mesh = Mesh()


class TaskData(Section, frozen=True):
    path: Annotated[str, _means("the task's files as released, or CSV, TSV or JSON Lines")] = ""
    task: Annotated[str, _means("sst2, race, ..., or the kind of your own task")] = ""
    columns: Annotated[tuple[str, ...], _means("that hold the texts; empty: the task's own")] = ()
    choices: Annotated[tuple[str, ...], _means("columns of a multiple choice's answers")] = ()
    label: Annotated[str, _means("the column of the label; empty: the task's own")] = ""
    length: Annotated[Length | None, _means("longer inputs are cut; none: the model's")] = None


class TuningData(TaskData, frozen=True):
    eval_path: Annotated[str, _means("files to score; each is a set")] = ""


class TuningObjective(Section, frozen=True):
    lm_weight: Annotated[Weight, _means("λ, of the language-model loss; 0: the ablation")] = 0.5


class GPTFinetune(Section, frozen=True, tag_field="job", tag="gpt_finetune"):
    seed: Annotated[Seed, _means("of the order of examples, dropout and the new weights")] = 0
    model: Model = Model(name=RELEASED_GPT)
    data: TuningData = TuningData()
    objective: TuningObjective = TuningObjective()
    train: Train = Train(
        epochs=3.0,
        batch_size=32,
        learning_rate=6.25e-5,
        warmup_share=0.002,
        beta2=0.999,
        epsilon=1e-8,
    )
    mesh: Mesh = Mesh()


class GPTLabel(Section, frozen=True, tag_field="job", tag="gpt_label"):
    model: Tested = Tested(name="")
    data: TaskData = TaskData()


class GPTZeroShot(Section, frozen=True, tag_field="job", tag="gpt_zero_shot"):
    model: Tested = Tested(name=RELEASED_GPT)
    data: TaskData = TaskData()


Training = Pretrain | QA | GPTPretrain | GPTFinetune

# A job's name is also that of its module in kgplm_jax.jobs.
JOBS: dict[str, type[Section]] = {
    str(job.__struct_config__.tag): job
    for job in (
        Pretrain,
        Lama,
        FactCheck,
        QA,
        Answer,
        GPTPretrain,
        GPTFinetune,
        GPTLabel,
        GPTZeroShot,
    )
}


def required(value: str, key: str, example: str) -> str:
    if not value:
        raise UserError(f"{key} is not set. Add --config.{key}={example}.")
    return value


def flatten(settings: dict[str, Any]) -> dict[str, Any]:
    """`{"train": {"steps": 1}}` as `{"train.steps": 1}`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": inner for key, inner in flatten(value).items()}
        else:
            flat[name] = value
    return flat
