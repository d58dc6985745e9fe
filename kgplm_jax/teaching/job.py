"""The `teach` job: reads documents, trains on them, and reports what was learnt and forgotten."""

import dataclasses
import functools
import shutil
import tempfile
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from data_prep.common.files import atomic_folder
from data_prep.common.plain_text import printable
from kgplm_jax import inputs
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.job import CorpusJob
from kgplm_jax.pretraining import data
from kgplm_jax.pretraining.job import PretrainJob
from kgplm_jax.reporting import changes
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.teaching import quiz, text
from kgplm_jax.teaching.settings import TeachSettings, midway
from kgplm_jax.workdir.folder import Workdir

REPORT = "report.html"


class TeachJob(CorpusJob):
    card_title = "Continued pre-training (the `teach` recipe of kgplm-jax)"
    training_module = "kgplm_jax.pretraining.training"

    def __init__(self, config: TeachSettings) -> None:
        inputs.required(config, "data.path", "DOCUMENTS")
        self.source, self._scratch = inputs.model(config), tempfile.TemporaryDirectory()
        self.text = text.read(config, self.source, Path(self._scratch.name))
        self.config = config = self.resolved(config, self.text.data)
        self.quiz, rows = None, self.text.rows
        self.switch = midway(steps := config.train.total_steps(self.text.data.examples))
        if rows and config.probe.quiz and not config.probe.path:
            self.quiz = quiz.make(self.text.sentences, config.seed, hold_out=self.switch < steps)
        self.inputs = data.PretrainInputs.read(config, self.text.data, rows)
        self.inputs = dataclasses.replace(self.inputs, validates=not rows)
        self.fingerprint = self.inputs.fingerprint
        if self.quiz:
            first, then = (data.passage_rows(config, each, self.source) for each in self.quiz[1:])
            self.inputs = dataclasses.replace(
                self.inputs,
                passages=quiz.TwoPhases(first, then, self.switch * (config.train.batch_size or 1)),
                facts=self.quiz.facts | self.inputs.facts if self.inputs.facts else self.quiz.facts,
            )
        # The quiz changes the order of training, so a resumed run cannot add it or drop it.
        self.config = replace(config, probe=replace(config.probe, quiz=bool(self.quiz)))

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.pretraining.training import pretrain
        from kgplm_jax.teaching import report, verdict
        from kgplm_jax.teaching.probes import QuizProbes, RankingProbes

        arguments = self.config.probe, self.inputs.facts, self.source
        probes = (
            QuizProbes(*arguments, self.switch, workdir) if self.quiz else RankingProbes(*arguments)
        )
        results = pretrain(self.config, workdir, self.inputs, probes)
        validation = {name: scores for name, scores in results.items() if name == "validation"}
        risen = changes.risen_losses(workdir.read(workdir.before), validation)
        found = verdict.Verdict.of(probes, self.config, risen)
        files: dict[str, Any] = {
            REPORT: functools.partial(report.write, found, self.config, self.text.report, workdir)
        }
        if self.text.built and not (workdir.home / "corpus").exists():  # it may be the user's own
            files["corpus"] = functools.partial(_copy, self.text.built)
        skipped = probes.probe.skipped if probes.probe else None
        return Outcome(results, files, skipped, report.for_terminal(found))

    def describe_output(self, workdir: Workdir) -> str:
        report = printable(str(workdir.home / REPORT))
        return f"The report is {report}\n{super().describe_output(workdir)}"

    @staticmethod
    def training_set(config: TeachSettings, tokens: float | None) -> TrainingSet:
        if tokens:
            return PretrainJob.training_set(config, tokens)
        with tempfile.TemporaryDirectory() as scratch:
            found = text.read(config, inputs.model(config), Path(scratch))
        return dataclasses.replace(found.data, corpus=None) if found.built else found.data

    @staticmethod
    def resolved(config: TeachSettings, data: TrainingSet) -> TeachSettings:
        return config.for_rows(data.examples)


def _copy(corpus: Path, target: Path) -> None:
    with atomic_folder(target) as partial:
        shutil.copytree(corpus, partial, dirs_exist_ok=True)
