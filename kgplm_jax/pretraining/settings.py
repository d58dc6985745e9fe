"""The settings of continued pre-training. The defaults are the paper's."""

from typing import Annotated, Literal, Self

from msgspec.structs import force_setattr, replace

from data_prep.common.errors import UserError
from kgplm_jax import config
from kgplm_jax.config import Count, Section, Seed, Share, Weight, means
from kgplm_jax.pretraining import objectives
from kgplm_jax.pretraining.retention.settings import RetentionConfig


class ObjectiveConfig(Section, frozen=True):
    scheme: Annotated[
        str, means(f"the objective: {', '.join(objectives.OBJECTIVES)}, or my_file:MyTask")
    ] = "pipeline"
    discriminator_weight: Annotated[Weight, means("λ in Eq. 4; 0: no discriminator")] = 25.0
    mask_ratio: Annotated[Share, means("share of tokens to mask; 0: no generator")] = 0.15
    masking: Annotated[
        Literal["k_mask", "spans"],
        means("k_mask: the paper's; spans: whole spans only, up to mask_ratio of a row"),
    ] = "k_mask"
    mask_span_probability: Annotated[Share, means("chance of masking a whole span")] = 0.5
    keep_ratio: Annotated[Share, means("share of a row that the scheme shortened keeps")] = 0.5
    replace_ratio: Annotated[Share, means("share of tokens that K-Replace replaces")] = 0.15
    replace_span_probability: Annotated[Share, means("chance that K-Replace picks a span")] = 0.5
    max_replaced_span_share: Annotated[Share, means("max share of a row's spans to replace")] = 1.0
    other_weight: Annotated[
        Share | None,
        means("a decoder's loss outside spans counts this much; none: 1, or teach's own choice"),
    ] = None

    def __post_init__(self) -> None:
        if ":" not in self.scheme:
            force_setattr(self, "scheme", self.scheme.strip().lower())
        if not self.mask_ratio and not self.discriminator_weight:
            raise UserError(
                "objective.mask_ratio and objective.discriminator_weight are both 0, "
                "which leaves no loss: raise one of them."
            )
        objectives.find(self.scheme).check(self)


class ProbeConfig(Section, frozen=True):
    path: Annotated[str, means("facts to probe during training; commas separate paths")] = ""
    every: Annotated[Count, means("training steps between two probes")] = 1000
    general: Annotated[
        bool, means("also measure forgetting, on the built-in common facts and prose")
    ] = False


class PretrainData(config.CorpusData, frozen=True):
    general_path: Annotated[
        str, means("ordinary text for the retention keys; default: built-in prose")
    ] = ""
    ignored_span_types: Annotated[
        tuple[str, ...], means("a corpus's spans of these types count as plain words")
    ] = ()


class PretrainSettings(Section, frozen=True, tag_field="job", tag="pretrain"):
    seed: Annotated[Seed, means("random seed for row order, corruption and dropout")] = 0
    seeds: config.Seeds = 1
    model: config.ModelConfig = config.ModelConfig()
    data: PretrainData = PretrainData()
    objective: ObjectiveConfig = ObjectiveConfig()
    train: config.CorpusTrainConfig = config.CorpusTrainConfig()
    probe: ProbeConfig = ProbeConfig()
    retention: RetentionConfig = RetentionConfig()
    mesh: config.MeshConfig = config.MeshConfig()

    def for_decoder(self) -> Self:
        """For a job that takes either kind of model: masking alone becomes the next-token loss."""
        objective = self.objective
        if objective.scheme != "pipeline" or objective.discriminator_weight:
            return self
        return replace(self, objective=replace(objective, scheme=objectives.NEXT_TOKEN))

    def idle_keys(self) -> set[str]:
        objective, retention = self.objective, self.retention
        idle = {
            f"objective.{key}" for key in objectives.find(objective.scheme).idle_keys(objective)
        }
        needs = {
            "objective.masking": "objective.mask_span_probability" not in idle,
            "objective.keep_ratio": objective.scheme == "shortened" or ":" in objective.scheme,
            "retention.replay_ratio": retention.replay_weight != 0,
            "data.general_path": retention.reads_general_text,
        }
        return idle | {key for key, is_on in needs.items() if not is_on}
