"""The jobs of fine-tuning on labelled examples, and of labelling files with the result."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from data_prep.common.errors import UserError
from kgplm_jax import inputs, splits
from kgplm_jax.classification import datasets, predictions, suspicions, transformations
from kgplm_jax.classification.datasets import ExampleSet
from kgplm_jax.classification.predictions import LabelledSet
from kgplm_jax.classification.settings import (
    AnyFinetuneSettings,
    ClassifySettings,
    LabelSettings,
    are_few,
)
from kgplm_jax.classification.tasks import TaskSpec, spec_of
from kgplm_jax.classification.transformations import EncodedSet, LabelledTrainingSet
from kgplm_jax.huggingface.family import DECODER, ENCODER
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.job import Job, TrainingJob
from kgplm_jax.reporting.display import literal, printable
from kgplm_jax.reporting.results import Outcome, describe_skips, scores_table
from kgplm_jax.workdir.folder import Workdir

# The number of sequences per example, assumed when planning without a file. RACE has four choices.
_USUAL_CHOICES = {"similarity": 2, "multiple_choice": 4}


class FinetuneJob(TrainingJob):
    card_title = "Fine-tuning (GPT, Radford et al. 2018)"
    card_section = (
        "`kgplm_jax.load(FOLDER).label(...)` applies the task's input transformation. "
        "`transformers` alone does that for classification and entailment, but not for similarity "
        "or multiple choice."
    )
    training_module = "kgplm_jax.classification.training"
    outputs: tuple[str, ...] = (*TrainingJob.outputs, "best.json")

    def __init__(self, config: AnyFinetuneSettings) -> None:
        path = inputs.required(config, "data.path", "TRAINING_FILE")
        dev_path, test_path = config.data.eval_path, config.data.test_path
        spec, training = datasets.read_training(path, _task(config), dev_path, test_path)
        sets = datasets.read_sets(dev_path, spec, training_path=path) if dev_path else []
        sets += datasets.read_test_sets(test_path, spec, sets) if test_path else []
        sets = [each.beside(training) for each in sets]
        self.config, self.source = config, _pretrained(config)
        length = self.source.check_length(config.data.length, "data.length")
        self.source.check_weights()
        tuned = transformations.for_task(self.source, spec)
        self.examples = EncodedSet(training.items, spec, tuned, length)
        self.data = LabelledTrainingSet.of(tuned, spec, self.examples)
        self.scored = [(each, EncodedSet(each.items, spec, tuned, length)) for each in sets]
        self.skipped = {"training": training.skipped} | {each.name: each.skipped for each in sets}
        self.fingerprint = datasets.fingerprint(training)
        self.eval_fingerprint = datasets.fingerprint(*sets)

        if config.seeds > 1 and all(each.items[0].label is None for each in sets):
            raise UserError(
                "seeds needs labelled examples to score. Add --config.data.eval_path=DEV_FILE."
            )

        classes = f", in the classes {', '.join(spec.classes)}" if spec.classes else ""
        self.notes = [
            printable(f"{len(self.examples):,} examples{classes}"),
            *suspicions.warnings(spec, sets, training),
            *inputs.unknown_tokens(self.source, self.examples.texts()).warning(),
            *_describe_truncation([(training, self.examples), *self.scored], length),
        ]

    def earlier_outcome(self, workdir: Workdir) -> Outcome | None:
        results = workdir.read(workdir.results)
        return None if results is None else Outcome(results, skipped=self.skipped)

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.classification.training import finetune

        labelled = finetune(
            self.config, workdir, self.source, self.data, self.examples, self.scored
        )
        found = predictions.outcome(labelled, self.data.spec)
        return Outcome(found.results, found.files, self.skipped)

    @staticmethod
    def training_set(config: AnyFinetuneSettings, tokens: float | None) -> TrainingSet:
        source = _pretrained(config)
        length = source.check_length(config.data.length, "data.length")
        if not tokens:
            scored = config.data.eval_path, config.data.test_path
            spec, training = datasets.read_training(config.data.path, _task(config), *scored)
            tuned = transformations.for_task(source, spec)
            examples = EncodedSet(training.items, spec, tuned, length)
            return LabelledTrainingSet.of(tuned, spec, examples)
        spec = spec_of(replace(config.data, task=config.data.task or "classification"))
        spec = replace(spec, classes=("0", "1")) if spec.lacks_classes else spec
        assumed = TrainingSet.assumed(transformations.for_task(source, spec), tokens, length)
        choices = len(spec.choices) if len(spec.choices) > 1 else _USUAL_CHOICES.get(spec.kind, 1)
        if spec.kind == "similarity" and source.family.kind == ENCODER:
            choices = 1
        return LabelledTrainingSet(**vars(assumed), spec=spec, num_choices=choices)


class ClassifyJob(FinetuneJob):
    card_title = "Fine-tuning for classification"
    card_section = "`kgplm_jax.load(FOLDER).label(...)` gives the same labels as `transformers`."
    config: ClassifySettings

    def __init__(self, config: ClassifySettings) -> None:
        super().__init__(config)
        self.given = config
        labelled = [each for each, _ in self.scored if each.items[0].label is not None]
        dev = [each for each in labelled if not each.is_test and len(each.seen) < len(each.items)]
        if config.select == "best" and not dev:
            raise UserError(
                "select=best needs labelled examples that are not trained on. Add "
                "--config.data.eval_path=DEV_FILE."
            )
        may_select = dev and not any(splits.is_test(each.name) for each in dev)
        select = config.select or ("best" if may_select else "last")
        self.config = replace(self.resolved(config, self.data), select=select)

    def run_and_save(self, workdir: Workdir) -> Outcome:
        stored, usual = workdir.stored_settings(), self.given.with_usual_recipe()
        keys = "steps", "epochs", "batch_size", "learning_rate"
        # A stored run may have had these by default. It goes on with them.
        is_usual = all(stored.get(f"train.{key}") == getattr(usual.train, key) for key in keys)
        if is_usual and stored.get("select", "last") == "last":
            self.config = usual
        outcome = super().run_and_save(workdir)
        table = outcome.shown or scores_table(outcome.results)
        return dataclasses.replace(
            outcome, shown=[*table, *map(literal, self._cautions(outcome, workdir))]
        )

    def _cautions(self, outcome: Outcome, workdir: Workdir) -> list[str]:
        config, notes = self.config, describe_skips(self.skipped)
        if config.seeds == 1 and config.select == "best":
            step = workdir.read(workdir.best)["step"]
            notes.append(f"Step {step:,} of {config.train.steps:,} is exported: the best on dev.")
        if config.seeds == 1 and outcome.results and are_few(self.data.examples):
            notes.append("Scores vary with the seed. To see by how much, set seeds to 5.")
        if config.select == "best" and not config.data.test_path:
            notes.append(
                "Dev chose the weights, so its score is a little high. Give data.test_path."
            )
        for name, scores in outcome.results.items():
            if "/" not in name and scores.get("accuracy", 100) <= scores.get("majority", 0) < 100:
                notes.append(f"warning: on {name}, it is no better than always giving one class.")
        return notes

    def dev_score(self, best: Mapping[str, Any]) -> float:
        return best["score"] if self.config.select == "best" else 0

    @staticmethod
    def resolved(config: ClassifySettings, data: TrainingSet) -> ClassifySettings:
        return config.for_examples(data.examples, data.source.sizes.depth)


def _task(config: AnyFinetuneSettings) -> TaskSpec:
    return replace(spec_of(config.data), as_written=isinstance(config, ClassifySettings))


def _pretrained(config: AnyFinetuneSettings) -> Pretrained:
    source = inputs.model(config, ENCODER if isinstance(config, ClassifySettings) else DECODER)
    if source.is_decoder and source.config.model_type != "openai-gpt":
        raise UserError(
            f"model.name: {source.name} is a {source.config.model_type} model, and this preset "
            "fine-tunes only the first GPT. Use gpt_zero_shot, or classify with a masked LM."
        )
    return source


class LabelJob(Job):
    def __init__(self, config: LabelSettings) -> None:
        path = inputs.required(config, "data.path", "FILE")
        self.config, self.source = config, inputs.model(config, kind=None)
        trained = transformations.trained_task(self.source, config.data.task)
        self.spec = spec = spec_of(config.data, trained)
        length = self.source.check_length(spec.length, "data.length")
        sets = datasets.read_sets(path, spec, needs_labels=bool(config.data.label))
        self.sets = [(each, EncodedSet(each.items, spec, self.source, length)) for each in sets]
        self.fingerprint = datasets.fingerprint(*sets)
        self.notes = suspicions.warnings(spec, sets) + _describe_truncation(self.sets, length)

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.classification import classifier
        from kgplm_jax.inference import batching

        model, mesh = batching.on_all_devices(classifier.load(self.source, self.spec))
        labelled = [
            LabelledSet(each, classifier.outputs(model, encoded, self.spec, mesh, "Labelling"))
            for each, encoded in self.sets
        ]
        return predictions.outcome(labelled, self.spec)


def _describe_truncation(sets: list[tuple[ExampleSet, EncodedSet]], length: int) -> list[str]:
    return [
        f"Cut to {length:,} tokens in {each.name}: {count:,} of {len(encoded):,} examples"
        for each, encoded in sets
        if (count := encoded.truncated)
    ]
