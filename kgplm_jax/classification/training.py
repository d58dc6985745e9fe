"""Fine-tuning on a task's examples."""

import functools
from typing import Any

import jax
import numpy as np
from flax import nnx

from data_prep.common import progress
from kgplm_jax.classification import classifier, predictions
from kgplm_jax.classification.classifier import Classifier
from kgplm_jax.classification.datasets import ExampleSet
from kgplm_jax.classification.loss import FinetuneTask
from kgplm_jax.classification.predictions import LabelledSet
from kgplm_jax.classification.settings import AnyFinetuneSettings
from kgplm_jax.classification.transformations import EncodedExample, EncodedSet, LabelledTrainingSet
from kgplm_jax.distributed import hosts, sharding
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.family import ENCODER
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models import flatten
from kgplm_jax.models.heads import CausalLM, drawn
from kgplm_jax.models.layers import INITIALIZER
from kgplm_jax.training import packing
from kgplm_jax.training.device import BatchShape
from kgplm_jax.training.loop import Evaluation
from kgplm_jax.training.setup import Devices, Setup, Workload, export_as_best
from kgplm_jax.workdir.folder import Results, Workdir


def workload(config: AnyFinetuneSettings, data: LabelledTrainingSet, devices: Devices) -> Workload:
    spec, num_choices = data.spec, data.num_choices
    length = packing.row_length(int(data.lengths.max()), data.source.sizes.max_length)
    packer = devices.packer(config, data, length)
    predicted = num_choices * bool(config.lm_weight)
    shape = BatchShape(packer.usual_rows, length, 1, predicted, num_choices, packer.spare_rows)
    ids = np.zeros((length, num_choices), np.int32)
    return Workload(
        Setup.of(config, data, shape, devices),
        FinetuneTask(spec, config.lm_weight, classifier.fewest_tokens(data.lengths)),
        classifier.model_class(data.source, spec.outputs, config.model.dropout),
        EncodedExample(
            ids, ids, ids > 0, ids.astype(np.float32), np.zeros(length, np.float32), ids
        ),
        pack=packer.with_shorter_rows(data.lengths, config.train.batch_size),
        predict=functools.partial(classifier.of_rows, are_answers=spec.kind == "multiple_choice"),
    )


def finetune(
    config: AnyFinetuneSettings,
    workdir: Workdir,
    source: Pretrained,
    data: LabelledTrainingSet,
    examples: EncodedSet,
    scored: list[tuple[ExampleSet, EncodedSet]],
) -> list[LabelledSet]:
    """Trains and exports the model. Returns the export's predictions for the dev and test sets."""
    work, spec = workload(config, data, Devices.current(config)), data.spec
    setup, steps = work.setup, work.setup.steps
    work.announce()
    dev, last = [pair for pair in scored if not pair[0].is_test], list[LabelledSet]()

    def label(model: Classifier, sets: list[tuple[ExampleSet, EncodedSet]]) -> list[LabelledSet]:
        return [
            LabelledSet(each, classifier.outputs(model, x, spec, setup.mesh)) for each, x in sets
        ]

    def score(model: Classifier, step: int) -> Results:
        last[:] = label(model, dev)
        found, best = predictions.dev_score(last, spec), workdir.read(workdir.best)
        if step == steps if config.select == "last" else best is None or found >= best["score"]:
            export_as_best(model, data.source, workdir, {"step": step, "score": found})
        return predictions.results(last, spec)

    def load_classifier(saved: Pretrained) -> Classifier:
        model = weights.load(saved, kind=classifier.model_class(saved, spec.outputs))
        return flatten.from_dict(work.model_shapes(), flatten.to_dict(model))

    def load_model() -> Classifier:
        if source.family.kind == ENCODER and source.is_saved_for("classification"):
            if source.config.id2label == data.source.config.id2label:
                return load_classifier(source)
            progress.note(f"{source.name} has other classes, so its output layer is replaced.")
        model = weights.load(source, seed=config.seed, kind=classifier.model_class(source, 0))
        return with_new_weights(model, work.model_shapes(), config.seed)

    evaluations = [Evaluation(score, config.train.eval_every)]
    model, _ = work.train(load_model, examples, evaluations, workdir)
    if workdir.read(workdir.best)["step"] == steps:
        return last + label(model, scored[len(dev) :])
    with hosts.together(), workdir.export_on_disk() as folder:
        model = load_classifier(Pretrained.find(str(folder)))
    return label(sharding.spread(model, sharding.of_weights(model, setup.mesh)), scored)


def with_new_weights(model: Classifier, shapes: Classifier, seed: int) -> Classifier:
    """Fills `shapes` with the model's weights, a new output layer, and GPT's added embeddings."""
    wanted, arrays = flatten.to_dict(shapes), flatten.to_dict(model)

    def draw(rngs: nnx.Rngs) -> dict[str, Any]:
        if isinstance(model, CausalLM):
            vocabulary, width = wanted["decoder.words"].shape
            added = INITIALIZER(rngs.params(), (vocabulary - len(arrays["decoder.words"]), width))
            score = INITIALIZER(rngs.params(), wanted["score.kernel"].shape)
            return {"decoder.words": added, "score.kernel": score}
        key = jax.random.fold_in(rngs.params(), 1)  # a new pooler is drawn with the first key
        return {
            "classifier.kernel": INITIALIZER(key, wanted["classifier.kernel"].shape),
            "classifier.bias": np.zeros(wanted["classifier.bias"].shape, np.float32),
        }

    for name, new in jax.device_get(drawn(draw, seed)).items():
        arrays[name] = np.concatenate([arrays[name], new]) if name in arrays else new
    return flatten.from_dict(shapes, arrays)
