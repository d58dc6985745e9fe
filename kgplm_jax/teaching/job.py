"""The `teach` job: trains a lesson, and reports what was learnt and forgotten."""

import functools
import hashlib
import itertools
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from data_prep import reading
from data_prep.common import progress
from data_prep.common.errors import UserError, listed, respelled
from data_prep.corpus import Corpus
from kgplm_jax import inputs
from kgplm_jax.asking import names
from kgplm_jax.asking.names import Names
from kgplm_jax.distributed import hosts
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference.masked_texts import Place
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.job import CorpusJob, Job
from kgplm_jax.lessons import earlier, files, lesson, quiz, replies
from kgplm_jax.lessons.lesson import Lesson
from kgplm_jax.lessons.settings import WriterConfig
from kgplm_jax.lessons.statement import text_of
from kgplm_jax.pretraining import job as pretraining
from kgplm_jax.pretraining.retention import general_text
from kgplm_jax.reporting import changes, page
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.teaching import lookalikes, own_text
from kgplm_jax.teaching.older_runs import OlderRun
from kgplm_jax.teaching.rows import StatementRows
from kgplm_jax.teaching.settings import DECODER_RATE, LENGTH, TeachSettings
from kgplm_jax.workdir import migrations
from kgplm_jax.workdir.folder import Results, Workdir

VERDICT = "verdict.json"
_HELD_TEXTS = 3000
_REPEATS = 8  # for planning: a sentence is in the rows once for each span, with its headings


class TeachJob(CorpusJob):
    """Without `passages.split` there is no lesson, and it trains on a corpus's own rows."""

    card_title = "Continued pre-training (the `teach` recipe of kgplm-jax)"
    training_module = "kgplm_jax.pretraining.training"
    outputs: tuple[str, ...] = (
        *CorpusJob.outputs,
        *(page.FILE, VERDICT, files.FILE, replies.FILE, names.FILE),
    )
    config: TeachSettings

    @classmethod
    def of(cls, config: TeachSettings, workdir: Workdir) -> Job:
        is_older = migrations.has_older_recipe(workdir.stored_settings())
        if is_older and (older := OlderRun(config)).is_in(workdir):
            return older
        if config.passages.split:
            workdir.require_apart_from(inputs.required(config, "data.path", "DOCUMENTS"))
        hosts.join(config.mesh)  # before the writer's checks start JAX
        return cls(_as_started(config, workdir), workdir.read(workdir.path / replies.FILE))

    def __init__(self, config: TeachSettings, kept: Mapping[str, Any] | None = None) -> None:
        config, source = pretraining.with_any_model(config)
        self.given = config
        self.held_out = pretraining.held_out(config, source)
        self.general = general_text.read(config)
        self.facts = pretraining.probed_facts(config, quiz.SETS)
        self.control = pretraining.control(config, self.facts)
        self.lesson = _lesson(config, source, kept) if config.passages.split else None
        self.rows = StatementRows(self.lesson.trained, source, config) if self.lesson else None
        is_validated = self.lesson and config.data.validate and reading.is_corpus(config.data.path)
        self.origin = Corpus(config.data.path) if is_validated else None
        inputs.check_corpus(source, self.origin)
        if self.lesson and self.rows is not None:
            lengths = np.array([self.rows.length])
            self.data = TrainingSet(source, len(self.rows), lengths, table=self.rows.table)
            self.fingerprint = _fingerprint(self.lesson, self.general)
            self.notes = _describe(self.lesson, self.rows, source)
            self.outputs = (*self.outputs, "corpus")
        else:
            corpus = _corpus(config)
            self.data = pretraining.of_corpus(config, source, corpus)
            self.fingerprint = pretraining.with_general(corpus.fingerprint, self.general)
        if source.is_decoder and not config.train.learning_rate:
            rate = float(f"{DECODER_RATE * source.weight_size():.2g}")
            config = replace(config, train=replace(config.train, learning_rate=rate))
        self.config = _settled(config, self.data, self.lesson, self.rows)
        first = self.config.earlier.model if self.lesson and self.lesson.changes else ""
        is_replayed = first and self.config.retention.replay_weight
        self.reference = _same_kind(first, source) if is_replayed else None

    @functools.cached_property
    def names(self) -> Names:
        is_open = self.lesson and self.config.needs_spans and self.config.passages.open_length
        masks = names.MASKS if is_open and not self.source.is_decoder else 0
        return Names(self.lesson.names[: names.MOST] if self.lesson else [], masks)

    def with_seed(self, seed: int) -> "TeachJob":
        """The quiz and the rows are drawn again."""
        config = replace(self.given, seed=seed, seeds=1, writer=self.config.writer)
        return TeachJob(config, self.lesson.replies if self.lesson else None)

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.pretraining.training import Material, pretrain
        from kgplm_jax.teaching.probes import TeachProbes

        material = Material(self.data, self.held_out, self.general, self.rows, None, self.reference)
        if self.lesson:
            _save_statements(self.lesson, workdir)
            material = material._replace(
                origin=self.origin, export_settings={"masks": self.names.masks}
            )
        if self.rows and self.config.needs_spans:
            material = material._replace(more_general=self._like_the_lesson)
            if self.names.masks and self.config.passages.fit_last_layer:
                material = material._replace(finish=self._fitted)
        quizzed = quiz.joined(self.lesson.held_out if self.lesson else None, self.facts)
        probes = TeachProbes(self.config.probe, quizzed, self.source, self.control, self.names)
        return self._outcome(pretrain(self.config, workdir, material, probes), probes, workdir)

    def _like_the_lesson(self, start: Any) -> list[general_text.Weighted]:
        """Returns more texts for the retention keys."""
        from kgplm_jax.inference.generation import Generator

        assert self.rows
        source, words = self.source, np.asarray(start.transformer.words[...])
        near, wide = lookalikes.other_names(self.names.names, self.general, source.tokenizer, words)
        texts = lookalikes.draw(self.rows, (near, wide), len(self.general))
        if not source.is_decoder:
            return texts
        writer = Generator(start)
        kinds = [
            general_text.weighted(self.general, source),
            own_text.descriptions(source, writer, wide),
        ]
        kinds += [own_text.replies(source, writer)] if source.tokenizer.chat_template else []
        # Each kind is replayed about as often as the lookalikes.
        return texts + [x for kind in kinds if kind for x in kind * max(1, len(texts) // len(kind))]

    def _fitted(self, model: Any, texts: list[general_text.Weighted]) -> Any:
        from kgplm_jax.teaching import last_layer

        assert self.rows
        mask = self.source.tokenizer.mask_token_id
        masked = map(tuple, general_text.masked(texts[:_HELD_TEXTS], mask, self.rows.length))
        held = [Place(text, n) for text in masked for n, token in enumerate(text) if token == mask]
        lesson = self.rows.searches()
        return last_layer.fitted(hosts.gather(model), lesson, held) if lesson and held else model

    def _outcome(self, results: Results, probes: Any, workdir: Workdir) -> Outcome:
        from kgplm_jax.teaching import findings, report
        from kgplm_jax.teaching.verdict import Verdict

        validation = {name: scores for name, scores in results.items() if name == "validation"}
        risen = changes.risen_losses(workdir.read(workdir.before), validation)
        written = self.lesson and self.lesson.written
        measured = findings.of(probes, _texts(self.lesson))
        verdict = Verdict.of(measured, self.config, risen, written.covered if written else 1)
        found = report.Report.of(verdict, self.config, self.lesson)
        saved: dict[str, Any] = {
            page.FILE: functools.partial(found.write, workdir),
            VERDICT: verdict.summary(),
        }
        if self.lesson:
            saved |= {
                names.FILE: msgspec.to_builtins(self.names),
                "corpus": self.lesson.save_documents,
            }
        skipped = probes.probe.skipped if probes.probe else None
        return Outcome(results, saved, skipped, found.for_terminal())

    def describe_output(self, workdir: Workdir) -> str:
        return f"{page.describe(workdir)}\n{super().describe_output(workdir)}"

    @classmethod
    def training_set(cls, config: TeachSettings, tokens: float | None) -> TrainingSet:  # type: ignore[override]
        if not tokens:
            return cls(replace(config, writer=WriterConfig(), effort="quick")).data
        _, source = pretraining.with_any_model(config)
        length = min(LENGTH if config.passages.split else 2**31, source.sizes.max_length)
        return TrainingSet.assumed(source, tokens * _REPEATS**config.passages.split, length)

    @staticmethod
    def resolved(config: TeachSettings, data: TrainingSet) -> TeachSettings:
        return _settled(config, data)


def _as_started(config: TeachSettings, workdir: Workdir) -> TeachSettings:
    """A run goes on as it began, though the machine or its network may have changed."""
    stored = workdir.stored_settings()
    if config.effort == "auto":
        config = replace(config, effort=stored.get("effort", "auto"))
    if config.writer.name and stored.get("writer.name") == "" and not config.writer.url:
        progress.note(f"The run in {workdir.home} began without a writer, and goes on without.")
        config = replace(config, writer=replace(config.writer, name=""))
    return config


def _lesson(config: TeachSettings, source: Pretrained, kept: Mapping[str, Any] | None) -> Lesson:
    with inputs.naming_data_keys():
        if config.earlier.rehearse and names.was_taught(source) and not earlier.find(config):
            raise earlier.not_found(source.name)
        found = lesson.make(config, kept)
    if found.refusal:
        raise found.refusal
    if config.needs_spans and not found.names:
        raise UserError(
            "The statements have no name, number or term to learn. List some in data.names."
        )
    return found


def _corpus(config: TeachSettings) -> Corpus:
    if not reading.is_corpus(path := inputs.required(config, "data.path", "CORPUS")):
        raise UserError(f"{path} is not a corpus. Build one with python -m data_prep.")
    return Corpus(path)


def _settled(
    config: TeachSettings,
    data: TrainingSet,
    taught: Lesson | None = None,
    rows: StatementRows | None = None,
) -> TeachSettings:
    """Fills in the settings that follow from the data."""
    config = config.for_decoder() if data.source.is_decoder else config
    length = int(data.lengths[0]) if config.passages.split else LENGTH
    new_share = rows.new_share if rows else 1
    is_reworded = bool(taught and any(each.is_paraphrased for each in taught.statements))
    config = config.for_rows(data.examples, length, data.source.sizes.depth, new_share, is_reworded)
    if is_reworded:
        config = replace(config, effort="thorough" if config.is_thorough else "quick")
    elif taught:
        config = replace(config, writer=replace(config.writer, name=""))
    first = config.earlier.model or (taught.first_model if taught else "")
    return replace(
        config,
        # The quiz may hold wordings out, so a resumed run cannot add it or drop it.
        probe=replace(config.probe, quiz=bool(taught and taught.held_out)),
        earlier=replace(config.earlier, model=first),
    )


def _describe(taught: Lesson, rows: StatementRows, source: Pretrained) -> list[str]:
    with inputs.naming_data_keys():
        lines = list(map(respelled, taught.describe()))
    if rows.too_long:
        cause = f"too long for the {source.sizes.max_length} tokens of {source.name}"
        if not rows.asks:
            raise UserError(f"Every statement is {cause}. Use another model, or shorter sentences.")
        lines.append(f"warning: left out as {cause}: {listed(rows.too_long, 3)}")
    lines += inputs.unknown_tokens(source, (x.forms[0].plain.ids for x in rows.asks)).warning()
    if len(taught.names) > names.MOST and not source.is_decoder:
        lines.append(
            f"warning: `ask` knows only the {names.MOST:,} commonest of the lesson's "
            f"{len(taught.names):,} names. All are trained."
        )
    return lines


def _fingerprint(taught: Lesson, general: list[str]) -> str:
    content = [[(each.wordings, each.status) for each in taught.statements], general]
    return migrations.RECIPE + hashlib.sha256(msgspec.json.encode(content)).hexdigest()


def _save_statements(taught: Lesson, workdir: Workdir) -> None:
    if taught.replies:
        workdir.save({replies.FILE: taught.replies})
    # The user may have corrected the file since, to give it to another run.
    if not (workdir.has_checkpoints() and (workdir.home / files.FILE).exists()):
        workdir.save({files.FILE: msgspec.to_builtins(files.records(taught.statements))})


def _texts(taught: Lesson | None) -> list[str]:
    """Returns each document's text, and all its statements."""
    if not taught:
        return []
    groups = itertools.groupby(taught.statements, lambda each: each.document)
    said = (" ".join(text_of(x) for each in own for x in each.wordings) for _, own in groups)
    return [*(each.text for each in taught.documents), *said]


def _same_kind(name: str, source: Pretrained) -> Pretrained:
    cure = (
        "Give the model that the first lesson started from as --config.earlier.model=NAME, or else "
        f"{source.name}."
    )
    try:
        first = Pretrained.find(name, source.family.kind)
    except UserError as error:
        raise UserError(f"earlier.model: cannot load {name}. {cure}") from error
    if (first.sizes.width, first.sizes.depth) != (source.sizes.width, source.sizes.depth):
        raise UserError(f"earlier.model: {name} has other sizes than model.name. {cure}")
    return first
