"""Continued pre-training: a corpus and a model in, an export out."""

import dataclasses
import math

from data_prep import tokenizer
from data_prep.corpus import Corpus
from data_prep.errors import UserError
from kgplm_jax.config import Pretrain
from kgplm_jax.evaluation.facts import Facts, read_facts
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.workdir import Results, Workdir, write_json


def run(config: Pretrain, workdir: Workdir) -> Results:
    if not config.data.path:
        raise UserError("data.path is not set. Add --config.data.path=CORPUS.")
    corpus = Corpus(config.data.path)
    held_out = Corpus(config.data.eval_path) if config.data.eval_path else None
    facts = read_facts(config.probe.path) if config.probe.path else None
    source = Pretrained.find(config.model.name)
    _check_fit(corpus, config.data.path, source)
    if held_out:
        _check_fit(held_out, config.data.eval_path, source)
    with workdir.claim(config, corpus.fingerprint):
        results = _train(config, workdir, source, corpus, held_out, facts)
        write_json(workdir.results, results)
    print(f"The model is in {workdir.export}")
    return results


def _check_fit(corpus: Corpus, path: str, source: Pretrained) -> None:
    if corpus.tokenizer_fingerprint != tokenizer.fingerprint(source.tokenizer):
        raise UserError(
            f"The tokenizer of the corpus {path} does not fit model.name={source.name}. "
            f"Build the corpus again with --tokenizer {source.name}."
        )
    if corpus.length > source.sizes.max_length:
        raise UserError(
            f"The corpus {path} has rows of {corpus.length} tokens, too long for model.name="
            f"{source.name}. Build it again with --length {source.sizes.max_length}."
        )


def _train(
    config: Pretrain,
    workdir: Workdir,
    source: Pretrained,
    corpus: Corpus,
    held_out: Corpus | None,
    facts: Facts | None,
) -> Results:
    import grain

    from kgplm_jax import device, huggingface, optimizer, sharding
    from kgplm_jax.corruption import Vocabulary
    from kgplm_jax.evaluation import lama
    from kgplm_jax.pretrained import DISCRIMINATOR_FILE
    from kgplm_jax.step import Stepper
    from kgplm_jax.tasks.kgplm import KgPLMTask, Lookups
    from kgplm_jax.train import Evaluation, train, validation

    mesh, compute = sharding.make_mesh(config.mesh.fsdp), device.compute(config.model)
    rates = {key: getattr(config.model, key) for key in ("dropout", "attention_dropout")}
    sizes = dataclasses.replace(source.sizes, **{k: v for k, v in rates.items() if v is not None})
    rows, validation_rows = corpus.rows("train"), corpus.rows("validation")
    if held_out:
        splits = [held_out.rows(split) for split in ("train", "validation")]
        validation_rows = grain.MapDataset.concatenate(
            [grain.MapDataset.source(s) for s in splits if len(s)]
        )

    task = KgPLMTask(config.objective)
    vocabulary = Vocabulary.of(sizes.vocabulary, source.special_ids, source.tokenizer.mask_token_id)
    own_rows = math.ceil(config.train.batch_size / mesh.size)
    parts = config.train.accumulation or device.accumulation(
        sizes, compute, own_rows, corpus.length, config.mesh.fsdp
    )
    adamw = optimizer.adamw(config.train, config.train.total_steps(len(rows)))
    stepper = Stepper(task, Lookups(vocabulary, corpus.table()), adamw, mesh, min(parts, own_rows))
    evaluations = (
        [validation(stepper, validation_rows, config.train)] if len(validation_rows) else []
    )
    if facts:
        evaluations.append(Evaluation(lama.Probe(facts, source).scores, config.probe.every))

    state = stepper.start(huggingface.load(source, compute, sizes, config.seed), config.seed)
    state, results = train(stepper, state, rows, evaluations, config.train, workdir)
    has_head = "discriminator_loss" in task.loss_weights or bool(source.file(DISCRIMINATOR_FILE))
    huggingface.export(state.model, source, workdir.export, discriminator=has_head)
    return results
