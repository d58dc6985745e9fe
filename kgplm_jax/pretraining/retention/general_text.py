"""The ordinary text that replay and the protected directions use. Does not import JAX."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from data_prep import reading
from data_prep.common.errors import UserError
from data_prep.common.tokenizer import for_plain_text
from data_prep.corpus import Corpus, decoding
from data_prep.options import TextOptions
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.pretraining.retention import built_in

_SAMPLE_TOKENS, _SAMPLE_MASKED = 8192, 0.3
_MASKED = 0.15  # of the ordinary words
_CANDIDATES = 24  # sentences tried for one row
NAME_WEIGHT = 4.0  # names and numbers carry the facts, so they are masked this much more often
ASKED_WEIGHT = 100 * NAME_WEIGHT  # such a place is always among those that are replayed
MAX_TOKENS = 1_000_000  # a longer text is sampled evenly


Weighted = tuple[list[int], list[float]]  # a text's tokens, and their weights as in `GeneralRows`


class GeneralRows(NamedTuple):
    """Arrays of shape [rows, length]."""

    tokens: Any
    segments: Any
    weights: Any  # in proportion to the chance that replay compares the predictions there


def read(config: Any) -> list[str]:
    """Returns the sentences of `data.general_path`, or else the built-in ones, if any are used."""
    if not config.retention.reads_general_text:
        return []
    if not (path := config.data.general_path):
        return built_in.sentences(built_in.REPLAYED_TEXT)
    if reading.is_corpus(path):
        corpus = Corpus(path)
        if (
            config.data.eval_path
            and Corpus(config.data.eval_path).fingerprint == corpus.fingerprint
        ):
            raise UserError(
                "data.general_path and data.eval_path are the same text, and replayed text cannot "
                "show forgetting. Give another text for one of them."
            )
        step = 1 + corpus.manifest.rows["train"] * corpus.length // MAX_TOKENS
        documents = [each for _, row in decoding.rows(corpus, ("train",), step) for each in row]
    else:
        documents = reading.read(path, TextOptions()).documents
        documents = documents[:: 1 + sum(len(each.text) for each in documents) // (4 * MAX_TOKENS)]
    measured = set(built_in.sentences(built_in.HELD_OUT_TEXT))
    found = (" ".join(each.text.split()) for document in documents for each in document.sentences())
    if not (texts := [text for text in found if text not in measured]):
        raise UserError("data.general_path has no text to replay. Give ordinary prose.")
    return texts


def weighted(sentences: Sequence[str], source: Pretrained) -> list[Weighted]:
    encodings = for_plain_text(source.tokenizer).encode_batch(list(sentences))
    texts = [_tokens(*each) for each in zip(sentences, encodings, strict=True)]
    # A decoder predicts each token one position earlier.
    return [(ids, [*own[1:], 1.0]) for ids, own in texts] if source.is_decoder else texts


def rows(texts: Sequence[Weighted], length: int) -> GeneralRows:
    """Returns a row for each text, filled up with those of the next ones that fit whole.

    A text that is cut keeps its closing token.
    """
    texts = [(x[:-1][: length - 1] + x[-1:], w[:-1][: length - 1] + w[-1:]) for x, w in texts]
    shape = len(texts), length
    packed = GeneralRows(*(np.zeros(shape, kind) for kind in (np.int32, np.int32, np.float32)))
    for row in range(len(texts)):
        used = 0
        for number in range(row, row + _CANDIDATES):
            ids, weights = texts[number % len(texts)]
            if (end := used + len(ids)) <= length:
                packed.tokens[row, used:end], packed.weights[row, used:end] = ids, weights
                packed.segments[row, used:end], used = packed.segments[row].max() + 1, end
    return packed


def _tokens(text: str, encoding: Any) -> Weighted:
    ids, weights = encoding.ids, []
    for special, word in zip(encoding.special_tokens_mask, encoding.word_ids, strict=True):
        first = "" if special else text[encoding.word_to_chars(word)[0] :][:1]
        is_name = word and (first.isupper() or first.isdigit())
        weights.append(0.0 if special else NAME_WEIGHT if is_name else 1.0)
    return ids, weights


def masked(texts: Sequence[Weighted], mask_id: int, length: int) -> Iterator[list[int]]:
    """Yields texts of up to `length` tokens, each with some masks, and any that it has."""
    draws = np.random.default_rng(0)
    for tokens, weights in (each for each in texts if len(each[0]) <= length):
        is_masked = draws.random(len(tokens)) < _MASKED * np.array(weights)
        yield np.where(is_masked, mask_id, tokens).tolist()


def masked_sample(texts: Sequence[Weighted], mask_id: int | None, length: int) -> tuple[Any, Any]:
    """Returns the tokens and segments of rows from all over the text, for the protected directions.

    With a `mask_id`, some tokens are masked: the states at masks are the ones that recall facts.
    """
    tokens, segments, weights = rows(texts, length)
    sample = np.linspace(0, len(tokens) - 1, min(len(tokens), _SAMPLE_TOKENS // length), dtype=int)
    if mask_id is None:
        return tokens[sample], segments[sample]
    scores = weights[sample] / np.random.default_rng(0).exponential(size=(len(sample), length))
    is_masked = scores > np.sort(scores)[:, [-round(_SAMPLE_MASKED * length) - 1]]
    return np.where(is_masked, mask_id, tokens[sample]), segments[sample]
