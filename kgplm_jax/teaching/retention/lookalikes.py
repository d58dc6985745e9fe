"""Makes questions that look like the lesson's, but are about other names.

If only ordinary sentences are replayed, a model learns that every short question is about the new
facts, and forgets the old ones there. Half of the other names are close to the lesson's own in the
model's embeddings, since what is known about those is lost first.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import regex

from kgplm_jax.teaching import examples
from kgplm_jax.teaching.examples import Example
from kgplm_jax.teaching.retention.general_text import NAME_WEIGHT, Weighted
from kgplm_jax.teaching.rows import StatementRows
from kgplm_jax.teaching.statements.statement import MarkedSpan, Wording

_NAME = re.compile(r" ?[A-Z][A-Za-z]{2,}")
_NEIGHBOURS, _MOST_TOKENS = 8, 2000  # of each token of a name; tokens whose neighbours are found
_NAMES_IN_TEXT = regex.compile(r"\b(?!(?:The|In|An?|It|On) )(\p{Lu}[\w-]+(?: \p{Lu}[\w-]+)*)")
_SWAPPED, _SHORTENED, _MOST_SENTENCES = 5, 4, 2000  # examples of each kind for each sentence
_ASKED = 100 * NAME_WEIGHT  # so that these masks are always among those that are replayed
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
    encoded = tokenizer([f" {name}" for name in names if name[0].isupper()] or [""])["input_ids"]
    tokens = list(dict.fromkeys(ids[1] for ids in encoded))[:_MOST_TOKENS]
    units = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-9)
    nearest = np.argsort(-units[tokens] @ units[[n for n, _ in words]].T)[:, :_NEIGHBOURS]
    return sorted({words[n][1] for n in nearest.flat}), wide


def draw(
    rows: StatementRows, general: Sequence[str], pools: tuple[list[str], ...], mask: int
) -> Iterator[Weighted]:
    """Yields the lesson's examples with other names, and short ones of the `general` sentences."""
    random, general = np.random.default_rng(0), general[:: 1 + len(general) // _MOST_SENTENCES]

    def with_masks(example: Example) -> Iterator[Weighted]:
        ids, spans = rows.asked(example, is_open=False, spaced=random.random() < 0.5)
        for places, _ in spans:
            count = _MASK_COUNTS[random.integers(len(_MASK_COUNTS))]
            ids = [*ids[: places.start], *[mask] * count, *ids[places.stop :]]
            yield ids, [_ASKED * (0 <= n - places.start < count) for n in range(len(ids))]

    def swapped(parts: Wording) -> Wording:
        return tuple(other(part) if isinstance(part, MarkedSpan) else part for part in parts)

    def other(span: MarkedSpan) -> str:
        if not any(map(str.isalpha, span.text)) or span.type == "date":
            return re.sub(r"\d\b", lambda _: str(random.integers(1, 10)), span.text)
        pool = pools[random.integers(len(pools))]
        count = 1 + (" " in span.text and random.random() < 0.5)
        return " ".join(pool[n] for n in random.integers(len(pool), size=count))

    for _ in range(_SWAPPED * len(general) if all(pools) else 0):
        before, answer, after = rows.example(random.random(), random)
        if any(isinstance(x, MarkedSpan) and x.type != "date" for x in before + after):
            yield from with_masks(Example(swapped(before), answer, swapped(after)))
    for text in general:
        pieces = enumerate(_NAMES_IN_TEXT.split(text))
        wording = tuple(MarkedSpan(x) if n % 2 else x for n, x in pieces if x)
        if len(places := [n for n, x in enumerate(wording) if isinstance(x, MarkedSpan)]) > 1:
            for at in random.choice(places, _SHORTENED).tolist():
                yield from with_masks(examples.draw(wording, at, 1, random))
