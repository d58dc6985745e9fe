"""Continued pre-training: a corpus and a model in, an export out."""

from data_prep import tokenizer
from data_prep.corpus import Corpus
from data_prep.errors import UserError
from kgplm_jax import hosts
from kgplm_jax.config import Pretrain
from kgplm_jax.evaluation.facts import read_facts
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.workdir import Results, Workdir


def run(config: Pretrain, workdir: Workdir) -> Results:
    if not config.data.path:
        raise UserError("data.path is not set. Add --config.data.path=CORPUS.")
    corpus = Corpus(config.data.path)
    held_out = Corpus(config.data.eval_path) if config.data.eval_path else None
    facts = read_facts(config.probe.path) if config.probe.path else None
    source = Pretrained.find(config.model.name)
    check_fit(corpus, config.data.path, source)
    if held_out:
        check_fit(held_out, config.data.eval_path, source)
    hosts.join(config.mesh)
    with workdir.claim(config, corpus.fingerprint):
        if workdir.has_export() and not workdir.has_checkpoints():
            raise UserError(
                f"{workdir.home} holds a finished run without its checkpoints. Give another "
                "--workdir; to train on from there, set model.name to its export/ on a local disk."
            )
        from kgplm_jax.recipes.kgplm import pretrain

        results = pretrain(config, workdir, source, corpus, held_out, facts)
    if hosts.leads():
        print(f"The model is in {workdir.home}/export")
    return results


def check_fit(corpus: Corpus, path: str, source: Pretrained) -> None:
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
