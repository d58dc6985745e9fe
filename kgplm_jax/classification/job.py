"""The jobs of fine-tuning on labelled examples, and of labelling files with the result."""

from msgspec.structs import replace

from kgplm_jax import inputs
from kgplm_jax.classification import datasets, predictions, suspicions, transformations
from kgplm_jax.classification.datasets import ExampleSet
from kgplm_jax.classification.predictions import LabelledSet
from kgplm_jax.classification.settings import AnyFinetuneSettings, ClassifySettings, LabelSettings
from kgplm_jax.classification.tasks import TaskSpec, spec_of
from kgplm_jax.classification.transformations import EncodedSet, LabelledTrainingSet
from kgplm_jax.huggingface.family import DECODER, ENCODER
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.job import Job, TrainingJob
from kgplm_jax.reporting.display import printable
from kgplm_jax.reporting.results import Outcome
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

    def __init__(self, config: AnyFinetuneSettings) -> None:
        path = inputs.required(config, "data.path", "TRAINING_FILE")
        dev_path = config.data.eval_path
        spec, training = datasets.read_training(path, _task(config), dev_path)
        sets = datasets.read_sets(dev_path, spec, training_path=path) if dev_path else []
        sets = [each.beside(training) for each in sets]
        self.config, self.source = config, _pretrained(config)
        length = self.source.check_length(config.data.length, "data.length")
        self.source.check_weights()
        tuned = transformations.for_task(self.source, spec)
        self.examples = EncodedSet(training.items, spec, tuned, length)
        self.data = LabelledTrainingSet.of(tuned, spec, self.examples)
        self.dev = [(each, EncodedSet(each.items, spec, tuned, length)) for each in sets]
        self.skipped = {"training": training.skipped} | {each.name: each.skipped for each in sets}
        self.fingerprint = datasets.fingerprint(training)
        self.eval_fingerprint = datasets.fingerprint(*sets)

        classes = f", in the classes {', '.join(spec.classes)}" if spec.classes else ""
        self.notes = [
            printable(f"{len(self.examples):,} examples{classes}"),
            *suspicions.warnings(spec, sets, training),
            *_describe_truncation([(training, self.examples), *self.dev], length),
        ]

    def earlier_outcome(self, workdir: Workdir) -> Outcome | None:
        results = workdir.read(workdir.results)
        return None if results is None else Outcome(results, skipped=self.skipped)

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.classification.training import finetune

        labelled = finetune(self.config, workdir, self.source, self.data, self.examples, self.dev)
        found = predictions.outcome(labelled, self.data.spec)
        return Outcome(found.results, found.files, self.skipped)

    @staticmethod
    def training_set(config: AnyFinetuneSettings, tokens: float | None) -> TrainingSet:
        source = _pretrained(config)
        length = source.check_length(config.data.length, "data.length")
        if not tokens:
            data = config.data
            spec, training = datasets.read_training(data.path, _task(config), data.eval_path)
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


def _task(config: AnyFinetuneSettings) -> TaskSpec:
    return replace(spec_of(config.data), as_written=isinstance(config, ClassifySettings))


def _pretrained(config: AnyFinetuneSettings) -> Pretrained:
    return inputs.model(config, ENCODER if isinstance(config, ClassifySettings) else DECODER)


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
