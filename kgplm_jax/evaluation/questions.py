"""Texts with a gap, as token ids."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

Pieces = tuple[int, ...]


class Question(NamedTuple):
    tokens: Pieces  # with the special tokens, and a mask for each piece of the answer
    first_mask: int
    answer: Pieces

    @property
    def masks(self) -> slice:
        return slice(self.first_mask, self.first_mask + len(self.answer))


def tokenize(tokenizer: Any, texts: Sequence[str], special_tokens: bool = False) -> Any:
    """Tokenises plain text: a literal `<mask>` stays text."""
    return tokenizer(
        texts, add_special_tokens=special_tokens, split_special_tokens=True, verbose=False
    )


def pieces(tokenizer: Any, texts: Iterable[str]) -> dict[str, Pieces]:
    distinct = list(dict.fromkeys(texts))
    ids = tokenize(tokenizer, distinct)["input_ids"] if distinct else []
    return dict(zip(distinct, map(tuple, ids), strict=True))


def ask(tokenizer: Any, gaps: Iterable[tuple[str, Pieces, str]]) -> list[Question]:
    """A question for each (text before, answer, text after).

    The answer's first piece carries the space before it, so the text before loses its own.
    """
    gaps = [(before.rstrip(), answer, after) for before, answer, after in gaps]
    ids = pieces(tokenizer, (text for before, _, after in gaps for text in (before, after)))
    first, mask, last = tokenizer.cls_token_id, tokenizer.mask_token_id, tokenizer.sep_token_id
    return [
        Question(
            (first, *ids[before], *[mask] * len(answer), *ids[after], last),
            1 + len(ids[before]),
            answer,
        )
        for before, answer, after in gaps
    ]
