"""The settings of continued pre-training. The defaults are the paper's."""

from typing import Annotated, Literal

from data_prep.common.errors import UserError
from kgplm_jax.config import (
    CorpusData,
    CorpusTrainConfig,
    Count,
    MeshConfig,
    ModelConfig,
    Section,
    Seed,
    Share,
    Weight,
    means,
)
from kgplm_jax.pretraining.objectives import OBJECTIVES


class ObjectiveConfig(Section, frozen=True):
    scheme: Annotated[
        Literal[tuple(OBJECTIVES)],  # type: ignore[valid-type]
        means("pipeline: the discriminator also sees the generator's samples"),
    ] = "pipeline"
    discriminator_weight: Annotated[Weight, means("λ of Eq. 4; 0: no discriminator")] = 25.0
    mask_ratio: Annotated[Share, means("tokens that K-MASK selects; 0: no generator")] = 0.15
    mask_span_probability: Annotated[Share, means("that K-MASK picks a span")] = 0.5
    replace_ratio: Annotated[Share, means("tokens that K-Replace selects")] = 0.15
    replace_span_probability: Annotated[Share, means("that K-Replace picks a span")] = 0.5
    max_replaced_span_share: Annotated[Share, means("cap on a row's replaced spans")] = 1.0

    def __post_init__(self) -> None:
        if not self.mask_ratio and not self.discriminator_weight:
            raise UserError(
                "objective.mask_ratio and objective.discriminator_weight are both 0, "
                "which leaves no loss: raise one of them."
            )
        OBJECTIVES[self.scheme].check(self)


class ProbeConfig(Section, frozen=True):
    path: Annotated[str, means("facts in LAMA's layout, probed while training")] = ""
    every: Annotated[Count, means("steps between probes")] = 1000


class PretrainSettings(Section, frozen=True, tag_field="job", tag="pretrain"):
    seed: Annotated[Seed, means("of row order, corruption and dropout")] = 0
    model: ModelConfig = ModelConfig()
    data: CorpusData = CorpusData()
    objective: ObjectiveConfig = ObjectiveConfig()
    train: CorpusTrainConfig = CorpusTrainConfig()
    probe: ProbeConfig = ProbeConfig()
    mesh: MeshConfig = MeshConfig()

    def idle_keys(self) -> set[str]:
        objective = self.objective
        return {f"objective.{key}" for key in OBJECTIVES[objective.scheme].idle_keys(objective)}
