"""Puts a corpus, a model and an objective together, trains, and exports."""

import dataclasses
import math

from flax import nnx

from data_prep.corpus import SPLITS, Corpus
from kgplm_jax import device, huggingface, optimizer, sharding
from kgplm_jax.config import Pretrain
from kgplm_jax.corruption import Lookups, Vocabulary
from kgplm_jax.data import batches
from kgplm_jax.evaluation import lama
from kgplm_jax.evaluation.facts import Facts
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.step import Stepper, Task
from kgplm_jax.tasks.kgplm import KgPLMTask
from kgplm_jax.tasks.wklm import WKLM, WKLMTask
from kgplm_jax.train import Evaluation, train, validation
from kgplm_jax.workdir import Results, Workdir


def pretrain(
    config: Pretrain,
    workdir: Workdir,
    source: Pretrained,
    corpus: Corpus,
    held_out: Corpus | None,
    facts: Facts | None,
) -> Results:
    mesh, chip = sharding.make_mesh(config.mesh.fsdp), device.Chip.at_hand()
    rates = {key: getattr(config.model, key) for key in ("dropout", "attention_dropout")}
    sizes = dataclasses.replace(source.sizes, **{k: v for k, v in rates.items() if v is not None})
    compute = device.compute(config.model, sizes, chip)
    model = huggingface.load(source, compute, sizes, config.seed)
    task: Task = KgPLMTask(config.objective)
    if config.objective.scheme == "wklm":
        task, model = WKLMTask(config.objective), WKLM(model, nnx.Rngs(config.seed))

    rows = corpus.rows("train")
    vocabulary = Vocabulary.of(sizes.vocabulary, source.special_ids, source.tokenizer.mask_token_id)
    own_rows = math.ceil(config.train.batch_size / mesh.size)
    parts = config.train.accumulation or device.accumulation(
        sizes, compute, chip, own_rows, corpus.length, config.mesh.fsdp
    )
    adamw = optimizer.adamw(config.train, config.train.total_steps(len(rows)))
    stepper = Stepper(task, Lookups(vocabulary, corpus.table()), adamw, mesh, min(parts, own_rows))

    evaluations = []
    if held_out:
        # A corpus's spans point into its own table.
        lookups = Lookups(vocabulary, held_out.table())
        other = Stepper(task, lookups, adamw, mesh, stepper.parts)
        evaluations.append(
            validation(other, batches.join(map(held_out.rows, SPLITS)), config.train)
        )
    elif len(corpus.rows("validation")):
        evaluations.append(validation(stepper, corpus.rows("validation"), config.train))
    if facts:
        evaluations.append(Evaluation(lama.Probe(facts, source).scores, config.probe.every))

    state = stepper.start(model, config.seed)
    del model  # the host's copy
    state, results = train(stepper, state, rows, evaluations, config.train, workdir)
    # A head that did not train with the encoder no longer fits it.
    has_head = isinstance(task, KgPLMTask) and "discriminator_loss" in task.loss_weights
    huggingface.export(state.model, source, workdir.export, discriminator=has_head)
    return results
