"""Pre-training with any of the recipe's keys: passages, span masking and retention."""

import hashlib
from typing import Any

import msgspec
import numpy as np

from data_prep import reading
from data_prep.common.errors import UserError, respelled
from data_prep.corpus import Corpus
from kgplm_jax import inputs
from kgplm_jax.asking import names
from kgplm_jax.asking.names import Names
from kgplm_jax.facts.files import read_facts
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.pretraining.job import PretrainJob
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.teaching import lesson, older_runs
from kgplm_jax.teaching.retention import built_in, general_text
from kgplm_jax.teaching.rows import LENGTH, StatementRows
from kgplm_jax.teaching.settings import RecipeSettings
from kgplm_jax.teaching.statements import files, making
from kgplm_jax.teaching.statements.statement import Statement
from kgplm_jax.workdir.folder import Workdir


class RecipeJob(PretrainJob):
    training_module = "kgplm_jax.teaching.training"
    config: RecipeSettings
    rows: StatementRows | None = None
    reference: Pretrained | None = None  # what replay keeps the model near; None: its start

    def __init__(self, config: RecipeSettings) -> None:
        self.lesson: reading.Reading | None = None
        self.given, self.statements, self.names = config, list[Statement](), Names()
        super().__init__(config)
        is_split_off = self.lesson and not self.lesson.files and type(config) is RecipeSettings
        if is_split_off and not self.held_out:
            self.held_out, self.splits = Corpus(config.data.path), ("validation",)
            inputs.check_corpus(self.source, self.held_out)
        self.own_sets = list(self.facts.sets) if self.facts else []
        for name in {built_in.TEXT_SET, built_in.NEARBY_SET}.intersection(self.own_sets):
            raise UserError(f"probe.path: the results use the name {name}. Rename that set.")
        if config.probe.general:
            common = read_facts(built_in.COMMON_FACTS)
            self.facts = self.facts | common if self.facts else common
        self.general = general_text.read(config) if config.retention.reads_general_text else []
        if self.lesson:
            self.use(self.statements_of(self.lesson))
        elif self.general:
            self.fingerprint = _digest("\n".join([self.fingerprint, *self.general]).encode())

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
        with inputs.naming_data_keys():
            self.notes = list(map(respelled, lesson.describe(self.lesson, config)))

    def statements_of(self, lesson: reading.Reading) -> list[Statement]:
        paths = files.document_names(lesson, self.given.data.path)
        return making.by_rule(lesson, paths, self.given.objective.masking == "spans")

    def use(self, statements: list[Statement]) -> None:
        self.statements, config = statements, self.given
        is_open = config.objective.masking == "spans" and config.passages.open_length > 0
        self.names = Names(making.names_of(statements)[: names.MOST], names.MASKS * is_open)
        if config.objective.masking == "spans" and not self.names.names:
            raise UserError(
                "The statements have no name, number or term to learn. List some in data.names."
            )
        content = [[(each.wordings, each.status) for each in statements], self.general]
        self.fingerprint = older_runs.RECIPE + _digest(msgspec.json.encode(content))
        self.train_on(statements)

    def train_on(self, statements: list[Statement]) -> None:
        length = min(LENGTH, self.source.sizes.max_length)
        self.rows = rows = StatementRows(statements, self.source.tokenizer, length, self.given)
        table = rows.replacements.table
        self.data = TrainingSet(self.source, len(rows), np.array([length]), table=table)

    def run_and_save(self, workdir: Workdir) -> Outcome:
        found = self.lesson and older_runs.outcome(workdir, self.given, self.source, self.lesson)
        return found or super().run_and_save(workdir)

    def summary_files(self, outcome: Outcome, workdir: Workdir) -> dict[str, Any]:
        own = {f"export/{names.FILE}": msgspec.to_builtins(self.names)} if self.names.names else {}
        return own | super().summary_files(outcome, workdir)

    def probes(self, workdir: Workdir) -> Any:
        from kgplm_jax.teaching.probes import GeneralProbes

        return GeneralProbes(self.config.probe, self.facts, self.source)

    def variant(self) -> Any:
        from kgplm_jax.teaching.training import Recipe

        return Recipe(self.config, self.general, self.rows, self.names.names, self.reference)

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
