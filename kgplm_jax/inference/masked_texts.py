"""Tokenizes texts in which the answer is replaced by mask tokens."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

TokenIds = tuple[int, ...]


class Place(NamedTuple):
    """Where a model predicts a token: at a mask or, for GPT, after the text's last token."""

    tokens: TokenIds
    position: int


class MaskedText(NamedTuple):
    tokens: TokenIds  # with the special tokens, and a mask for each token of the answer
    first_mask: int
    answer: TokenIds

    @property
    def masks(self) -> slice:
        return slice(self.first_mask, self.first_mask + len(self.answer))


def tokenize(tokenizer: Any, texts: Sequence[str], special_tokens: bool = False) -> Any:
    """Tokenizes plain text: a literal `<mask>` is not read as the special token."""
    return tokenizer(
        texts, add_special_tokens=special_tokens, split_special_tokens=True, verbose=False
    )


def token_ids(tokenizer: Any, texts: Iterable[str]) -> dict[str, TokenIds]:
    distinct = list(dict.fromkeys(texts))
    ids = tokenize(tokenizer, distinct)["input_ids"] if distinct else []
    return dict(zip(distinct, map(tuple, ids), strict=True))


def with_masks(tokenizer: Any, gaps: Iterable[tuple[str, TokenIds, str]]) -> list[MaskedText]:
    """Returns a masked text for each (text before, answer, text after).

    The answer's first token includes the space before it, so that space is removed from the text.
    """
    gaps = [(before.rstrip(), answer, after) for before, answer, after in gaps]
    ids = token_ids(tokenizer, (text for before, _, after in gaps for text in (before, after)))
    first, mask, last = tokenizer.cls_token_id, tokenizer.mask_token_id, tokenizer.sep_token_id
    texts = []
    for before, answer, after in gaps:
        tokens = (first, *ids[before], *[mask] * len(answer), *ids[after], last)
        texts.append(MaskedText(tokens, 1 + len(ids[before]), answer))
    return texts


def masked_in_place(tokenizer: Any, gaps: Iterable[tuple[str, str, str]]) -> list[MaskedText]:
    """Tokenizes each (text before, answer, text after) as one text, and masks the answer's tokens.

    A token that holds the end of the answer and the start of the text after it is masked too.
    """
    gaps = list(gaps)
    encodings = tokenize(tokenizer, list(map("".join, gaps))).encodings if gaps else []
    first, mask, last = tokenizer.cls_token_id, tokenizer.mask_token_id, tokenizer.sep_token_id
    texts = []
    for (before, answer, _), encoding in zip(gaps, encodings, strict=True):
        ids, edge = encoding.ids, len(before.rstrip())
        start = sum(left < edge and right <= edge for left, right in encoding.offsets)
        stop = sum(left < len(before) + len(answer) for left, _ in encoding.offsets)
        tokens = (first, *ids[:start], *[mask] * (stop - start), *ids[stop:], last)
        texts.append(MaskedText(tokens, 1 + start, tuple(ids[start:stop])))
    return texts
