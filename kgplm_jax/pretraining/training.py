"""Builds the pre-training step from a corpus, a model and an objective, and runs it."""

import dataclasses
import pkgutil
from typing import Any

import jax
import numpy as np

from data_prep import replacements
from data_prep.corpus import Corpus
from kgplm_jax.distributed import hosts
from kgplm_jax.huggingface import weights
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretraining.corruption import Lookups, Vocabulary
from kgplm_jax.pretraining.objectives import OBJECTIVES
from kgplm_jax.pretraining.settings import PretrainSettings
from kgplm_jax.probing.facts import Facts
from kgplm_jax.probing.lama import LamaProbe
from kgplm_jax.training import batches
from kgplm_jax.training.device import BatchShape
from kgplm_jax.training.loop import Evaluation, validation
from kgplm_jax.training.setup import Devices, Setup, Workload, export
from kgplm_jax.workdir.folder import Results, Workdir


def workload(config: PretrainSettings, data: TrainingSet, devices: Devices) -> Workload:
    objective, source, length = config.objective, data.source, int(data.lengths[0])
    task = pkgutil.resolve_name(OBJECTIVES[objective.scheme].task)(objective)
    shape = BatchShape(config.train.batch_size, length, task.passes, objective.mask_ratio)
    shape = shape._replace(chained=objective.scheme == "pipeline")
    setup = Setup.of(config, source, shape, devices)
    mask_id = source.tokenizer.mask_token_id
    vocabulary = Vocabulary.of(source.sizes.vocabulary, source.special_ids, mask_id)
    return Workload(
        setup,
        task,
        data.examples,
        lambda *arguments: task.with_heads(KgPLM(*arguments), config.seed),
        batches.empty_corpus_row(length),
        Lookups(vocabulary, data.corpus.table() if data.corpus else _largest_table()),
        flops=task.flops(setup.sizes, length),
    )


def pretrain(
    config: PretrainSettings,
    workdir: Workdir,
    data: TrainingSet,
    held_out: Corpus | None,
    facts: Facts | None,
) -> Results:
    source, corpus = data.source, data.corpus
    assert corpus is not None
    with hosts.together():
        rows, validation_rows = corpus.rows("train"), batches.validation_rows(corpus, held_out)
        work = validator = workload(config, data, Devices.current(config))
        if held_out:  # each corpus has its own table of replacement names
            lookups = work.lookups._replace(table=held_out.table())
            validator = dataclasses.replace(work, lookups=lookups)
    task: Any = work.task

    evaluations = []
    if len(validation_rows):
        evaluations.append(validation(validator.trainer, validation_rows, config.train))
    if facts:
        probe, every = LamaProbe(facts, source), config.probe.every
        evaluations.append(Evaluation(lambda model, _: probe.scores(hosts.gather(model)), every))

    def load_model() -> KgPLM:
        model = weights.load(source, work.setup.compute, work.setup.sizes, config.seed)
        return task.with_heads(model, config.seed)

    model, results = work.train(load_model, rows, evaluations, workdir)
    export(model, source, workdir, task.trains_discriminator)
    # Keep earlier results: if this run had finished before, it may have scored other sets.
    return (workdir.read(workdir.results) or {}) | results


def _largest_table() -> replacements.Table:
    """Returns the shapes of the largest possible table, for planning without a corpus."""
    fields = len(replacements.Table._fields)
    array: Any = jax.ShapeDtypeStruct((replacements.MAX_BYTES // 4 // fields,), np.int32)
    return replacements.Table(*[array] * fields)
