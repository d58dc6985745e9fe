"""The jobs of fine-tuning on MRQA or SQuAD files, and of answering questions with the result."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from data_prep.common.errors import UserError
from kgplm_jax import inputs
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.job import Job, TrainingJob
from kgplm_jax.qa import datasets, grid, overlap, predictions
from kgplm_jax.qa.datasets import QuestionSet
from kgplm_jax.qa.predictions import AnsweredSet
from kgplm_jax.qa.settings import AnswerSettings, QASettings, ReadingConfig
from kgplm_jax.qa.windows import PairTemplate, Windows, require_answer_head, trained_reading
from kgplm_jax.reporting.display import literal
from kgplm_jax.reporting.results import Outcome, describe_skips, scores_table
from kgplm_jax.workdir.folder import Results, Workdir


class QAJob(TrainingJob):
    card_title = "Fine-tuning for extractive answers"
    training_module = "kgplm_jax.qa.training"
    outputs = (*TrainingJob.outputs, "best.json", grid.TABLE)

    def __init__(self, config: QASettings) -> None:
        inputs.required(config, "data.path", "TRAINING_FILES")
        if config.select != "last" or config.grid.run:
            inputs.required(config, "data.eval_path", "DEV_FILES")
        self.config, self.source = config, inputs.model(config)
        runs, path = list(grid.settings(config).values()), config.data.eval_path
        for each in runs:
            key = "grid.lengths" if config.grid.run else "reading.length"
            template = PairTemplate.checked(self.source, each.reading, key)
        self.source.check_weights()
        self.dev = datasets.read_sets(path, self.source.tokenizer, config.data.path) if path else []
        for questions in self.dev:
            _check_dev(questions, halves=config.select == "half")
        shortest = min(runs, key=lambda each: each.reading.length)
        self.template, self.training = template, _read_training(shortest, self.source, template)
        self.faults = self._faults(shortest.reading)
        self.fingerprint = datasets.fingerprint(self.training)
        self.eval_fingerprint = datasets.fingerprint(self.dev)
        self.seen = overlap.seen(self.dev, self.training)
        warnings = overlap.warnings(self.seen)
        abstaining = _describe_unanswerable([*self.training, *self.dev])
        self.notes = [*warnings, *abstaining, *describe_skips(self.faults, "Faults")]

    def earlier_outcome(self, workdir: Workdir) -> Outcome | None:
        results = workdir.read(workdir.results)
        return None if results is None else self._outcome(results, workdir)

    def run(self, workdir: Workdir) -> Outcome:
        if self.config.grid.run:
            return self._outcome(grid.search(self.config, workdir, self._run_one), workdir)
        from kgplm_jax.qa.training import finetune

        results = finetune(self.config, workdir, self.source, self.training, self.dev, self.seen)
        return self._outcome(results, workdir)

    def summary_files(self, outcome: Outcome, workdir: Workdir) -> dict[str, Any]:
        """A grid search writes none, because it copies the model card of its best run."""
        return {} if self.config.grid.run else super().summary_files(outcome, workdir)

    def dev_score(self, best: Mapping[str, Any]) -> float:
        return best.get("f1", 0) if self.config.select != "last" else 0

    def _run_one(self, config: QASettings, workdir: Workdir) -> None:
        job = copy.copy(self)
        job.config, job.faults = config, self._faults(config.reading)
        job.run_and_save(workdir)

    def _faults(self, reading: ReadingConfig) -> dict[str, dict[str, int]]:
        sets = {f"{each.name} (training)": each for each in self.training}
        sets |= {each.name: each for each in self.dev}
        return {name: Windows(each, self.template, reading).faults for name, each in sets.items()}

    def _outcome(self, results: Results, workdir: Workdir) -> Outcome:
        table = (workdir.home / grid.TABLE).read_text() if self.config.grid.run else ""
        shown = scores_table(results) + [f"\n{table}"] * bool(table)
        return Outcome(results, skipped=self.faults, shown=shown)

    @staticmethod
    def training_set(config: QASettings, tokens: float | None) -> TrainingSet:
        if config.grid.run:
            raise UserError(
                "grid.run trains many times. Plan one of its runs: leave grid.run out, and set "
                "train.batch_size and reading.length to the largest of the grid."
            )
        source = inputs.model(config)
        template = PairTemplate.checked(source, config.reading)
        if tokens:
            return TrainingSet.assumed(source, tokens, config.reading.length)
        sets = _read_training(config, source, template)
        windows = [Windows(each, template, config.reading, training=True) for each in sets]
        lengths = np.concatenate([each.lengths for each in windows])
        return TrainingSet(source, len(lengths), lengths)


class AnswerJob(Job):
    last_line = "The answers are in {folder}"

    def __init__(self, config: AnswerSettings) -> None:
        path = inputs.required(config, "data.path", "QUESTIONS")
        self.config, self.source = config, inputs.model(config)
        require_answer_head(self.source)
        self.reading = trained_reading(self.source, config.reading)
        self.template = PairTemplate.checked(self.source, self.reading)
        self.sets = datasets.read_sets(path, self.source.tokenizer)
        self.fingerprint = datasets.fingerprint(self.sets)
        bare = [each.name for each in self.sets if not each.notes.has_answers]
        self.notes = [f"{name} gives no answers, so it is not scored" for name in bare]
        self.notes += _describe_unanswerable(self.sets)

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.huggingface import weights
        from kgplm_jax.inference import batching
        from kgplm_jax.models.heads import QAModel
        from kgplm_jax.qa import decoding

        model, mesh = batching.on_all_devices(weights.load(self.source, kind=QAModel))
        read = decoding.reading_with(model, self.reading.length, mesh)
        answered = [
            AnsweredSet(each, decoding.find(read, each, self.template, self.reading, "Reading"))
            for each in self.sets
        ]
        results = predictions.results(answered)
        faults = {e.name: Windows(e, self.template, self.reading).faults for e in self.sets}
        shown = [*scores_table(results), *map(literal, describe_skips(faults, "Faults"))]
        return Outcome(results, predictions.files(answered), faults, shown)


def _read_training(
    config: QASettings, source: Pretrained, template: PairTemplate
) -> list[QuestionSet]:
    training = datasets.read_training(config.data.path, source.tokenizer, config.data.eval_path)
    for questions in training:
        if not (windows := Windows(questions, template, config.reading, training=True)):
            if "answer fits no window" in windows.faults:
                raise UserError(
                    f"data.path: no answer of {questions.name} fits into a window of "
                    f"{config.reading.length} tokens. Raise reading.length."
                )
            raise UserError(
                f"data.path: no answer of {questions.name} is found in its context. Give files "
                "with answers, or use the preset answer, which needs none."
            )
    return training


def _describe_unanswerable(sets: list[QuestionSet]) -> list[str]:
    return [
        f"{each.name} follows SQuAD 2.0's rules: {count:,} of its {len(each):,} questions are "
        'marked as having no answer, by is_impossible or by "answers": []'
        for each in sets
        if (count := each.unanswerable.sum())
    ]


def _check_dev(questions: QuestionSet, halves: bool) -> None:
    selects = questions.column("selects")[predictions.scored(questions)]
    if not len(selects):
        raise UserError(
            f"data.eval_path: {questions.name} has no answers to score by. Give a file with "
            "answers, and use the preset answer on this one afterwards."
        )
    if halves and len(set(selects)) < 2:
        raise UserError(
            f"data.eval_path: {questions.name} has too few contexts to be halved. Give more, or "
            "add --config.select=whole."
        )
