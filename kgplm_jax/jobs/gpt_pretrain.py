"""GPT's pre-training: a corpus in, an export out."""

from typing import Any

from data_prep.corpus import Corpus
from data_prep.errors import UserError
from kgplm_jax import hosts
from kgplm_jax.config import Decoder, GPTPretrain
from kgplm_jax.jobs import corpora
from kgplm_jax.pretrained import DECODERS, Pretrained
from kgplm_jax.workdir import Results, Workdir


def run(config: GPTPretrain, workdir: Workdir) -> Results:
    corpus, held_out = corpora.open_both(config.data)
    if config.model.name:
        source = language_model(config.model.name)
        corpora.check_fit(source, corpus, held_out)
    else:
        _check_alike(corpus, held_out)
        source = new_model(config.model, corpus.tokenizer(), corpus.length)
    hosts.join(config.mesh)
    with workdir.claim(config, corpus.fingerprint):
        corpora.refuse_to_start_over(workdir)
        from kgplm_jax.recipes import gpt

        results = gpt.pretrain(config, workdir, source, corpus, held_out)
    if hosts.leads():
        workdir.say_where_the_model_is()
    return results


def language_model(name: str) -> Pretrained:
    source = Pretrained.find(name, DECODERS)
    if hasattr(source.config, "kgplm_task"):
        raise UserError(f"model.name: {source.name} is fine-tuned. Name a language model.")
    return source


def _check_alike(corpus: Corpus, held_out: Corpus | None) -> None:
    if held_out and (
        held_out.tokenizer_fingerprint != corpus.tokenizer_fingerprint
        or held_out.length > corpus.length
    ):
        raise UserError(
            f"data.eval_path: build {held_out.path} with the --tokenizer and --length of data.path."
        )


def new_model(model: Decoder, tokenizer: Any, length: int) -> Pretrained:
    """A GPT with no weights yet, for rows of `length` tokens."""
    from transformers import OpenAIGPTConfig

    width = model.width or 768
    heads = model.heads or max(width // 64, 1)
    if width % heads:
        raise UserError(f"model.width is {width}: set model.heads to a divisor of that.")
    config = OpenAIGPTConfig(
        vocab_size=len(tokenizer),
        n_positions=length,
        n_embd=width,
        n_layer=model.depth or 12,
        n_head=heads,
    )
    return Pretrained("A new GPT", config, tokenizer)
