"""Sentences to check: reading them, and finding their words among their tokens. No JAX here."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from data_prep.common.errors import UserError
from data_prep.common.lines import JSON_LINES, kind, numbered, records
from data_prep.common.paths import expand
from kgplm_jax.huggingface.pretrained import DISCRIMINATOR_FILE, Pretrained
from kgplm_jax.inference.masked_texts import TokenIds, tokenize
from kgplm_jax.probing.facts import tidy

_EXAMPLE = '{"text": "Dante was born in Florence."}'
_MOST_CHARACTERS_A_TOKEN = 100  # so that a huge line is refused without being tokenised


class Word(NamedTuple):
    characters: slice
    tokens: slice


class Sentence(NamedTuple):
    text: str
    tokens: TokenIds  # with the special tokens
    words: list[Word]


class _SentenceRecord(msgspec.Struct):
    text: str


def require_discriminator(source: Pretrained) -> None:
    if not source.file(DISCRIMINATOR_FILE):
        raise UserError(
            f"model.name: {source.name} has no discriminator head ({DISCRIMINATOR_FILE}), so it "
            "cannot check facts. Name the export/ of a kgplm_pipeline or kgplm_two_tower run."
        )


def read_sentences(path: str) -> dict[str, dict[str, str]]:
    """For each file, its sentences by their place: a line of text each, or a JSON object."""
    files = {}
    for file in expand(path, [".txt", ".jsonl"]):
        if kind(file) in JSON_LINES:
            lines = {place: line.text for place, line in records(file, _SentenceRecord, _EXAMPLE)}
        else:
            lines = {f"{file}, line {number}": line for number, line in numbered(file)}
        if texts := {place: tidy(text) for place, text in lines.items() if text.strip()}:
            files[str(file)] = texts
    if not files:
        raise UserError(f"{path} holds no sentences. Write one a line.")
    return files


def parse(source: Pretrained, texts: Sequence[str]) -> list[Sentence | None]:
    """None stands for a text that is too long for the model."""
    most = source.sizes.max_length
    short = [text for text in texts if len(text) <= most * _MOST_CHARACTERS_A_TOKEN]
    encodings = tokenize(source.tokenizer, short, special_tokens=True).encodings if short else []
    sentences = {}
    for text, encoding in zip(short, encodings, strict=True):
        if len(encoding.ids) <= most:
            words = _words(text, encoding.word_ids, encoding.offsets)
            sentences[text] = Sentence(text, tuple(encoding.ids), words)
    return [sentences.get(text) for text in texts]


def parse_all(source: Pretrained, texts: dict[str, str]) -> list[Sentence]:
    """Refuses a text that is too long, by the place that is its key."""
    parsed = dict(zip(texts, parse(source, list(texts.values())), strict=True))
    for place, sentence in parsed.items():
        if sentence is None:
            raise UserError(
                f"{place}: over the {source.sizes.max_length} tokens that {source.name} reads. "
                "Divide it into sentences."
            )
    return list(filter(None, parsed.values()))


def _words(text: str, numbers: list[int | None], offsets: list[tuple[int, int]]) -> list[Word]:
    words = []
    for number, run in itertools.groupby(range(len(numbers)), numbers.__getitem__):
        tokens = list(run)
        start, end = offsets[tokens[0]][0], offsets[tokens[-1]][1]
        if number is not None and (word := text[start:end].lstrip()):
            words.append(Word(slice(end - len(word), end), slice(tokens[0], tokens[-1] + 1)))
    return words
