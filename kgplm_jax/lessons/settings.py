"""The settings that decide what a lesson holds."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from data_prep.common.errors import UserError
from kgplm_jax.config import Count, Positive, Section, Share, means
from kgplm_jax.pretraining.settings import PretrainData, PretrainSettings, ProbeConfig


class LessonData(PretrainData, frozen=True):
    path: Annotated[str, means("documents (a file, a folder or a glob), or a corpus")] = ""
    names: Annotated[str, means("a list of more names to learn")] = ""
    statements: Annotated[str, means("JSON Lines of statements; default: made from the text")] = ""
    auto_spans: Annotated[bool, means("find names, numbers, dates and terms by rule")] = True
    min_taught_share: Annotated[Share, means("stop if less of the sentences can be taught")] = 0.5
    ignore_case: Annotated[bool, means("find the listed names in any letter case")] = True
    text_column: Annotated[str, means("the field with the text, in tables and records")] = ""
    language: Annotated[str, means("the documents' language code, for its stop words")] = "en"
    validate: Annotated[bool, means("leave a corpus's validation split out, and score it")] = False


class LessonProbeConfig(ProbeConfig, frozen=True):
    every: Annotated[
        Count | None,
        means("training steps between two probes; none: only at the start and the end"),
    ] = None  # type: ignore[assignment]
    quiz: Annotated[bool, means("without probe.path, make a quiz from the text")] = True


class WriterConfig(Section, frozen=True):
    name: Annotated[
        str, means("a Flan-T5 model that writes questions on each sentence; empty: none")
    ] = ""
    url: Annotated[
        str, means("an OpenAI-compatible server that gets the documents, and writes in its place")
    ] = ""
    model: Annotated[str, means("the name of the server's model")] = ""
    requests: Annotated[Count, means("how many requests run side by side")] = 4
    timeout: Annotated[Positive, means("seconds to wait for one reply")] = 300.0
    readers: Annotated[
        tuple[str, ...],
        Meta(min_length=1),
        means("models fine-tuned on SQuAD 2.0, all of which must confirm a question"),
    ] = ("deepset/tinyroberta-squad2", "deepset/roberta-base-squad2")
    confidence: Annotated[
        Share, means("the probability with which the writer must then call the answer correct")
    ] = 0.985
    entailment: Annotated[
        str, means("a model fine-tuned on MNLI that checks the server's statements")
    ] = "FacebookAI/roberta-large-mnli"

    def __post_init__(self) -> None:
        if self.url and not re.fullmatch(r"https?://[^\s@?#]+", self.url):
            raise UserError(
                "writer.url must be like http://localhost:11434/v1. It is saved with the run, so "
                "give any key in the variable KGPLM_WRITER_KEY."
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


class LessonSettings(PretrainSettings, frozen=True, tag="lesson"):
    effort: Annotated[
        Literal["auto", "quick", "thorough"],
        means("thorough writes and trains more; auto: thorough for a masked LM on an accelerator"),
    ] = "auto"
    data: LessonData = LessonData()
    probe: LessonProbeConfig = LessonProbeConfig()
    writer: WriterConfig = WriterConfig()
    earlier: EarlierConfig = EarlierConfig()

    def __post_init__(self) -> None:
        if self.writer.url and self.mesh.processes > 1:
            raise UserError(
                "writer.url needs a single process. Run it on one machine with train.steps=1, and "
                "give that run's statements.jsonl as data.statements."
            )

    @property
    def is_thorough(self) -> bool:
        """With `auto`, this starts JAX."""
        if self.effort != "auto":
            return self.effort == "thorough"
        import jax

        return jax.default_backend() != "cpu"

    @property
    def needs_spans(self) -> bool:
        """With span masking, a sentence without a span has nothing to learn."""
        return self.objective.masking == "spans"
