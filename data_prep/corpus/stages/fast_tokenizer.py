"""Converts texts to token ids with character offsets. A literal `<mask>` stays text."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
import numpy as np
import tiktoken
import tokenizers

from data_prep.common import arrays
from data_prep.common.tokenizer import set_plain_text
from data_prep.matching.rolling_hash import HashedTexts

# The pattern with which a byte-level BPE splits text into words.
_WORDS = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s"
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
# In its vocabulary the other bytes are written as the characters from 256 on.
_BYTES = dict(enumerate(sorted(set(range(256)) - set(_PRINTABLE)), 256))


class Tokens(NamedTuple):
    ids: np.ndarray
    starts: np.ndarray  # Character offsets in the HashedTexts, after any leading space.
    ends: np.ndarray
    bounds: np.ndarray  # The token index at which each text starts.


class GeneralTokenizer:
    """Runs any tokenizer with the `tokenizers` library."""

    def __init__(self, definition: bytes):
        self._tokenizer = set_plain_text(tokenizers.Tokenizer.from_buffer(definition))
        normalizer = self._tokenizer.normalizer
        self.is_cased = not normalizer or "A" in normalizer.normalize_str("A")
        self.spacings = _spacings(self._tokenizer.get_vocab())

    def __call__(self, hashed: HashedTexts) -> Tokens:
        ids, offsets = [], []
        for text, start in zip(hashed.texts, hashed.bounds, strict=False):
            encoding = self._tokenizer.encode(text, add_special_tokens=False)
            ids.append(np.array(encoding.ids, np.int32))
            offsets.append(np.fromiter(itertools.chain(*encoding.offsets), np.int64) + start)
        places = _joined(offsets)
        return Tokens(_joined(ids), places[0::2], places[1::2], arrays.bounds(map(len, ids)))


class ByteLevelTokenizer:
    """Runs a byte-level BPE like RoBERTa's with tiktoken: same output, several times faster."""

    is_cased = True

    def __init__(self, definition: bytes, model: dict[str, Any]):
        self._definition = definition
        characters = [*_PRINTABLE, *_BYTES]
        pieces = [*map(chr, characters), *map("".join, model["merges"])]
        spellings = [piece.translate(_BYTES).encode("latin-1") for piece in pieces]
        ranks = dict(zip(spellings, itertools.count()))
        self._encoding = tiktoken.Encoding(
            "corpus", pat_str=_WORDS, mergeable_ranks=ranks, special_tokens={}
        )
        self.spacings = _spacings(model["vocab"])
        self._ids = np.array([model["vocab"][piece] for piece in pieces], np.int32)

        # By rank: how many characters start in a token, and the shift to its start offset.
        content = np.frombuffer(b"".join(spellings), np.uint8)
        firsts = arrays.bounds(map(len, spellings))[:-1]
        self._characters = np.add.reduceat(content >> 6 != 2, firsts, dtype=np.int64)
        blanks = np.array([len(each) - len(each.lstrip(b" ")) for each in spellings])
        self._shifts = blanks - (content[firsts] >> 6 == 2)

    def __call__(self, hashed: HashedTexts) -> Tokens:
        encode = functools.partial(self._encoding.encode_to_numpy, disallowed_special=())
        try:
            by_text = list(map(encode, hashed.texts))
        except ValueError:  # tiktoken's regex overflows on a million spaces in a row.
            return GeneralTokenizer(self._definition)(hashed)
        ranks = _joined(by_text)
        edges = arrays.bounds(self._characters[ranks])
        starts = edges[:-1] + self._shifts[ranks]
        return Tokens(self._ids[ranks], starts, edges[1:], arrays.bounds(map(len, by_text)))


@functools.lru_cache(maxsize=1)
def load(definition: bytes) -> GeneralTokenizer | ByteLevelTokenizer:
    """Builds a tokenizer from the content of tokenizer.json, once per process."""
    settings = msgspec.json.decode(definition)
    model, words = settings["model"], settings["pre_tokenizer"] or {}
    is_plain_byte_level = (
        (model["type"], words.get("type"), words.get("use_regex")) == ("BPE", "ByteLevel", True)
        and not (settings["normalizer"] or words["add_prefix_space"] or model.get("dropout"))
        and not any(map(model.get, ("continuing_subword_prefix", "end_of_word_suffix")))
        and not model.get("ignore_merges")
        and all(token["special"] for token in settings["added_tokens"])
        and all(chr(code) in model["vocab"] for code in (*_PRINTABLE, *_BYTES))
        # tiktoken identifies a merge by its result, so the results must be distinct.
        and len(set(map("".join, model["merges"]))) == len(model["merges"])
    )
    if is_plain_byte_level:
        return ByteLevelTokenizer(definition, model)
    return GeneralTokenizer(definition)


def _spacings(vocabulary: dict[str, int]) -> np.ndarray:
    """Returns for each id: 1 if the token has a leading space, 2 if it continues a word, else 0."""
    spacings = np.zeros(max(vocabulary.values()) + 1, np.uint8)
    for spacing, marks in enumerate([("Ġ", "▁"), ("##",)], 1):
        spacings[[n for piece, n in vocabulary.items() if piece.startswith(marks)]] = spacing
    return spacings


def _joined(pieces: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.int32), *pieces])
