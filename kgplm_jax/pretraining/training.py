"""Builds the pre-training step from a corpus, a model and an objective, and runs it."""

import dataclasses
import pkgutil
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from data_prep.corpus import Corpus, replacements
from kgplm_jax.distributed import hosts
from kgplm_jax.huggingface import weights
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretraining.corruption import Lookups, Vocabulary
from kgplm_jax.pretraining.objectives import OBJECTIVES
from kgplm_jax.pretraining.probes import Probes
from kgplm_jax.pretraining.settings import PretrainSettings
from kgplm_jax.training import batches
from kgplm_jax.training.device import BatchShape
from kgplm_jax.training.loop import Evaluation, validation
from kgplm_jax.training.setup import Devices, Setup, Workload, export
from kgplm_jax.workdir.folder import Results, Workdir


@dataclasses.dataclass(frozen=True)
class Variant:
    """The three places at which another recipe may change the paper's. This one changes nothing."""

    def objective(self, work: Workload) -> Workload:
        """Returns what is both trained and validated."""
        return work

    def step(self, work: Workload, data: TrainingSet, start: KgPLM | None) -> Workload:
        """Returns what is trained."""
        return work

    def result(self, start: KgPLM) -> Callable[[KgPLM], KgPLM]:
        """Returns the function that turns the trained model into the one to score and export."""
        return lambda model: model


def workload(config: PretrainSettings, data: TrainingSet, devices: Devices) -> Workload:
    objective, source, length = config.objective, data.source, int(data.lengths[0])
    task = pkgutil.resolve_name(OBJECTIVES[objective.scheme].task)(objective)
    shape = BatchShape(config.train.batch_size, length, task.passes, objective.mask_ratio)
    shape = shape._replace(chained=objective.scheme == "pipeline")
    setup = Setup.of(config, data, shape, devices)
    mask_id = source.tokenizer.mask_token_id
    vocabulary = Vocabulary.of(source.sizes.vocabulary, source.special_ids, mask_id)
    return Workload(
        setup,
        task,
        lambda *arguments: task.with_heads(KgPLM(*arguments), config.seed),
        batches.empty_corpus_row(length),
        Lookups(vocabulary, data.corpus.table() if data.corpus else data.table or _largest_table()),
        flops=task.flops(setup.sizes, length),
    )


def pretrain(
    config: PretrainSettings,
    workdir: Workdir,
    data: TrainingSet,
    own_rows: batches.RandomRows | None,
    held_out: Corpus | None,
    splits: tuple[str, ...],
    probes: Probes,
    variant: Variant,
) -> Results:
    """Validates on the `splits` of `held_out`, or else on the training corpus's own split."""
    source, corpus = data.source, data.corpus
    with hosts.together():
        rows: Any = corpus.rows("train") if corpus else own_rows
        unseen = batches.validation_rows(corpus, held_out, splits)
        plain = validator = variant.objective(workload(config, data, Devices.current(config)))
        if held_out:  # each corpus has its own table of replacement names
            lookups = plain.lookups._replace(table=held_out.table())
            validator = dataclasses.replace(plain, lookups=lookups)
        task: Any = plain.task
        loaded = weights.load(source, plain.setup.compute, plain.setup.sizes, config.seed)
        models = [task.with_heads(loaded, config.seed)]
        work = variant.step(plain, data, loaded)
        mixed = variant.result(loaded)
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
