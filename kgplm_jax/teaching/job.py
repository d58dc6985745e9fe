"""The `teach` job: reads documents, trains on them, and reports what was learnt and forgotten."""

import functools
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from data_prep.common.files import atomic_folder
from data_prep.common.plain_text import printable
from data_prep.corpus import DOCUMENTS
from data_prep.documents.document import Document
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.reporting import changes
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.teaching import quiz
from kgplm_jax.teaching.recipe_job import RecipeJob
from kgplm_jax.teaching.settings import TeachSettings, midway
from kgplm_jax.workdir.folder import Results, Workdir

REPORT = "report.html"


class TeachJob(RecipeJob):
    card_title = "Continued pre-training (the `teach` recipe of kgplm-jax)"
    outputs = (*RecipeJob.outputs, REPORT, "held_out.json")
    config: TeachSettings

    def __init__(self, config: TeachSettings) -> None:
        super().__init__(config)
        config, self.quiz = self.resolved(config, self.data), None
        self.switch = midway(steps := config.train.total_steps(self.data.examples))
        if self.lesson and config.probe.quiz and not config.probe.path:
            self.quiz = quiz.make(self.sentences, config.seed, hold_out=self.switch < steps)
        if self.quiz:
            first, then = map(self.rows_of, self.quiz[1:])
            self.rows = quiz.TwoPhases(first, then, self.switch * (config.train.batch_size or 1))
            self.facts = self.quiz.facts | self.facts if self.facts else self.quiz.facts
        # The quiz changes the order of training, so a resumed run cannot add it or drop it.
        self.config = replace(config, probe=replace(config.probe, quiz=bool(self.quiz)))

    def probes(self, workdir: Workdir) -> Any:
        from kgplm_jax.teaching.probes import QuizProbes, RankingProbes

        arguments = self.config.probe, self.facts, self.source
        return (
            QuizProbes(*arguments, self.switch, workdir) if self.quiz else RankingProbes(*arguments)
        )

    def outcome(self, results: Results, probes: Any, workdir: Workdir) -> Outcome:
        from kgplm_jax.teaching import report, verdict

        validation = {name: scores for name, scores in results.items() if name == "validation"}
        risen = changes.risen_losses(workdir.read(workdir.before), validation)
        found = verdict.Verdict.of(probes, self.config, risen)
        files: dict[str, Any] = {
            REPORT: functools.partial(report.write, found, self.config, self.lesson, workdir)
        }
        if self.lesson and not (workdir.home / "corpus").exists():  # it may be the user's own
            files["corpus"] = functools.partial(_save, self.lesson.documents)
        skipped = probes.probe.skipped if probes.probe else None
        return Outcome(results, files, skipped, report.for_terminal(found))

    def describe_output(self, workdir: Workdir) -> str:
        report = printable(str(workdir.home / REPORT))
        return f"The report is {report}\n{super().describe_output(workdir)}"

    @staticmethod
    def resolved(config: TeachSettings, data: TrainingSet) -> TeachSettings:
        return config.for_rows(data.examples)


def _save(documents: list[Document], folder: Path) -> None:
    with atomic_folder(folder) as partial:
        (partial / DOCUMENTS).write_bytes(msgspec.json.Encoder().encode_lines(documents))
