"""Maps the words of a sentence to its tokens. Does not import JAX."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from data_prep.common.errors import UserError
from kgplm_jax.huggingface.pretrained import DISCRIMINATOR_FILE, Pretrained
from kgplm_jax.inference.masked_texts import TokenIds, tokenize
from kgplm_jax.inference.statements import MAX_CHARACTERS_PER_TOKEN


class Word(NamedTuple):
    characters: slice
    tokens: slice


class Sentence(NamedTuple):
    text: str
    tokens: TokenIds  # with the special tokens
    words: list[Word]


def require_discriminator(source: Pretrained) -> None:
    if not source.file(DISCRIMINATOR_FILE):
        raise UserError(
            f"model.name: {source.name} has no discriminator head ({DISCRIMINATOR_FILE}). Set "
            "method=likelihood, or name the export/ of a kgplm_pipeline or kgplm_two_tower run."
        )


def parse(source: Pretrained, texts: Sequence[str]) -> list[Sentence | None]:
    """Tokenizes the texts and finds their words. Gives None for a text too long for the model."""
    max_length = source.sizes.max_length
    short = [text for text in texts if len(text) <= max_length * MAX_CHARACTERS_PER_TOKEN]
    encodings = tokenize(source.tokenizer, short, special_tokens=True).encodings if short else []
    sentences = {}
    for text, encoding in zip(short, encodings, strict=True):
        if len(encoding.ids) <= max_length:
            words = _words(text, encoding.word_ids, encoding.offsets)
            sentences[text] = Sentence(text, tuple(encoding.ids), words)
    return [sentences.get(text) for text in texts]


def parse_all(source: Pretrained, texts: dict[str, str]) -> list[Sentence]:
    """Parses `{location: text}`. Raises an error with the location if a text is too long."""
    parsed = dict(zip(texts, parse(source, list(texts.values())), strict=True))
    for place, sentence in parsed.items():
        if sentence is None:
            raise UserError(
                f"{place}: over the {source.sizes.max_length} tokens that {source.name} reads. "
                "Divide it into sentences."
            )
    return list(filter(None, parsed.values()))


def _words(text: str, word_ids: list[int | None], offsets: list[tuple[int, int]]) -> list[Word]:
    words = []
    for word_id, run in itertools.groupby(range(len(word_ids)), word_ids.__getitem__):
        tokens = list(run)
        start, end = offsets[tokens[0]][0], offsets[tokens[-1]][1]
        if word_id is not None and (word := text[start:end].lstrip()):
            words.append(Word(slice(end - len(word), end), slice(tokens[0], tokens[-1] + 1)))
    return words
