"""Pre-training with any of the recipe's keys: passages, span masking and retention."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from data_prep import reading
from data_prep.common.errors import UserError, respelled
from data_prep.corpus import Corpus
from kgplm_jax import inputs
from kgplm_jax.facts.files import read_facts
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.pretraining.job import PretrainJob
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.teaching import earlier, lesson, passages
from kgplm_jax.teaching.passages import Passage
from kgplm_jax.teaching.retention import built_in, general_text, lookalikes
from kgplm_jax.teaching.rows import LENGTH, PassageRows
from kgplm_jax.teaching.settings import RecipeSettings
from kgplm_jax.workdir.folder import Workdir


class RecipeJob(PretrainJob):
    training_module = "kgplm_jax.teaching.training"
    config: RecipeSettings

    def __init__(self, config: RecipeSettings) -> None:
        self.lesson: reading.Reading | None = None
        self._given = config
        super().__init__(config)
        is_split_off = self.lesson and not self.lesson.files and type(config) is RecipeSettings
        if is_split_off and not self.held_out:
            self.held_out, self.splits = Corpus(config.data.path), ("validation",)
            inputs.check_corpus(self.source, self.held_out)
        if built_in.TEXT_SET in (self.facts.sets if self.facts else ()):
            raise UserError(
                f"probe.path: the results use the name {built_in.TEXT_SET}. Rename that set."
            )
        if config.probe.general:
            common = read_facts(built_in.COMMON_FACTS)
            self.facts = self.facts | common if self.facts else common
        self.general = general_text.read(config) if config.retention.reads_general_text else []
        if self.general:
            self.fingerprint = _digest("\n".join([self.fingerprint, *self.general]).encode())
        if isinstance(self.rows, PassageRows):
            self.fingerprint = earlier.RECIPE + self.fingerprint
            if self.general and config.passages.reworded:
                self.general = lookalikes.added_to(self.general, self.rows.passages)

    def read_data(self) -> None:
        config = self.config
        if not config.passages.split:
            if not reading.is_corpus(path := inputs.required(config, "data.path", "CORPUS")):
                raise UserError(f"{path} is not a corpus. Build one with python -m data_prep.")
            super().read_data()
            report = Corpus(path).report()
            if config.objective.masking == "spans" and report and not report.spans:
                raise UserError(
                    "data.path has no spans, so objective.masking=spans has nothing to mask. Build "
                    "the corpus with --names or --auto-spans, or set objective.masking=k_mask."
                )
            return
        self.source, self.lesson = inputs.model(config), lesson.read(config)
        lesson.require_enough(self.lesson, config)
        with lesson.in_keys():
            self.notes = list(map(respelled, lesson.describe(self.lesson, config)))
        self.sentences = passages.of_sentences(self.lesson.sentences, self.source.tokenizer)
        is_replaced = config.objective.discriminator_weight > 0
        self._names = passages.Replacements(
            self.sentences if is_replaced else (), self.source.tokenizer
        )
        self.rows = rows = self.rows_of(self.sentences)
        self.data = TrainingSet(
            self.source, len(rows), np.array([rows.length]), table=self._names.table
        )
        self.fingerprint = _digest(msgspec.json.encode(self.sentences))

    def rows_of(self, sentences: Sequence[Passage]) -> PassageRows:
        config, length = self.config, min(LENGTH, self.source.sizes.max_length)
        return PassageRows(
            passages.joined(sentences),
            self.source.tokenizer,
            length,
            config.passages.reworded,
            config.seed,
            by_length=config.objective.masking != "spans",
            names=self._names.of,
        )

    def run_and_save(self, workdir: Workdir) -> Outcome:
        found = self.lesson and earlier.outcome(workdir, self._given, self.source, self.lesson)
        return found or super().run_and_save(workdir)

    def probes(self, workdir: Workdir) -> Any:
        from kgplm_jax.teaching.probes import GeneralProbes

        return GeneralProbes(self.config.probe, self.facts, self.source)

    def variant(self) -> Any:
        from kgplm_jax.teaching.training import Recipe

        return Recipe(self.config, self.general)

    @classmethod
    def training_set(cls, config: RecipeSettings, tokens: float | None) -> TrainingSet:  # type: ignore[override]
        if not tokens:
            return cls(config).data
        data = PretrainJob.training_set(config, tokens)
        length = (
            min(LENGTH, data.source.sizes.max_length) if config.passages.split else data.lengths[0]
        )
        return TrainingSet.assumed(data.source, tokens, int(length))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
