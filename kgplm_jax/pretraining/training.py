"""Builds the pre-training step from a corpus, a model and an objective, and runs it."""

import dataclasses
import pkgutil
from typing import Any

import jax
import numpy as np

from data_prep import replacements
from kgplm_jax.distributed import hosts
from kgplm_jax.huggingface import weights
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretraining.corruption import Lookups, Vocabulary
from kgplm_jax.pretraining.data import PretrainInputs
from kgplm_jax.pretraining.objectives import OBJECTIVES
from kgplm_jax.pretraining.probes import Probes
from kgplm_jax.pretraining.settings import PretrainSettings
from kgplm_jax.retention import recipe
from kgplm_jax.training import batches
from kgplm_jax.training.device import BatchShape
from kgplm_jax.training.loop import Evaluation, validation
from kgplm_jax.training.setup import Devices, Setup, Workload, export
from kgplm_jax.workdir.folder import Results, Workdir


def workload(config: PretrainSettings, data: TrainingSet, devices: Devices) -> Workload:
    """Returns the step, with shapes in place of what the retention keys compute."""
    return recipe.apply(_objective_workload(config, data, devices), config.retention, data.source)


def _objective_workload(config: PretrainSettings, data: TrainingSet, devices: Devices) -> Workload:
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
    config: PretrainSettings, workdir: Workdir, given: PretrainInputs, probes: Probes
) -> Results:
    source, corpus, held_out = given.data.source, given.data.corpus, given.held_out
    assert corpus is not None
    with hosts.together():
        rows = given.passages or corpus.rows("train")
        unseen = batches.validation_rows(corpus, held_out) if given.validates or held_out else ()
        plain = validator = _objective_workload(config, given.data, Devices.current(config))
        if held_out:  # each corpus has its own table of replacement names
            lookups = plain.lookups._replace(table=held_out.table())
            validator = dataclasses.replace(plain, lookups=lookups)
        task: Any = plain.task
        loaded = weights.load(source, plain.setup.compute, plain.setup.sizes, config.seed)
        models = [task.with_heads(loaded, config.seed)]
        work = recipe.apply(plain, config.retention, source, loaded, given.general)
        mixed = recipe.mixer(loaded, config.retention)
        del loaded  # `models.pop` hands over the only reference, so the host's copy is freed

    def of_mixed(each: Evaluation) -> Evaluation:
        return each._replace(score=lambda model, step: each.score(mixed(model), step))

    evaluations = [validation(validator.trainer, unseen, config.train)] if len(unseen) else []
    evaluations = list(map(of_mixed, evaluations + probes.evaluations()))
    model, results = work.train(models.pop, rows, evaluations, workdir, measure_start=True)
    export(mixed(model), source, workdir, task.trains_discriminator)
    # Keep earlier results: if this run had finished before, it may have scored other sets.
    return (workdir.read(workdir.results) or {}) | results


def _largest_table() -> replacements.Table:
    """Returns the shapes of the largest possible table, for planning without a corpus."""
    fields = len(replacements.Table._fields)
    array: Any = jax.ShapeDtypeStruct((replacements.MAX_BYTES // 4 // fields,), np.int32)
    return replacements.Table(*[array] * fields)
