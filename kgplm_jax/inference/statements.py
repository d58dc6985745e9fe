"""Turns a statement into the terms of its log-likelihood. Does not import JAX.

statement  every token, each masked with the rest of its word (Kauf and Ivanova 2023)
answer     the same for the answer's tokens alone
span       the answer's tokens, all masked at once, so that answers of one length share a pass

A decoder predicts each token from those before it, and the last two scores start at the answer.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference.masked_texts import Place, Statement, encode, token_ids

MAX_CHARACTERS_PER_TOKEN = 100  # so that a huge text is refused without being tokenized
_SLACK = 4  # tokens that an answer may gain from a capital letter or from its neighbours

Score = Literal["statement", "answer", "span"]
Terms = list[tuple[Place, int]]  # each is the log-probability of a token at a place


def all_fit(source: Pretrained, gaps: Sequence[tuple[str, str]], answers: Sequence[str]) -> bool:
    """Returns whether each gap, filled with each answer, is short enough for the model."""
    most, longest = source.sizes.max_length, max(answers, key=len)
    characters = len(longest) + max(len(before + after) for before, after in gaps)
    if characters < most // 4:  # a character has at most 4 bytes, and a token at least one
        return True
    if characters > most * MAX_CHARACTERS_PER_TOKEN:
        return False
    ids = token_ids(source.tokenizer, (f" {each}" for each in answers))
    longest = max(ids, key=lambda each: len(ids[each]))[1:]
    filled = encode(source.tokenizer, ((before, longest, after) for before, after in gaps))
    return all(len(each.tokens) + _SLACK <= most for each in filled)


def terms(source: Pretrained, statements: Iterable[Statement], score: Score) -> Iterator[Terms]:
    if source.is_decoder:
        return (_causal_terms(each, score, source.tokenizer.bos_token_id) for each in statements)
    mask = source.tokenizer.mask_token_id
    return (_masked_terms(each, score, mask) for each in statements)


def _causal_terms(statement: Statement, score: Score, start: int | None) -> Terms:
    """A text begins with the `start` token, as in BEAR. Without one, its first token is given."""
    tokens, first = statement.tokens, 0 if score == "statement" else statement.answer.start
    if start is not None and tokens[:1] != (start,):
        tokens, first = (start, *tokens), first + 1
    return [(Place(tokens[:at], at - 1), tokens[at]) for at in range(max(1, first), len(tokens))]


def _masked_terms(statement: Statement, score: Score, mask: int) -> Terms:
    tokens, words, answer = statement
    if score == "span":
        text = statement.masked(mask, answer)
        return [(Place(text, at), tokens[at]) for at in answer]
    ends = {word: position + 1 for position, word in enumerate(words)}
    return [
        (Place(statement.masked(mask, range(at, ends[words[at]])), at), tokens[at])
        for at in (answer if score == "answer" else range(len(tokens)))
        if words[at] is not None
    ]
