"""Makes questions that look like the lesson's, but are about other names.

If only ordinary sentences are replayed, a model learns that every short question is about the new
facts, and forgets the old ones there. Half of the other names are close to the lesson's own in the
model's embeddings, since what is known about those is lost first.
"""

import random
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from kgplm_jax.inference.masked_texts import token_ids
from kgplm_jax.lessons.statement import MarkedSpan
from kgplm_jax.pretraining.retention.general_text import ASKED_WEIGHT, Weighted
from kgplm_jax.teaching.exchanges import Exchanges
from kgplm_jax.teaching.rows import Form, StatementRows

_NAME = re.compile(r" ?[A-Z][A-Za-z]{2,}")
_NEIGHBOURS, _MOST_TOKENS = 8, 2000  # of each token of a name; tokens whose neighbours are found
_EACH, _MOST_SENTENCES = 5, 2000  # questions for each ordinary sentence
_REACH = 12  # tokens on each side of the masks, at most
_MASK_COUNTS = 1, 1, 1, 1, 1, 1, 2, 3


def other_names(
    names: Sequence[str], general: Sequence[str], tokenizer: Any, embeddings: np.ndarray
) -> tuple[list[str], list[str]]:
    """Returns names of the vocabulary that are not the lesson's: the near ones, and any."""
    texts = tokenizer.batch_decode(np.arange(len(tokenizer))[:, None])
    own = {word.lower() for name in names for word in re.findall(r"\w+", name)}
    lower = {text for text in texts if text.islower()}
    if is_cased := any(map(_NAME.fullmatch, texts)):
        is_spaced = any(text.startswith(" ") for text in texts)
        words = [
            (n, text.strip())
            for n, text in enumerate(texts)
            if _NAME.fullmatch(text) and text.startswith(" ") == is_spaced
        ]
        # A word that also has a token in lower case is rarely a name, unless it is a near one.
        wide = [word for n, word in words if texts[n].lower() not in lower]
    else:
        words = [(n, text) for n, text in enumerate(texts) if _NAME.fullmatch(text.title())]
        wide = re.findall(r"(?<=[a-z] )[A-Z][a-z]{2,}", " ".join(general))
    words = [
        (n, word if is_cased else word.title()) for n, word in words if word.lower() not in own
    ]
    wide = [word for word in wide if word.lower() not in own] or [word for _, word in words]
    spelt = token_ids(tokenizer, (f" {name}" for name in names if name[0].isupper())).values()
    tokens = list(dict.fromkeys(ids[0] for ids in spelt if ids))[:_MOST_TOKENS]
    units = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-9)
    nearest = np.argsort(-units[tokens] @ units[[n for n, _ in words]].T)[:, :_NEIGHBOURS]
    return sorted({words[n][1] for n in nearest.flat}), wide


def draw(rows: StatementRows, pools: Sequence[Sequence[str]], sentences: int) -> list[Weighted]:
    """Returns short questions in the lesson's words. They get the starting model's answers.

    `pools` are from `other_names`. The number of questions follows that of ordinary `sentences`.
    """
    draws, found = random.Random(0), list[Weighted]()

    def other(span: MarkedSpan) -> Sequence[int]:
        if not any(map(str.isalpha, span.text)) or span.type == "date":
            text = re.sub(r"\d\b", lambda _: str(draws.randint(1, 9)), span.text)
            return rows.examples.spelt(text)
        words = draws.choices(
            draws.choice(pools), k=1 + (" " in span.text and draws.random() < 0.5)
        )
        return [token for word in words for token in rows.examples.spelt(word)]

    def continued(form: Form, exchanges: Exchanges) -> Weighted:
        """A decoder is asked at each span, or for the start of its answer to a question."""
        ids, places, _ = form.plain
        tokens, asked, at = list[int](), set[int](), 0
        for first, stop, span in places[: len(places) - form.is_question]:
            tokens += ids[at:first]
            asked.add(len(tokens) - 1)
            tokens += other(span) if span.type != "term" else ids[first:stop]
            at = stop
        if form.is_question:
            tokens = exchanges.prompt([*tokens, *ids[at : places[-1].start]])
            asked = {len(tokens) - 1}
        tokens = tokens[: 2 * _REACH] if not form.is_question else tokens
        return tokens, [ASKED_WEIGHT if n in asked else 1.0 for n in range(len(tokens))]

    def masked(form: Form) -> Weighted:
        _, (ids, places, _), answer, _ = form
        sides, at = (list[int](), list[int]()), 1
        for number, (first, stop, span) in enumerate(places):
            sides[number > answer].extend(
                [*ids[at:first], *(other(span) if number != answer else ())]
            )
            at = stop
        before, after = sides[0][-draws.randint(3, _REACH) :], [*sides[1], *ids[at:-1]]
        masks = rows.examples.mask * draws.choice(_MASK_COUNTS)
        tokens = [ids[0], *before, *masks, *after[: draws.randint(1, _REACH)], ids[-1]]
        return tokens, [ASKED_WEIGHT * (each == masks[0]) for each in tokens]

    for _ in range(_EACH * min(sentences, _MOST_SENTENCES) if all(pools) else 0):
        # Old facts are mostly asked in sentences, so every span counts alike here.
        form = draws.choice(draws.choice(rows.asks).forms)
        found.append(continued(form, rows.exchanges) if rows.exchanges else masked(form))
    return [each for each in found if each[0]]
