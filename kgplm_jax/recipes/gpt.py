"""GPT's two stages: generative pre-training, and fine-tuning on a task."""

from typing import Any

import numpy as np
from flax import nnx

from data_prep.corpus import Corpus
from kgplm_jax import device, hosts, huggingface, named
from kgplm_jax.architecture import Architecture
from kgplm_jax.config import GPTFinetune, GPTPretrain
from kgplm_jax.data import batches
from kgplm_jax.data.packing import Packer
from kgplm_jax.data.task_files import Examples
from kgplm_jax.data.task_table import Spec
from kgplm_jax.data.transformations import Inputs
from kgplm_jax.evaluation import label_sheets, labels, passes
from kgplm_jax.evaluation.label_sheets import Sheet
from kgplm_jax.models.heads import GPT
from kgplm_jax.models.layers import INITIALIZER
from kgplm_jax.models.transformer import Compute
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.recipes import publishing
from kgplm_jax.recipes.layout import Devices, Layout
from kgplm_jax.step import State, Stepper
from kgplm_jax.tasks.causal_lm import CausalLMTask
from kgplm_jax.tasks.gpt_finetune import FinetuneTask
from kgplm_jax.train import Evaluation, train, validation
from kgplm_jax.workdir import Results, Workdir


def pretraining_layout(
    config: GPTPretrain, source: Pretrained, length: int, devices: Devices
) -> Layout:
    load = device.Load(config.train.batch_size, length, passes=1, predicted=1)
    return Layout.of(config, source, load, devices)


def pretrain(
    config: GPTPretrain,
    workdir: Workdir,
    source: Pretrained,
    corpus: Corpus,
    held_out: Corpus | None,
) -> Results:
    layout = pretraining_layout(config, source, corpus.length, Devices.at_hand(config))
    with hosts.together():
        rows, unseen = corpus.rows("train"), batches.unseen(corpus, held_out)
        if config.model.name:
            model = huggingface.load(source, layout.compute, layout.sizes, kind=GPT)
        else:
            model = GPT(layout.sizes, layout.compute, nnx.Rngs(config.seed))
    stepper = layout.stepper(CausalLMTask(), len(rows))
    evaluations = [validation(stepper, unseen, config.train)] if len(unseen) else []

    state = layout.start(stepper, model)
    del model  # the host's copy
    state, results = train(stepper, state, rows, evaluations, config.train, workdir)
    publishing.export(state.model, source, workdir)
    return publishing.finish(workdir, results)


def finetune(
    config: GPTFinetune,
    workdir: Workdir,
    source: Pretrained,
    tuned: Pretrained,
    spec: Spec,
    inputs: Inputs,
    dev: list[tuple[Examples, Inputs]],
) -> Results:
    """`tuned` has the settings and the tokenizer that `source` ends up with."""
    stepper, state, packer = start_finetuning(config, source, tuned, spec, inputs)
    sheets: list[Sheet] = []

    def score(model: GPT, step: int) -> Results:
        sheets[:] = [
            Sheet(each, labels.outputs(model, own, spec, stepper.mesh)) for each, own in dev
        ]
        return label_sheets.results(sheets, spec)

    evaluations = [Evaluation(score, config.train.eval_every)]
    state, results = train(stepper, state, inputs, evaluations, config.train, workdir, packer)
    publishing.export(state.model, tuned, workdir)
    if hosts.leads():
        label_sheets.save(sheets, spec, workdir)
    return publishing.finish(workdir, results)


def start_finetuning(
    config: GPTFinetune, source: Pretrained, tuned: Pretrained, spec: Spec, inputs: Inputs
) -> tuple[Stepper, State, Packer]:
    devices = Devices.at_hand(config)
    layout, packer = layout_and_packer(config, tuned, inputs.lengths, inputs.lanes, devices)
    with hosts.together():
        model = huggingface.load(source, kind=GPT)
    model = with_new_weights(model, layout.sizes, layout.compute, spec.outputs, config.seed)
    stepper = layout.stepper(FinetuneTask(spec, config.objective.lm_weight), len(inputs))
    return stepper, layout.start(stepper, model), packer


def layout_and_packer(
    config: GPTFinetune, tuned: Pretrained, lengths: np.ndarray, lanes: int, devices: Devices
) -> tuple[Layout, Packer]:
    """For examples of these lengths, each with so many sequences."""
    length = passes.row_length(int(lengths.max()), tuned.sizes.max_length)
    packer = Packer.fitted(lengths, config.train.batch_size, length)
    predicted = lanes * bool(config.objective.lm_weight)
    load = device.Load(packer.usual_rows, length, 1, predicted, lanes, packer.spare_rows)
    return Layout.of(config, tuned, load, devices), packer


def with_new_weights(
    model: GPT, sizes: Architecture, compute: Compute, outputs: int, seed: int
) -> GPT:
    """The added tokens' embeddings, and Wy."""
    rngs = nnx.Rngs(seed)
    weights: dict[str, Any] = named.leaves(model)
    known = weights["decoder.words"]
    added = INITIALIZER(rngs.params(), (sizes.vocabulary - len(known), sizes.width))
    weights["decoder.words"] = np.concatenate([known, added])
    weights["score.kernel"] = INITIALIZER(rngs.params(), (sizes.width, outputs))
    shapes = nnx.eval_shape(lambda: GPT(sizes, compute, nnx.Rngs(0), outputs))
    return named.refill(shapes, weights)
