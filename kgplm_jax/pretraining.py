"""Puts a corpus, a model and an objective together, trains, and exports."""

import dataclasses
import json
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from flax import nnx
from jax.sharding import Mesh

from data_prep.corpus import SPLITS, Corpus
from data_prep.errors import UserError
from data_prep.replacements import Table
from kgplm_jax import device, hosts, huggingface, optimizer, sharding
from kgplm_jax.architecture import Architecture
from kgplm_jax.config import Pretrain
from kgplm_jax.corruption import Lookups, Vocabulary
from kgplm_jax.data import batches
from kgplm_jax.evaluation import lama
from kgplm_jax.evaluation.facts import Facts
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.models.transformer import Compute
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.step import Stepper
from kgplm_jax.tasks.kgplm import KgPLMTask
from kgplm_jax.tasks.wklm import WKLM, WKLMTask
from kgplm_jax.train import Evaluation, train, validation
from kgplm_jax.workdir import Results, Workdir, write_json


class Setup(NamedTuple):
    """What the settings come to, for rows of one length on one mesh. It holds no weights."""

    sizes: Architecture
    compute: Compute
    task: KgPLMTask | WKLMTask
    with_heads: Callable[[KgPLM], Any]  # the model that the task trains
    stepper: Callable[[Table], Stepper]  # a corpus's spans point into its own table
    summary: str


def set_up(
    config: Pretrain, source: Pretrained, rows: int, length: int, mesh: Mesh, chip: device.Chip
) -> Setup:
    rates = {key: getattr(config.model, key) for key in ("dropout", "attention_dropout")}
    sizes = dataclasses.replace(source.sizes, **{k: v for k, v in rates.items() if v is not None})
    compute = device.compute(config.model, sizes, chip)
    wklm = config.objective.scheme == "wklm"
    task = WKLMTask(config.objective) if wklm else KgPLMTask(config.objective)
    own_rows = math.ceil(config.train.batch_size / mesh.size)
    fitting = device.accumulation(sizes, compute, chip, own_rows, length, config.mesh.fsdp)
    parts = min(config.train.accumulation or fitting, own_rows)
    vocabulary = Vocabulary.of(sizes.vocabulary, source.special_ids, source.tokenizer.mask_token_id)
    adamw = optimizer.adamw(config.train, config.train.total_steps(rows))
    return Setup(
        sizes,
        compute,
        task,
        lambda model: WKLM(model, nnx.Rngs(config.seed)) if wklm else model,
        lambda table: Stepper(task, Lookups(vocabulary, table), adamw, mesh, parts),
        f"{source.name} on {mesh.size} × {chip.kind}: {compute.dtype}, {compute.attention} "
        f"attention with dropout {sizes.attention_dropout}, {config.train.batch_size} rows of "
        f"{length} in {parts} part{'s' * (parts > 1)}",
    )


def pretrain(
    config: Pretrain,
    workdir: Workdir,
    source: Pretrained,
    corpus: Corpus,
    held_out: Corpus | None,
    facts: Facts | None,
) -> Results:
    if jax.process_count() != config.mesh.processes:
        raise UserError(
            f"mesh.processes is {config.mesh.processes}, but {jax.process_count()} were started. "
            "Set it to their number."
        )
    device.cache_compilations()
    rows, mesh = corpus.rows("train"), sharding.make_mesh(config.mesh.fsdp)
    setup = set_up(config, source, len(rows), corpus.length, mesh, device.Chip.at_hand())
    with hosts.together():
        model = setup.with_heads(huggingface.load(source, setup.compute, setup.sizes, config.seed))
        stepper = setup.stepper(corpus.table())

    evaluations = []
    if held_out:
        every_row = batches.join(map(held_out.rows, SPLITS))
        evaluations.append(validation(setup.stepper(held_out.table()), every_row, config.train))
    elif len(corpus.rows("validation")):
        evaluations.append(validation(stepper, corpus.rows("validation"), config.train))
    if facts:
        probe = lama.Probe(facts, source)
        evaluations.append(
            Evaluation(lambda model: probe.scores(hosts.collect(model)), config.probe.every)
        )

    if hosts.leads():
        print(setup.summary, file=sys.stderr)
    state = stepper.start(model, config.seed)
    del model  # the host's copy
    state, results = train(stepper, state, rows, evaluations, config.train, workdir)

    # A head that did not train with the encoder no longer fits it.
    has_head = isinstance(setup.task, KgPLMTask) and "discriminator_loss" in setup.task.loss_weights
    trained = hosts.collect(state.model)
    with hosts.together():
        if hosts.leads():
            huggingface.export(trained, source, workdir.export, discriminator=has_head)
            if workdir.results.exists():  # of this same run, perhaps with other sets
                results = json.loads(workdir.results.read_bytes()) | results
            write_json(workdir.results, results)
            workdir.sync()
    return results
