"""Every setting, with its type, range, default and meaning. Defaults are the paper's."""

import math
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from data_prep.errors import UserError

Count = Annotated[int, Meta(ge=1, lt=2**31)]
Index = Annotated[int, Meta(ge=0, lt=2**31)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Weight = Annotated[float, Meta(ge=0, le=1e9)]
Share = Annotated[float, Meta(ge=0, le=1)]
Rate = Annotated[float, Meta(ge=0, lt=1)]


def _means(description: str) -> Any:
    return Meta(description=description)


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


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
    epochs: Annotated[Positive, _means("passes over the corpus")] = 5.0
    steps: Annotated[Count | None, _means("updates; overrides train.epochs")] = None
    batch_size: Annotated[Count, _means("rows in an update, over all devices")] = 84
    accumulation: Annotated[
        Count | None, _means("parts in which a batch is computed; none: as memory needs")
    ] = None
    learning_rate: Annotated[Positive, _means("at its peak")] = 2e-5
    warmup_share: Annotated[Share, _means("of the steps; the rate then decays linearly")] = 0.06
    beta1: Annotated[Rate, _means("AdamW's β₁")] = 0.9
    beta2: Annotated[Rate, _means("AdamW's β₂")] = 0.98
    epsilon: Annotated[Positive, _means("AdamW's ε")] = 1e-6
    weight_decay: Annotated[Weight, _means("on all but biases and norms")] = 0.01
    max_gradient_norm: Annotated[Positive, _means("larger gradients are scaled down")] = 1.0
    log_every: Annotated[Count, _means("steps between lines of metrics.jsonl")] = 10
    eval_every: Annotated[Count, _means("steps between validations")] = 1000
    eval_batches: Annotated[Count, _means("at most, in one validation")] = 50
    checkpoint_every: Annotated[Count, _means("steps between checkpoints")] = 1000
    keep_checkpoints: Annotated[Count, _means("the newest ones")] = 2
    profile_step: Annotated[Count | None, _means("the first of five steps to trace")] = None

    def total_steps(self, rows: int) -> int:
        return self.steps or math.ceil(self.epochs * rows / self.batch_size)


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
    seed: Annotated[int, Meta(ge=0, lt=2**32), _means("of row order, corruption and dropout")] = 0
    model: Model = Model()
    data: Data = Data()
    objective: Objective = Objective()
    train: Train = Train()
    probe: Probe = Probe()
    mesh: Mesh = Mesh()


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
    compare: Annotated[str, _means("an earlier probe's workdir, to chart beside this one")] = ""


class FactCheckData(Section, frozen=True):
    path: Annotated[str, _means("sentences (.txt or .jsonl), or facts in LAMA's layout")] = ""
    eval_path: Annotated[str, _means("facts in LAMA's layout, besides the sentences")] = ""


class FactCheck(Section, frozen=True, tag_field="job", tag="fact_check"):
    seed: Annotated[int, Meta(ge=0, lt=2**32), _means("of the false statements")] = 0
    model: Tested = Tested(name="")
    data: FactCheckData = FactCheckData()
    threshold: Annotated[Share, _means("a word is marked above this suspicion")] = 0.5


# A job's name is also that of its module in kgplm_jax.jobs.
JOBS: dict[str, type[Section]] = {"pretrain": Pretrain, "lama": Lama, "fact_check": FactCheck}


def flatten(settings: dict[str, Any]) -> dict[str, Any]:
    """`{"train": {"steps": 1}}` as `{"train.steps": 1}`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": inner for key, inner in flatten(value).items()}
        else:
            flat[name] = value
    return flat
