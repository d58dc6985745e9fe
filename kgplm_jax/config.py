"""The settings that several jobs share. A job's own settings are in settings.py in its folder."""

import math
from typing import Annotated, Any, Literal, Protocol, Self, runtime_checkable

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from data_prep.common.errors import UserError

Count = Annotated[int, Meta(ge=1, lt=2**31)]
Length = Annotated[int, Meta(ge=8, lt=2**31)]
Index = Annotated[int, Meta(ge=0, lt=2**31)]
Seed = Annotated[int, Meta(ge=0, lt=2**32)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Weight = Annotated[float, Meta(ge=0, le=1e9)]
Share = Annotated[float, Meta(ge=0, le=1)]
Rate = Annotated[float, Meta(ge=0, lt=1)]


def means(description: str) -> Any:
    """Attaches the description that --help shows beside a setting."""
    return Meta(description=description)


Seeds = Annotated[
    int,
    Meta(ge=1, le=100),
    means("how many seeds to train, for the mean and the spread of each score"),
]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    def idle_keys(self) -> set[str]:
        """Returns the keys that have no effect, given the other settings."""
        return set()


class ModelName(Section, frozen=True):
    name: Annotated[str, means("model name on the Hugging Face Hub, or a folder")] = "roberta-base"


class ModelConfig(ModelName, frozen=True):
    dropout: Annotated[Rate | None, means("hidden dropout; none: the model's own")] = None
    attention_dropout: Annotated[Rate | None, means("attention dropout; none: the model's own")] = (
        None
    )
    dtype: Annotated[
        Literal["auto", "fastest", "float32", "bfloat16"],
        means("of activations; auto: bfloat16 on accelerators that have it; fastest: on CPUs too"),
    ] = "auto"
    attention: Annotated[
        Literal["auto", "plain", "fused", "splash"],
        means("kernel; auto: fused on recent NVIDIA GPUs, splash on TPUs if attention_dropout=0"),
    ] = "auto"
    remat: Annotated[bool, means("gradient checkpointing: recompute each block's outputs")] = False


class CorpusData(Section, frozen=True):
    path: Annotated[str, means("the training corpus, built by python -m data_prep")] = ""
    eval_path: Annotated[str, means("a second corpus, used entirely as the validation set")] = ""


class TrainConfig(Section, frozen=True):
    epochs: Annotated[Positive, means("passes over the training data")] = 5.0
    steps: Annotated[Count | None, means("optimizer updates; overrides train.epochs")] = None
    batch_size: Annotated[Count, means("rows or examples per update, over all devices")] = 84
    accumulation: Annotated[
        Count | None, means("gradient accumulation steps; none: as many as memory needs")
    ] = None
    learning_rate: Annotated[Positive, means("peak learning rate, reached after warm-up")] = 2e-5
    warmup_share: Annotated[Share, means("fraction of the steps used for warm-up")] = 0.06
    max_warmup_steps: Annotated[Count | None, means("upper limit on the warm-up steps")] = None
    decay: Annotated[Literal["linear", "cosine"], means("learning rate decay to 0")] = "linear"
    beta1: Annotated[Rate, means("AdamW's β₁")] = 0.9
    beta2: Annotated[Rate, means("AdamW's β₂")] = 0.98
    epsilon: Annotated[Positive, means("AdamW's ε")] = 1e-6
    weight_decay: Annotated[Weight, means("AdamW's weight decay; not on biases and norms")] = 0.01
    max_gradient_norm: Annotated[Positive, means("gradients are clipped to this norm")] = 1.0
    log_every: Annotated[Count, means("steps between lines of metrics.jsonl")] = 10
    eval_every: Annotated[Count, means("steps between validations")] = 1000
    checkpoint_every: Annotated[
        Count | None, means("steps between checkpoints; none: as often as costs 1% of the time")
    ] = None
    keep_checkpoints: Annotated[Count, means("how many of the newest checkpoints to keep")] = 2
    compile_for: Annotated[
        Literal["auto", "start", "speed"],
        means("on an accelerator, a quick start or the fastest step; auto: by the run's length"),
    ] = "auto"
    profile_step: Annotated[Count | None, means("profile five steps, starting at this one")] = None

    def total_steps(self, rows: int) -> int:
        steps = self.steps or math.ceil(self.epochs * rows / self.batch_size)
        if steps >= 2**31:
            raise UserError(
                f"The run would have {steps:,} steps, and 2³¹ is the limit. Lower train.epochs, "
                "or raise train.batch_size."
            )
        return steps


EvalBatches = Annotated[Count, means("maximum number of batches in one validation")]


class CorpusTrainConfig(TrainConfig, frozen=True):
    eval_batches: EvalBatches = 50


class SizedTrainConfig(TrainConfig, frozen=True):
    """For a job that chooses these three itself, unless they are given."""

    epochs: Annotated[Positive | None, means("passes over the data; none: from its size")] = None  # type: ignore[assignment]
    batch_size: Annotated[
        Count | None,
        means("rows or examples per update, over all devices; none: by their number"),
    ] = None  # type: ignore[assignment]
    learning_rate: Annotated[
        Positive | None, means("the peak rate; none: chosen for the model and the data")
    ] = None  # type: ignore[assignment]

    def filled(self, examples: int, batch_size: int, epochs: float, rate: float) -> Self:
        """Fills in the keys that are none with the job's own choices, and counts the steps."""
        batch_size, epochs = self.batch_size or batch_size, self.epochs or epochs
        steps = self.steps or math.ceil(round(epochs * examples / batch_size, 6))
        rate = self.learning_rate or rate
        filled = replace(self, steps=steps, batch_size=batch_size, learning_rate=rate)
        filled.total_steps(examples)  # refuses too many
        return filled


def for_depth(rate: float, depth: int) -> float:
    """Lowers a rate that was tuned on six blocks, since the changes of more blocks add up."""
    return rate * min(1, 6 / depth)


class SizedCorpusTrainConfig(SizedTrainConfig, frozen=True):
    eval_batches: EvalBatches = 50


class MeshConfig(Section, frozen=True):
    fsdp: Annotated[Count, means("devices over which one copy of the weights is sharded")] = 1
    processes: Annotated[Count, means("training processes: one per TPU host or per GPU")] = 1
    process: Annotated[Index | None, means("this process's index; none: ask the launcher")] = None
    coordinator: Annotated[str, means("HOST:PORT of process 0, if no launcher gives it")] = ""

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


@runtime_checkable
class TrainingSettings(Protocol):
    """The settings that all training jobs have."""

    @property
    def seed(self) -> int: ...
    @property
    def model(self) -> ModelConfig: ...
    @property
    def data(self) -> Any: ...
    @property
    def train(self) -> TrainConfig: ...
    @property
    def mesh(self) -> MeshConfig: ...


def flatten(settings: dict[str, Any], separator: str = ".") -> dict[str, Any]:
    """Turns `{"train": {"steps": 1}}` into `{"train.steps": 1}`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            inner = flatten(value, separator)
            flat |= {f"{name}{separator}{key}": each for key, each in inner.items()}
        else:
            flat[name] = value
    return flat
