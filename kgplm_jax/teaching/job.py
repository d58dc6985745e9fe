"""The `teach` job: reads documents, trains on them, and reports what was learnt and forgotten."""

import functools
import itertools
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from data_prep.common import progress
from data_prep.common.errors import UserError
from data_prep.common.files import atomic_folder
from data_prep.common.plain_text import printable
from data_prep.corpus import DOCUMENTS
from data_prep.documents.document import Document
from data_prep.reading import Reading
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.reporting import changes
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.teaching import quiz
from kgplm_jax.teaching.recipe_job import RecipeJob
from kgplm_jax.teaching.settings import TeachSettings
from kgplm_jax.teaching.statements import files, making, writer
from kgplm_jax.teaching.statements.statement import Statement, text_of
from kgplm_jax.workdir.folder import Results, Workdir

REPORT, VERDICT = "report.html", "verdict.json"


class TeachJob(RecipeJob):
    card_title = "Continued pre-training (the `teach` recipe of kgplm-jax)"
    outputs = (*RecipeJob.outputs, REPORT, VERDICT, files.FILE, writer.REPLIES)
    config: TeachSettings
    given: TeachSettings

    def __init__(self, config: TeachSettings) -> None:
        super().__init__(config)
        self.replies: dict[str, str] = {}
        self.dropped: Counter[str] = Counter()  # of the writer's wordings, by reason
        self._settle()

    def statements_of(self, lesson: Reading) -> list[Statement]:
        made, data = super().statements_of(lesson), self.given.data
        if not data.statements:
            return made
        documents = files.document_names(lesson, data.path).values()
        found = files.read(Path(data.statements).expanduser(), documents)
        return making.with_given(found, made, lesson, data.auto_spans)

    def _settle(self) -> None:
        """Makes the quiz, and fills in the settings that follow from the statements."""
        config, self.quiz = self.given, None
        if self.lesson and config.probe.quiz and not config.probe.path:
            self.quiz, trained = quiz.make(self.statements, config.seed)
            self.train_on(trained)
        config = self.resolved(config, self.data)
        # The quiz may hold wordings out, so a resumed run cannot add it or drop it.
        self.config = replace(config, probe=replace(config.probe, quiz=bool(self.quiz)))

    def run_and_save(self, workdir: Workdir) -> Outcome:
        if self.lesson and self.given.writer.url:
            self._add_written(self.lesson, workdir)
        return super().run_and_save(workdir)

    def _add_written(self, lesson: Reading, workdir: Workdir) -> None:
        config = self.given
        passages = list(writer.passages(lesson, config.data.path))
        kept = workdir.read(workdir.path / writer.REPLIES) or {}
        self.replies = writer.replies(passages, config.writer, kept)
        pairs = ((each, self.replies[each.key(config.writer.model)]) for each in passages)
        found = [x for pair in pairs for x in writer.statements(*pair, self.dropped)]
        reasons = ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in self.dropped.items())
        wordings = sum(len(each.wordings) for each in found)
        summary = f"The writer gave {wordings:,} wordings to teach; dropped: {reasons or 'none'}"
        if not found:
            raise UserError(f"{summary}. Give a larger writer.model, or leave writer.url out.")
        progress.note(summary)
        self.use(
            files.marked(found, self.statements, lesson, config.data.auto_spans) + self.statements
        )
        self._settle()

    def run(self, workdir: Workdir) -> Outcome:
        if self.replies:
            workdir.save({writer.REPLIES: self.replies})
        # The user may have corrected the file since, to give it to another run.
        if self.lesson and not (workdir.has_checkpoints() and (workdir.home / files.FILE).exists()):
            workdir.save({files.FILE: msgspec.to_builtins(files.records(self.statements))})
        return super().run(workdir)

    def probes(self, workdir: Workdir) -> Any:
        from kgplm_jax.teaching.probes import TeachProbes

        facts = self.quiz | self.facts if self.quiz and self.facts else self.quiz or self.facts
        return TeachProbes(self.config.probe, facts, self.source, self.names)

    def outcome(self, results: Results, probes: Any, workdir: Workdir) -> Outcome:
        from kgplm_jax.teaching import findings, report
        from kgplm_jax.teaching.verdict import Verdict

        validation = {name: scores for name, scores in results.items() if name == "validation"}
        risen = changes.risen_losses(workdir.read(workdir.before), validation)
        texts = [each.text for each in self.lesson.documents] if self.lesson else []
        for _, own in itertools.groupby(self.statements, lambda each: each.document):
            texts.append(" ".join(text_of(x) for each in own for x in each.wordings))
        verdict = Verdict.of(findings.of(probes, texts, self.own_sets), self.config, risen)
        about = self.config, self.lesson, len(self.statements), self.dropped
        saved: dict[str, Any] = {
            REPORT: functools.partial(report.write, verdict, *about, workdir),
            VERDICT: verdict.summary(),
        }
        if self.lesson and not (workdir.home / "corpus").exists():  # it may be the user's own
            saved["corpus"] = functools.partial(_save, self.lesson.documents)
        skipped = probes.probe.skipped if probes.probe else None
        return Outcome(results, saved, skipped, report.for_terminal(verdict))

    def describe_output(self, workdir: Workdir) -> str:
        report = printable(str(workdir.home / REPORT))
        return f"The report is {report}\n{super().describe_output(workdir)}"

    @staticmethod
    def resolved(config: TeachSettings, data: TrainingSet) -> TeachSettings:
        return config.for_rows(data.examples)


def _save(documents: list[Document], folder: Path) -> None:
    with atomic_folder(folder) as partial:
        (partial / DOCUMENTS).write_bytes(msgspec.json.Encoder().encode_lines(documents))
