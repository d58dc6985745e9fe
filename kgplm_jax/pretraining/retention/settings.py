"""The settings that keep what a model knew. None is in the paper, and all are off by default."""

from typing import Annotated, Literal

from kgplm_jax.config import Index, Section, Share, Weight, means


class RetentionConfig(Section, frozen=True):
    trainable: Annotated[
        Literal["all", "mlp"], means("the weights to train; mlp: each block's two MLP matrices")
    ] = "all"
    protected_directions: Annotated[
        Index, means("directions of ordinary text in which the MLPs' updates are damped")
    ] = 0
    replay_weight: Annotated[
        Weight | None,
        means("weight of the KL divergence from the starting model; none: teach's own choice"),
    ] = 0.0
    replay_ratio: Annotated[Share, means("replayed tokens per trained token")] = 0.25
    mix: Annotated[Share, means("the export is mix × trained + (1 − mix) × starting weights")] = 1.0

    @property
    def reads_general_text(self) -> bool:
        return bool(self.protected_directions or self.replay_weight != 0)

    def replay_length(self, row_length: int) -> int:
        return max(8, round(self.replay_ratio * row_length))
