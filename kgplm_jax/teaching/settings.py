"""The keys that `teach`'s recipe adds to any pre-training preset, and the settings of `teach`."""

import math
import re
from typing import Annotated, Literal

from msgspec.structs import replace

from data_prep.common.errors import UserError
from kgplm_jax.config import (
    CorpusData,
    Count,
    Positive,
    Section,
    Share,
    SizedCorpusTrainConfig,
    means,
)
from kgplm_jax.pretraining.settings import ObjectiveConfig, PretrainSettings, ProbeConfig
from kgplm_jax.teaching.retention.settings import RetentionConfig

# For a text that fills this many rows, these settings were tuned. Other sizes are scaled from them.
_ROWS, _BATCH_SIZE, _STEPS = 200, 8, 240
_MAX_BATCH_SIZE, _MIN_STEPS, _MIN_EPOCHS = 512, 100, 8
_MIN_FURTHER_STEPS = 30
_RATE, _DEPTH = 6e-4, 6  # the blocks' changes add up, so a deeper model gets a lower rate


class PassageConfig(Section, frozen=True):
    split: Annotated[bool, means("train on short statements, not on a corpus's whole rows")] = False
    reworded: Annotated[Share, means("share of examples that lose words, in the same order")] = 0.0
    open_length: Annotated[
        Share, means("share of examples whose masks do not give away the answer's length")
    ] = 0.0


class RecipeObjective(ObjectiveConfig, frozen=True):
    masking: Annotated[
        Literal["k_mask", "spans"],
        means("k_mask: the paper's; spans: whole spans only, up to mask_ratio of a row"),
    ] = "k_mask"


class RecipeData(CorpusData, frozen=True):
    general_path: Annotated[
        str, means("ordinary text for the retention keys; default: built-in prose")
    ] = ""


class RecipeProbeConfig(ProbeConfig, frozen=True):
    general: Annotated[
        bool, means("also measure forgetting, on the built-in common facts and prose")
    ] = False


class RecipeSettings(PretrainSettings, frozen=True, tag="pretrain"):
    """At their defaults these keys are off, and the job is the paper's."""

    data: RecipeData = RecipeData()
    objective: RecipeObjective = RecipeObjective()
    probe: RecipeProbeConfig = RecipeProbeConfig()
    passages: PassageConfig = PassageConfig()
    retention: RetentionConfig = RetentionConfig()

    @property
    def rehearsed_share(self) -> float:
        return 1.0

    def is_the_papers(self) -> bool:
        added = self.passages.split, self.probe.general, self.objective.masking == "spans"
        return (
            type(self) is RecipeSettings and not any(added) and self.retention == RetentionConfig()
        )

    def idle_keys(self) -> set[str]:
        is_asking = self.passages.split and self.objective.masking == "spans"
        needs = {
            "objective.masking": "objective.mask_span_probability" not in super().idle_keys(),
            "passages.reworded": is_asking,
            "passages.open_length": is_asking,
            "retention.replay_ratio": self.retention.replay_weight,
            "data.general_path": self.retention.reads_general_text,
        }
        return super().idle_keys() | {key for key, is_on in needs.items() if not is_on}


class TeachData(RecipeData, frozen=True):
    path: Annotated[str, means("documents (a file, a folder or a glob), or a corpus")] = ""
    names: Annotated[str, means("a list of more names to learn")] = ""
    statements: Annotated[str, means("JSON Lines of statements; default: made from the text")] = ""
    auto_spans: Annotated[bool, means("find names, numbers, dates and terms by rule")] = True
    min_taught_share: Annotated[Share, means("stop if less of the sentences can be taught")] = 0.5
    ignore_case: Annotated[bool, means("find the listed names in any letter case")] = True
    text_column: Annotated[str, means("the field with the text, in tables and records")] = ""
    language: Annotated[str, means("the documents' language code, for its stop words")] = "en"


class TeachProbeConfig(RecipeProbeConfig, frozen=True):
    every: Annotated[
        Count | None,
        means("training steps between two probes; none: only at the start and the end"),
    ] = None  # type: ignore[assignment]
    quiz: Annotated[bool, means("without probe.path, make a quiz from the text")] = True


class WriterConfig(Section, frozen=True):
    url: Annotated[
        str, means("an OpenAI-compatible server that gets the documents, and writes statements")
    ] = ""
    model: Annotated[str, means("the name of its model")] = ""
    requests: Annotated[Count, means("how many requests run side by side")] = 4
    timeout: Annotated[Positive, means("seconds to wait for one reply")] = 300.0

    def __post_init__(self) -> None:
        if self.url and not re.fullmatch(r"https?://[^\s@?#]+", self.url):
            raise UserError(
                "writer.url must be like http://localhost:11434/v1. It is saved with the run, so "
                "give any key in the variable OPENAI_API_KEY."
            )
        if self.url and not self.model:
            raise UserError("writer.model is not set. Add --config.writer.model=NAME.")


class EarlierConfig(Section, frozen=True):
    rehearse: Annotated[bool, means("go on from the lesson that model.name was taught")] = True
    path: Annotated[
        str, means("that lesson's run or its statements; default: the folder above model.name")
    ] = ""
    share: Annotated[Share, means("the most that its statements get of the training")] = 0.4
    model: Annotated[
        str, means("the model whose predictions replay keeps; default: the first lesson's start")
    ] = ""


class TeachSettings(RecipeSettings, frozen=True, tag="teach"):
    data: TeachData = TeachData()
    train: SizedCorpusTrainConfig = SizedCorpusTrainConfig()  # type: ignore[assignment]
    probe: TeachProbeConfig = TeachProbeConfig()
    writer: WriterConfig = WriterConfig()
    earlier: EarlierConfig = EarlierConfig()

    def __post_init__(self) -> None:
        if self.writer.url and self.mesh.processes > 1:
            raise UserError(
                "writer.url needs a single process. Run it on one machine with train.steps=1, and "
                "give that run's statements.jsonl as data.statements."
            )

    @property
    def rehearsed_share(self) -> float:
        return self.earlier.share

    def idle_keys(self) -> set[str]:
        writing = {"writer.model", "writer.requests", "writer.timeout"}
        rehearsing = {"earlier.path", "earlier.share", "earlier.model"}
        idle = super().idle_keys() | (set() if self.writer.url else writing)
        idle |= set() if self.earlier.rehearse else rehearsing
        others = {"writer.url", "data.statements", "earlier.rehearse"}
        return idle if self.passages.split else idle | writing | rehearsing | others

    def for_rows(self, rows: int, depth: int, new_share: float = 1.0) -> "TeachSettings":
        """Fills in the settings that are none, for a text of `rows` rows and `depth` blocks."""
        scale, train = rows / _ROWS, self.train
        usual_batch = min(
            max(_BATCH_SIZE, 4 * round(_BATCH_SIZE * scale**0.5 / 4)), _MAX_BATCH_SIZE
        )
        usual_steps = max(_MIN_STEPS, _STEPS * scale**0.25)
        batch_size = train.batch_size or usual_batch
        epochs = train.epochs or max(_MIN_EPOCHS, usual_steps * usual_batch / rows)
        steps = train.steps or math.ceil(round(epochs * rows / batch_size, 6))
        if not (train.steps or train.epochs):
            steps = min(steps, max(_MIN_FURTHER_STEPS, math.ceil(new_share * steps)))
        rate = train.learning_rate or _RATE * min(1, _DEPTH / depth)
        train = replace(train, steps=steps, batch_size=batch_size, learning_rate=rate)
        train.total_steps(rows)  # refuses too many
        probe = replace(self.probe, every=self.probe.every or steps)
        return replace(self, train=train, probe=probe)
