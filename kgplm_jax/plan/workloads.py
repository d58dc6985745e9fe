"""Each training job as shapes alone: its step, and the pass that evaluates it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx

from data_prep import replacements
from data_prep.corpus import Row
from kgplm_jax.config import QA, GPTFinetune, GPTPretrain, Pretrain, Training
from kgplm_jax.data.transformations import Input
from kgplm_jax.data.windows import Window
from kgplm_jax.evaluation import answers, labels
from kgplm_jax.models.heads import GPT, KgPLM, Reader
from kgplm_jax.plan.inputs import Inputs
from kgplm_jax.recipes import gpt, kgplm, qa
from kgplm_jax.recipes.layout import Devices, Layout
from kgplm_jax.step import Stepper
from kgplm_jax.tasks.causal_lm import CausalLMTask
from kgplm_jax.tasks.extractive_qa import QATask
from kgplm_jax.tasks.gpt_finetune import FinetuneTask


class Workload(NamedTuple):
    layout: Layout
    stepper: Stepper
    model: Any
    row: Any
    flops: float  # of a step, for each position of a row
    predict: Callable[[Any, Any], Any] | None = None  # evaluates, where the stepper does not


def of(config: Training, inputs: Inputs, devices: Devices) -> Workload:
    match config:
        case Pretrain():
            return _kgplm(config, inputs, devices)
        case GPTPretrain():
            layout = gpt.pretraining_layout(config, inputs.source, int(inputs.lengths[0]), devices)
            return _workload(layout, CausalLMTask(), inputs, GPT, _corpus_row(layout.load.length))
        case QA():
            layout, _ = qa.layout_and_packer(config, inputs.source, inputs.lengths, devices)
            ids = np.zeros(layout.load.length, np.int32)
            window = Window(ids, ids, ids, np.zeros((len(ids), 2), bool))
            return _workload(layout, QATask(), inputs, Reader, window, answers.bounds)
        case GPTFinetune():
            return _gpt_finetune(config, inputs, devices)


def _kgplm(config: Pretrain, inputs: Inputs, devices: Devices) -> Workload:
    length = int(inputs.lengths[0])
    setup = kgplm.Setup.of(config, inputs.source, inputs.examples, length, devices)
    sizes, compute = setup.layout.sizes, setup.layout.compute
    return Workload(
        setup.layout,
        setup.stepper(inputs.corpus.table() if inputs.corpus else _largest_table()),
        nnx.eval_shape(lambda: setup.with_heads(KgPLM(sizes, compute, nnx.Rngs(0)))),
        _corpus_row(length),
        setup.task.flops(sizes, length),
    )


def _gpt_finetune(config: GPTFinetune, inputs: Inputs, devices: Devices) -> Workload:
    spec = inputs.spec
    assert spec is not None
    layout, _ = gpt.layout_and_packer(config, inputs.source, inputs.lengths, inputs.lanes, devices)
    ids = np.zeros((layout.load.length, inputs.lanes), np.int32)
    row = Input(ids, ids, ids > 0, ids.astype(np.float32), np.zeros(len(ids), np.float32))
    task = FinetuneTask(spec, config.objective.lm_weight)
    predict = functools.partial(labels.of_rows, are_answers=spec.kind == "multiple_choice")
    kind = functools.partial(GPT, outputs=spec.outputs)
    return _workload(layout, task, inputs, kind, row, predict)


def _workload(
    layout: Layout, task: Any, inputs: Inputs, kind: Any, row: Any, predict: Any = None
) -> Workload:
    load = layout.load
    return Workload(
        layout,
        layout.stepper(task, inputs.examples),
        nnx.eval_shape(lambda: kind(layout.sizes, layout.compute, nnx.Rngs(0))),
        row,
        load.lanes * layout.sizes.pass_flops(load.length, load.predicted / load.lanes),
        predict,
    )


def _corpus_row(length: int) -> Row:
    return Row(*np.zeros((len(Row._fields), length), np.int32))


def _largest_table() -> replacements.Table:
    fields = len(replacements.Table._fields)
    array: Any = jax.ShapeDtypeStruct((replacements.MAX_BYTES // 4 // fields,), np.int32)
    return replacements.Table(*[array] * fields)
