"""Builds the pre-training step from a corpus, a model and an objective, and runs it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from data_prep.corpus import Corpus, replacements
from kgplm_jax.distributed import hosts
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.family import DECODER, ENCODER
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.models.heads import CausalLM, KgPLM
from kgplm_jax.pretraining import objectives
from kgplm_jax.pretraining.corruption import Lookups, Vocabulary
from kgplm_jax.pretraining.probes import Probes
from kgplm_jax.pretraining.retention import general_text, recipe
from kgplm_jax.pretraining.settings import PretrainSettings
from kgplm_jax.training import batches
from kgplm_jax.training.device import BatchShape
from kgplm_jax.training.loop import Evaluation, validation
from kgplm_jax.training.setup import Devices, Setup, Workload, export
from kgplm_jax.workdir.folder import Results, Workdir


class Material(NamedTuple):
    """What a run trains on, and what it is validated on."""

    data: TrainingSet
    held_out: Corpus | None = None  # None: the corpus's own validation split
    general: Sequence[str] = ()  # ordinary sentences, for the retention keys
    rows: batches.RandomRows | None = None  # None: the corpus's own
    # Gives more texts for the retention keys. It gets the starting model.
    more_general: Callable[[Any], list[general_text.Weighted]] | None = None
    reference: Pretrained | None = None  # what replay keeps the model near; None: its start
    origin: Corpus | None = None  # `rows` were made of its training split
    # Gets the trained model and the texts of the retention keys. Gives the model to export.
    finish: Callable[[Any, list[general_text.Weighted]], Any] = lambda model, texts: model
    export_settings: Any = None  # for the export's config


def workload(config: PretrainSettings, data: TrainingSet, devices: Devices) -> Workload:
    """Returns the whole step, with shapes in place of what the retention keys compute."""
    return recipe.apply(of_objective(config, data, devices), config.retention, data.source)


def of_objective(config: PretrainSettings, data: TrainingSet, devices: Devices) -> Workload:
    """Returns the step without the retention keys. Validation uses this one."""
    objective, source, length = config.objective, data.source, int(data.lengths[0])
    task = objectives.task_of(objective)
    source.require_kind(DECODER if task.model_class is CausalLM else ENCODER)
    predicted = 1 if source.is_decoder else objective.mask_ratio
    shape = BatchShape(config.train.batch_size, length, task.passes, predicted)
    shape = shape._replace(chained=objective.scheme == "pipeline")
    setup = Setup.of(config, data, shape, devices)
    vocabulary = Vocabulary.of(source.sizes.vocabulary, source.special_ids, source.mask_id or 0)
    return Workload(
        setup,
        task,
        lambda *arguments: task.with_heads(task.model_class(*arguments), config.seed),
        batches.empty_corpus_row(length),
        Lookups(vocabulary, data.corpus.table() if data.corpus else data.table or _largest_table()),
        flops=task.flops(setup.sizes, length),
    )


def pretrain(
    config: PretrainSettings, workdir: Workdir, material: Material, probes: Probes
) -> Results:
    data, held_out, retention = material.data, material.held_out, config.retention
    with hosts.together():
        ignored = config.data.ignored_span_types
        corpus, held_out = (each and each.ignoring(ignored) for each in (data.corpus, held_out))
        rows: Any = corpus.rows("train") if corpus else material.rows
        unseen = batches.validation_rows(corpus or material.origin, held_out)
        plain = validator = of_objective(config, data, Devices.current(config))
        if (
            other := held_out or material.origin
        ):  # each corpus has its own table of replacement names
            lookups = plain.lookups._replace(table=other.table())
            validator = dataclasses.replace(plain, lookups=lookups)
        recipe.apply(plain, retention, data.source).announce()
        task: Any = plain.task
        start = weights.load(data.source, plain.setup.compute, plain.setup.sizes, config.seed)
        models, mixed = [task.with_heads(start, config.seed)], recipe.mixer(start, retention)
        texts = _general_texts(material, start)
        work = _with_retention(plain, config, material, start, texts, workdir)
        del start  # `models.pop` hands over the only reference, so the host's copy is freed

    latest: dict[int, Any] = {}

    def finished(model: KgPLM | CausalLM, step: int) -> Any:
        if step not in latest:
            latest.clear()
            latest[step] = material.finish(mixed(model), texts) if step else mixed(model)
        return latest[step] if step == plain.setup.steps else latest.pop(step)

    def of_finished(each: Evaluation) -> Evaluation:
        return each._replace(score=lambda model, step: each.score(finished(model, step), step))

    evaluations = [validation(validator.trainer, unseen, config.train)] if len(unseen) else []
    evaluations = list(map(of_finished, evaluations + probes.evaluations()))
    model, results = work.train(models.pop, rows, evaluations, workdir, measure_start=True)
    source = data.source.with_task_settings(model.head_type, material.export_settings)
    export(finished(model, plain.setup.steps), source, workdir, task.trains_discriminator)
    # Keep earlier results: if this run had finished before, it may have scored other sets.
    return (workdir.read(workdir.results) or {}) | results


def _general_texts(material: Material, start: KgPLM | CausalLM) -> list[general_text.Weighted]:
    texts = general_text.weighted(material.general, material.data.source)
    if texts and material.more_general:
        texts += material.more_general(start)
        texts = [texts[n] for n in np.random.default_rng(0).permutation(len(texts))]
    return texts


def _with_retention(
    plain: Workload,
    config: PretrainSettings,
    material: Material,
    start: KgPLM | CausalLM,
    texts: list[general_text.Weighted],
    workdir: Workdir,
) -> Workload:
    source = material.data.source
    if material.reference:
        start = weights.load(material.reference, plain.setup.compute, plain.setup.sizes)
    work = recipe.apply(plain, config.retention, source, start, texts)
    work.compile_ahead(workdir)
    return recipe.with_directions(work, config.retention, source, start, texts)


def _largest_table() -> replacements.Table:
    """Returns the shapes of the largest possible table, for planning without a corpus."""
    fields = len(replacements.Table._fields)
    array: Any = jax.ShapeDtypeStruct((replacements.MAX_BYTES // 4 // fields,), np.int32)
    return replacements.Table(*[array] * fields)
