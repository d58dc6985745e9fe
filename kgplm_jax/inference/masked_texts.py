"""Tokenizes texts in which the answer is replaced by mask tokens."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

TokenIds = tuple[int, ...]


class Place(NamedTuple):
    """Where a model predicts a token: at a mask or, for a decoder, after this position."""

    tokens: TokenIds
    position: int


class MaskedText(NamedTuple):
    """For a decoder, see `continued`."""

    tokens: TokenIds  # with the special tokens, and a mask for each token of the answer
    first_mask: int
    answer: TokenIds

    @property
    def masks(self) -> slice:
        return slice(self.first_mask, self.first_mask + len(self.answer))

    @property
    def places(self) -> list[Place]:
        return [Place(self.tokens, self.first_mask + n) for n in range(len(self.answer))]


class Statement(NamedTuple):
    tokens: TokenIds  # with the special tokens
    words: list[int | None]  # each token's word number; None for a special token
    answer: range  # the positions of the answer's tokens

    def masked(self, mask: int, positions: range) -> TokenIds:
        return (
            self.tokens[: positions.start]
            + (mask,) * len(positions)
            + self.tokens[positions.stop :]
        )


def shared_start(one: TokenIds, other: TokenIds) -> int:
    """Returns how many tokens two texts have in common at their start."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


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


def continued(tokenizer: Any, gaps: Iterable[tuple[str, TokenIds, str]]) -> list[MaskedText]:
    """Returns a decoder's texts: the answer takes the place of the masks, and nothing follows.

    `first_mask` is the position that predicts the answer's first token.
    """
    gaps = list(gaps)
    starts = tokenize(tokenizer, [x.rstrip() for x, *_ in gaps], True)["input_ids"] if gaps else []
    return [following(start, answer) for start, (_, answer, _) in zip(starts, gaps, strict=True)]


def following(start: TokenIds, answer: TokenIds) -> MaskedText:
    return MaskedText((*start, *answer[:-1]), len(start) - 1, answer)


def encode(tokenizer: Any, gaps: Iterable[tuple[str, str, str]]) -> list[Statement]:
    """Tokenizes each (text before, answer, text after) as one text.

    The answer's tokens include the space before it, and one that it shares with the text after it.
    """
    gaps, found = list(gaps), []
    encodings = tokenize(tokenizer, list(map("".join, gaps)), True).encodings if gaps else []
    for (before, answer, _), encoding in zip(gaps, encodings, strict=True):
        start, stop = len(before.rstrip()), len(before) + len(answer)
        inside = [
            n for n, (left, right) in enumerate(encoding.offsets) if start < right and left < stop
        ]
        positions = range(inside[0], inside[-1] + 1) if inside else range(0)
        found.append(Statement(tuple(encoding.ids), encoding.word_ids, positions))
    return found


def masked_in_place(tokenizer: Any, gaps: Iterable[tuple[str, str, str]]) -> list[MaskedText]:
    mask = tokenizer.mask_token_id
    return [
        MaskedText(
            each.masked(mask, each.answer),
            each.answer.start,
            tuple(each.tokens[n] for n in each.answer),
        )
        for each in encode(tokenizer, gaps)
    ]
