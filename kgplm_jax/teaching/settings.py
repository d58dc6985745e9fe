"""The settings of `teach`, and how they follow from the size of the lesson."""

import math
from typing import Annotated, Any, Self

from msgspec.structs import replace

from kgplm_jax.config import Section, Share, SizedCorpusTrainConfig, for_depth, means
from kgplm_jax.lessons.settings import LessonSettings
from kgplm_jax.pretraining.objectives import NEXT_TOKEN

LENGTH = 128  # of a row, unless a statement needs more
# These were tuned on a lesson of `_ROWS` rows of that length. Other sizes are scaled from them.
_ROWS, _BATCH_SIZE, _STEPS, _RATE = 500, 8, 250, 6e-4
_MAX_BATCH_SIZE, _MIN_STEPS, _MIN_EPOCHS = 512, 40, 3
_MIN_FURTHER_STEPS = 30
# Times the steps, for a quick and a thorough effort. In fewer, a decoder would need a rate at which
# it forgets far more.
_EFFORTS, _DECODER_EFFORTS = (1, 8), (2, 4)
# Times the size of a decoder's weights, which differs tenfold between published models.
DECODER_RATE = 0.006
_OTHER_WEIGHT = 0.01
_REPLAY_WEIGHT, _DECODER_REPLAY_WEIGHT = 2.5, 5.0

# A paper's preset with `passages.split` runs as `teach`, without what else that job would add.
FOR_A_PAPERS_PRESET: dict[str, Any] = {
    "data.auto_spans": False,
    "data.min_taught_share": 0.0,
    "data.validate": True,
    "probe.quiz": False,
    "earlier.rehearse": False,
}


class PassageConfig(Section, frozen=True):
    split: Annotated[bool, means("train on statements, not on a corpus's whole rows")] = False
    reworded: Annotated[
        Share, means("share of examples in which some other names are masked too")
    ] = 0.0
    open_length: Annotated[
        Share, means("share of examples whose masks do not give away the answer's length")
    ] = 0.0
    fit_last_layer: Annotated[
        bool, means("after training, fit the last MLP matrix to spell out every answer")
    ] = False


class TeachSettings(LessonSettings, frozen=True, tag="teach"):
    train: SizedCorpusTrainConfig = SizedCorpusTrainConfig()  # type: ignore[assignment]
    passages: PassageConfig = PassageConfig()

    def idle_keys(self) -> set[str]:
        is_split = self.passages.split
        is_masked = is_split and self.objective.scheme != NEXT_TOKEN
        needs = {
            "passages.reworded passages.open_length": is_masked and self.needs_spans,
            "passages.fit_last_layer": (
                is_masked and self.passages.open_length and self.retention.reads_general_text
            ),
            "data.ignored_span_types": not is_split,
            "effort writer.name writer.url data.statements earlier.rehearse": is_split,
            "writer.model writer.requests writer.timeout writer.entailment": (
                is_split and self.writer.url
            ),
            "writer.readers writer.confidence": is_split and self.writer.name,
            "earlier.path earlier.share earlier.model": is_split and self.earlier.rehearse,
        }
        idle = (key for keys, is_on in needs.items() if not is_on for key in keys.split())
        return super().idle_keys().union(idle)

    def for_decoder(self) -> Self:
        config = super().for_decoder()._with_replay(_DECODER_REPLAY_WEIGHT)
        if config.effort == "auto":  # in more steps, it forgets too much
            config = replace(config, effort="quick")
        if config.objective.other_weight is not None:
            return config
        return replace(config, objective=replace(config.objective, other_weight=_OTHER_WEIGHT))

    def _with_replay(self, weight: float) -> Self:
        if self.retention.replay_weight is not None:
            return self
        return replace(self, retention=replace(self.retention, replay_weight=weight))

    def for_rows(
        self, rows: int, length: int, depth: int, new_share: float = 1, is_reworded: bool = False
    ) -> "TeachSettings":
        """Fills in the settings that are none, for `rows` of `length` and a model of `depth`.

        Up to the tuned size, the steps grow with the square root of the lesson. Beyond it the batch
        does, and the steps with the fourth root. A further lesson gets `new_share` of the steps.
        Only one that `is_reworded` gains from a thorough effort: on sentences alone, it does harm.
        """
        longer = max(1, length / LENGTH)
        scale = rows * longer / _ROWS
        usual = min(max(_BATCH_SIZE, 4 * round(_BATCH_SIZE * scale**0.5 / 4)), _MAX_BATCH_SIZE)
        batch_size = max(1, round(usual / longer))
        usual_steps = max(_MIN_STEPS, _STEPS * min(scale**0.5, scale**0.25))
        epochs = max(_MIN_EPOCHS, usual_steps * batch_size / rows)
        efforts = _DECODER_EFFORTS if self.objective.scheme == NEXT_TOKEN else _EFFORTS
        epochs *= efforts[is_reworded and self.is_thorough]
        train = self.train.filled(rows, batch_size, epochs, for_depth(_RATE, depth))
        steps = train.total_steps(rows)
        if not (self.train.steps or self.train.epochs):
            steps = min(steps, max(_MIN_FURTHER_STEPS, math.ceil(new_share * steps)))
        probe = replace(self.probe, every=self.probe.every or steps)
        config = replace(self, train=replace(train, steps=steps), probe=probe)
        return config._with_replay(_REPLAY_WEIGHT)
