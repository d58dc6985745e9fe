"""What both kinds of pre-training check before they start."""

from data_prep import tokenizer
from data_prep.corpus import Corpus
from data_prep.errors import UserError
from kgplm_jax.config import Data, required
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.workdir import Workdir


def open_both(data: Data) -> tuple[Corpus, Corpus | None]:
    corpus = Corpus(required(data.path, "data.path", "CORPUS"))
    return corpus, Corpus(data.eval_path) if data.eval_path else None


def check_fit(source: Pretrained, *corpora: Corpus | None) -> None:
    for corpus in filter(None, corpora):
        if corpus.tokenizer_fingerprint != tokenizer.fingerprint(source.tokenizer):
            raise UserError(
                f"The tokenizer of the corpus {corpus.path} does not fit model.name={source.name}. "
                f"Build the corpus again with --tokenizer {source.name}."
            )
        if corpus.length > source.sizes.max_length:
            raise UserError(
                f"The corpus {corpus.path} has rows of {corpus.length} tokens, too long for "
                f"model.name={source.name}. Build it again with --length {source.sizes.max_length}."
            )


def refuse_to_start_over(workdir: Workdir) -> None:
    if workdir.has_export() and not workdir.has_checkpoints():
        raise UserError(
            f"{workdir.home} holds a finished run without its checkpoints. Give another "
            "--workdir; to train on from there, set model.name to its export/ on a local disk."
        )
