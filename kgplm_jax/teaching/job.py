"""The `teach` job: reads documents, trains on them, and reports what was learnt and forgotten."""

import functools
import itertools
import os
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from data_prep.common import progress
from data_prep.common.errors import UserError, listed
from data_prep.common.files import atomic_folder, write_json
from data_prep.common.plain_text import encodable
from data_prep.corpus import DOCUMENTS
from data_prep.matching.terms import is_english
from data_prep.reading import Reading
from kgplm_jax.asking import vectors
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.reporting import changes, page
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.teaching import earlier, quiz
from kgplm_jax.teaching.recipe_job import RecipeJob
from kgplm_jax.teaching.settings import TeachSettings
from kgplm_jax.teaching.statements import comparing, files, making, writer
from kgplm_jax.teaching.statements.statement import Statement, text_of
from kgplm_jax.workdir.folder import Results, Workdir

VERDICT = "verdict.json"


class TeachJob(RecipeJob):
    card_title = "Continued pre-training (the `teach` recipe of kgplm-jax)"
    outputs = (*RecipeJob.outputs, page.FILE, VERDICT, files.FILE, writer.REPLIES)
    config: TeachSettings
    given: TeachSettings

    def __init__(self, config: TeachSettings) -> None:
        self.earlier: earlier.Earlier | None = None
        self.whole = earlier.Joined([], [], [], [])  # this lesson, with any earlier ones
        self.with_given: set[str] = set()  # the documents that a file or a writer has statements of
        super().__init__(config)
        self.replies: dict[str, str] = {}
        self.dropped: Counter[str] = Counter()  # of the writer's wordings, by reason
        first = config.earlier.model or (self.earlier.first_model if self.earlier else "")
        if first and self.earlier and config.retention.replay_weight:
            self.given = replace(self.given, earlier=replace(config.earlier, model=first))
            self.reference = _same_kind(first, self.source)
        self._settle()

    def statements_of(self, lesson: Reading) -> list[Statement]:
        data, self.earlier = self.given.data, earlier.find(self.given, self.source)
        paths = files.document_names(lesson, data.path)
        self.paths = earlier.as_earlier(paths, self.earlier) if self.earlier else paths
        if self.earlier and not self.earlier.was_shortened:
            self.given = replace(self.given, passages=replace(self.given.passages, reworded=0))
        self.own = making.by_rule(lesson, self.paths, self.given.objective.masking == "spans")
        if data.statements:
            found = files.read(Path(data.statements).expanduser(), self.paths.values())
            self.with_given |= {each.document for each in found}
            self.own = making.with_given(found, self.own, lesson, data.auto_spans)
        return self._with_earlier(lesson)

    def _with_earlier(self, lesson: Reading) -> list[Statement]:
        documents = [replace(each, source=self.paths[each.source]) for each in lesson.documents]
        self.whole = earlier.Joined(documents, self.own, [], [])
        if self.earlier:
            self.whole = earlier.joined(self.earlier, documents, self.own, self.with_given)
        return self.whole.statements

    def _settle(self) -> None:
        """Makes the quiz, and fills in the settings that follow from the statements."""
        config, held_out = self.given, None
        if self.lesson and config.probe.quiz and not config.probe.path:
            held_out, trained = quiz.make(self.statements, config.seed)
            self.train_on(trained)
        self.keyworded = self.statements * is_english(config.data.language)
        is_wanted = config.probe.quiz and (self.earlier or not config.probe.path)
        self.quiz = quiz.joined(
            held_out, quiz.keyword_sets(self.keyworded * bool(is_wanted), config.seed)
        )
        new_share = self.rows.new_share if self.rows else 1
        config = config.for_rows(self.data.examples, self.source.sizes.depth, new_share)
        # The quiz may hold wordings out, so a resumed run cannot add it or drop it.
        self.config = replace(config, probe=replace(config.probe, quiz=bool(held_out)))

    def run_and_save(self, workdir: Workdir) -> Outcome:
        if self.lesson and self.given.writer.url:
            self._add_written(self.lesson, workdir)
        if self.earlier:
            counts = Counter(each.status for each in self.statements)
            summary = ", ".join(f"{counts[x]:,} {x}" for x in ("new", "corrected", "kept"))  # type: ignore[index]
            replaced = f" Replaced: {listed(self.whole.replaced, 10)}" * bool(self.whole.replaced)
            progress.note(f"Statements beside the earlier lesson: {summary}.{replaced}")
            if gone := earlier.missing(self.earlier, self.whole):
                progress.note(
                    f"warning: the files of {listed(gone, 10)} are gone, but still rehearsed. "
                    f"To drop one, delete its lines from the earlier run's {files.FILE}."
                )
        return super().run_and_save(workdir)

    def _add_written(self, lesson: Reading, workdir: Workdir) -> None:
        config = self.given
        passages = list(writer.passages(lesson, self.paths))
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
        self.own = files.marked(found, self.own, lesson, config.data.auto_spans) + self.own
        self.with_given |= {each.document for each in found}
        self.use(self._with_earlier(lesson))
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

        about = self.source, self.names, self.rows, quiz.keyword_questions(self.keyworded, 0)
        return TeachProbes(self.config.probe, quiz.joined(self.quiz, self.facts), *about)

    def outcome(self, results: Results, probes: Any, workdir: Workdir) -> Outcome:
        from kgplm_jax.teaching import findings, report
        from kgplm_jax.teaching.verdict import Verdict

        validation = {name: scores for name, scores in results.items() if name == "validation"}
        risen = changes.risen_losses(workdir.read(workdir.before), validation)
        texts = [each.text for each in self.whole.documents]
        for _, own in itertools.groupby(self.statements, lambda each: each.document):
            texts.append(" ".join(text_of(x) for each in own for x in each.wordings))
        verdict = Verdict.of(findings.of(probes, texts, self.own_sets), self.config, risen)
        conflicts = comparing.contradictions(self.statements)
        taught = report.Taught(self.lesson, self.whole, bool(self.earlier), conflicts, self.dropped)
        saved: dict[str, Any] = {
            page.FILE: functools.partial(report.write, verdict, self.config, taught, workdir),
            VERDICT: verdict.summary(),
        }
        if probes.vectors:
            saved[f"export/{vectors.FILE}"] = probes.vectors.write
        if self.lesson and not (workdir.home / "corpus").exists():  # it may be the user's own
            saved["corpus"] = self.save_documents
        skipped = probes.probe.skipped if probes.probe else None
        return Outcome(results, saved, skipped, report.for_terminal(verdict, conflicts))

    def save_documents(self, folder: Path) -> None:
        own = self.paths if self.lesson and self.lesson.files else {}
        known = (self.earlier.files if self.earlier else {}) | {
            path: encodable(os.path.abspath(source)) for source, path in own.items()
        }
        lines = msgspec.json.Encoder().encode_lines(self.whole.documents)
        with atomic_folder(folder) as partial:
            (partial / DOCUMENTS).write_bytes(lines)
            write_json(partial / earlier.FILES, known)

    def describe_output(self, workdir: Workdir) -> str:
        return f"{page.describe(workdir)}\n{super().describe_output(workdir)}"

    @staticmethod
    def resolved(config: TeachSettings, data: TrainingSet) -> TeachSettings:
        return config.for_rows(data.examples, data.source.sizes.depth)


def _same_kind(name: str, source: Pretrained) -> Pretrained:
    cure = (
        "Give the model that the first lesson started from as --config.earlier.model=NAME, or else "
        f"{source.name}."
    )
    try:
        first = Pretrained.find(name)
    except UserError as error:
        raise UserError(f"earlier.model: cannot load {name}. {cure}") from error
    if (first.sizes.width, first.sizes.depth) != (source.sizes.width, source.sizes.depth):
        raise UserError(f"earlier.model: {name} has other sizes than model.name. {cure}")
    return first
