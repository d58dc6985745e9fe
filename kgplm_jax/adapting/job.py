"""The `adapt` job: builds a corpus of documents, continues pre-training on it, and reports."""

import functools
from typing import Any

import msgspec
from msgspec.structs import replace

from data_prep import reading
from data_prep.common import progress
from data_prep.common.errors import UserError, respelled
from data_prep.common.plain_text import printable
from data_prep.corpus import Corpus
from data_prep.corpus.stages.report import describe_reading, warnings
from kgplm_jax import inputs
from kgplm_jax.adapting import documents, report
from kgplm_jax.adapting.settings import AdaptSettings, row_length
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.pretraining.job import PretrainJob, with_any_model
from kgplm_jax.reporting import page
from kgplm_jax.reporting.display import literal
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir.folder import Workdir

_LEAST_TOKENS, _MOST_UNKNOWN = 1000, 0.5
_SCHEDULE = "steps", "batch_size", "learning_rate"
_CHARACTERS_PER_TOKEN = 4.5  # for planning


class AdaptJob(PretrainJob):
    card_title = "Continued pre-training (the `adapt` recipe of kgplm-jax)"
    outputs = (*PretrainJob.outputs, page.FILE)
    config: AdaptSettings

    def read_data(self) -> None:
        """Documents are only listed and hashed here, since their corpus goes into the run."""
        path = inputs.required(self.config, "data.path", "DOCUMENTS")
        self.config, self.source = with_any_model(self.config)
        self.given, self.documents = self.config, None
        if reading.is_corpus(path):
            corpus = Corpus(path)
            if self.config.data.length not in (None, corpus.length):
                raise UserError(
                    f"The rows of {path} are {corpus.length} long. Leave data.length out."
                )
            self.fingerprint = corpus.fingerprint
            self._use(corpus)
        else:
            with inputs.naming_data_keys():
                self.documents = documents.Documents(self.config, self.source)
            self.fingerprint = self.documents.fingerprint

    def _use(self, corpus: Corpus) -> None:
        self.data, self.read = TrainingSet.of_corpus(self.source, corpus), corpus.report()
        if self.read and self.read.tokens < _LEAST_TOKENS:
            raise UserError(
                f"data.path has {self.read.tokens:,} tokens, too few to adapt a model to. Give at "
                f"least {_LEAST_TOKENS:,}. To put a few facts into a model, use the preset teach."
            )
        self.config = self.resolved(self.given, self.data, is_accelerated=False)

    def run_and_save(self, workdir: Workdir) -> Outcome:
        if self.documents:
            workdir.require_apart_from(self.config.data.path)
            folder = workdir.home / documents.FOLDER
            if not self.documents.are_in(folder):
                self.config = self._as_stored(workdir)
                with self.claim(workdir), inputs.naming_data_keys():
                    workdir.save({documents.FOLDER: self.documents.build})
            self._use(Corpus(folder))
        assert self.data.corpus
        unknown = inputs.unknown_tokens(
            self.source, (x.tokens for x in self.data.corpus.rows("train"))
        )
        if unknown.share > _MOST_UNKNOWN:
            raise UserError(str(unknown))
        self.config = self._for_this_device(workdir)
        for line in self._describe() + unknown.warning():
            progress.note(line)
        return super().run_and_save(workdir)

    def _for_this_device(self, workdir: Workdir) -> AdaptSettings:
        """A run that was started on the other kind of device keeps its schedule."""
        import jax

        is_accelerated, stored = jax.default_backend() != "cpu", workdir.stored_settings()
        own, other = (
            self.resolved(self.given, self.data, x) for x in (is_accelerated, not is_accelerated)
        )
        is_other = all(stored.get(f"train.{x}") == getattr(other.train, x) for x in _SCHEDULE)
        return other if is_other else own

    def _as_stored(self, workdir: Workdir) -> AdaptSettings:
        """Until the corpus is built, a setting that is none agrees with any that the folder has."""
        stored = workdir.stored_settings()

        def filled(name: str, *keys: str) -> Any:
            section = getattr(self.given, name)
            own = {key: getattr(section, key) or stored.get(f"{name}.{key}") for key in keys}
            return replace(section, **own)

        train = filled("train", *_SCHEDULE)
        return replace(self.given, train=train, data=filled("data", "length"))

    def _describe(self) -> list[str]:
        lines = [report.schedule(self.config, self.data.examples)]
        if self.read:
            read = msgspec.to_builtins(self.read)
            with inputs.naming_data_keys():
                about = describe_reading(read, "files", "skipped") + warnings(read, of_spans=False)
                lines[:0] = [f"Read {self.read.tokens:,} tokens", *map(respelled, about)]
            if self.given.needs_spans and not self.read.spans:
                cure = "Check data.language" if self.documents else "Build it with --auto-spans"
                lines.append(f"warning: the corpus has no spans to mask. {cure}.")
        return list(map(printable, lines))

    def run(self, workdir: Workdir) -> Outcome:
        trained = super().run(workdir)
        results, warned = trained.results, trained.shown or []
        found = report.Report(self.config, self.data, self.read, workdir, results, warned)
        files = {page.FILE: functools.partial(report.write, found)}
        return Outcome(results, files, shown=[literal(found.headline, "bold"), *warned])

    def describe_output(self, workdir: Workdir) -> str:
        return f"{page.describe(workdir)}\n{super().describe_output(workdir)}"

    @staticmethod
    def resolved(
        config: AdaptSettings, data: TrainingSet, is_accelerated: bool = True
    ) -> AdaptSettings:
        length, depth = int(data.lengths[0]), data.source.sizes.depth
        config = config.for_decoder() if data.source.is_decoder else config
        return config.for_rows(data.examples, length, depth, is_accelerated)

    @staticmethod
    def training_set(config: AdaptSettings, tokens: float | None) -> TrainingSet:  # type: ignore[override]
        config, source = with_any_model(config)
        if not tokens:
            if not reading.is_corpus(config.data.path):
                raise UserError(
                    f"{config.data.path} is not a corpus. Give one, or the text's size as --tokens."
                )
            return PretrainJob.training_set(config, None)
        usual = min(row_length(tokens * _CHARACTERS_PER_TOKEN), source.sizes.max_length)
        length = source.check_length(config.data.length or usual, "data.length")
        return TrainingSet.assumed(source, tokens, length)
