"""The settings that several jobs share. Each job's own are in its folder's settings.py."""

import math
from typing import Annotated, Any, Literal, Protocol, runtime_checkable

import msgspec
from msgspec import Meta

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
    return Meta(description=description)


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    def idle_keys(self) -> set[str]:
        """Those that the other settings leave without effect."""
        return set()


class ModelConfig(Section, frozen=True):
    name: Annotated[str, means("a hub name or a folder")] = "roberta-base"
    dropout: Annotated[Rate | None, means("of hidden states; none: the model's own")] = None
    attention_dropout: Annotated[Rate | None, means("none: the model's own")] = None
    dtype: Annotated[
        Literal["auto", "float32", "bfloat16"],
        means("of activations; auto: bfloat16 on an accelerator that has it"),
    ] = "auto"
    attention: Annotated[
        Literal["auto", "plain", "fused", "splash"],
        means("auto: fused on recent NVIDIA GPUs, splash on TPUs if attention_dropout is 0"),
    ] = "auto"
    remat: Annotated[bool, means("recompute each block in the backward pass")] = False


class CorpusData(Section, frozen=True):
    path: Annotated[str, means("the corpus, from python -m data_prep")] = ""
    eval_path: Annotated[str, means("another corpus, all of which is the validation set")] = ""


class TrainConfig(Section, frozen=True):
    epochs: Annotated[Positive, means("passes over the data")] = 5.0
    steps: Annotated[Count | None, means("updates; overrides train.epochs")] = None
    batch_size: Annotated[Count, means("rows or examples in an update, over all devices")] = 84
    accumulation: Annotated[
        Count | None, means("parts in which a batch is computed; none: as memory needs")
    ] = None
    learning_rate: Annotated[Positive, means("at its peak")] = 2e-5
    warmup_share: Annotated[Share, means("of the steps, in which the rate rises")] = 0.06
    max_warmup_steps: Annotated[Count | None, means("caps that share")] = None
    decay: Annotated[Literal["linear", "cosine"], means("of the rate, to 0")] = "linear"
    beta1: Annotated[Rate, means("AdamW's β₁")] = 0.9
    beta2: Annotated[Rate, means("AdamW's β₂")] = 0.98
    epsilon: Annotated[Positive, means("AdamW's ε")] = 1e-6
    weight_decay: Annotated[Weight, means("on all but biases and norms")] = 0.01
    max_gradient_norm: Annotated[Positive, means("larger gradients are scaled down")] = 1.0
    log_every: Annotated[Count, means("steps between lines of metrics.jsonl")] = 10
    eval_every: Annotated[Count, means("steps between validations")] = 1000
    checkpoint_every: Annotated[Count, means("steps between checkpoints")] = 1000
    keep_checkpoints: Annotated[Count, means("the newest ones")] = 2
    profile_step: Annotated[Count | None, means("the first of five steps to trace")] = None

    def total_steps(self, rows: int) -> int:
        steps = self.steps or math.ceil(self.epochs * rows / self.batch_size)
        if steps >= 2**31:
            raise UserError(
                f"The run would have {steps:,} steps, and 2³¹ is the limit. Lower train.epochs, "
                "or raise train.batch_size."
            )
        return steps


class CorpusTrainConfig(TrainConfig, frozen=True):
    eval_batches: Annotated[Count, means("at most, in one validation")] = 50


class MeshConfig(Section, frozen=True):
    fsdp: Annotated[Count, means("devices that share one copy of the weights")] = 1
    processes: Annotated[Count, means("that train together: one a TPU host, or one a GPU")] = 1
    process: Annotated[Index | None, means("this one's number; none: ask the launcher")] = None
    coordinator: Annotated[str, means("process 0's HOST:PORT, where no launcher gives it")] = ""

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


class ModelName(Section, frozen=True):
    name: Annotated[str, means("a hub name or a folder")] = "roberta-base"


@runtime_checkable
class TrainingSettings(Protocol):
    """The settings that every job that trains has."""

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


def flatten(settings: dict[str, Any]) -> dict[str, Any]:
    """`{"train": {"steps": 1}}` as `{"train.steps": 1}`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": inner for key, inner in flatten(value).items()}
        else:
            flat[name] = value
    return flat
