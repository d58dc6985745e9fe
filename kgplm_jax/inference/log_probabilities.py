"""Log-probabilities of given tokens at given places. Each distinct text is encoded once."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from data_prep.common.errors import UserError
from kgplm_jax.distributed import compilation
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching, prefix_tree, statements
from kgplm_jax.inference.masked_texts import Place, TokenIds, encode
from kgplm_jax.inference.statements import Score
from kgplm_jax.models.heads import CausalLM, KgPLM
from kgplm_jax.training import packing

_PLACES_AT_ONCE = 128
_STATEMENTS_AT_ONCE = 10_000  # each takes kilobytes while it is scored
_IMPOSSIBLE = -1e9

States = Float[np.ndarray, "places width"]


class _MaskedRow(NamedTuple):
    tokens: np.ndarray
    segments: np.ndarray
    is_wanted: np.ndarray


def language_model(source: Pretrained) -> Any:
    """Loads a masked LM or a decoder on one device, in float32."""
    return jax.device_put(weights.load(source))


def of_statements(
    model: KgPLM | CausalLM, source: Pretrained, gaps: Iterable[tuple[str, str, str]], score: Score
) -> Float[np.ndarray, " statements"]:
    """Returns the log-likelihood of each (text before, answer, text after). `span` is a mean."""
    gaps, sums, counts = iter(gaps), np.zeros(0), np.zeros(0, int)
    while part := list(itertools.islice(gaps, _STATEMENTS_AT_ONCE)):
        terms = list(statements.terms(source, encode(source.tokenizer, part), score))
        sums, counts = np.append(sums, _summed(model, terms)), np.append(counts, [*map(len, terms)])
    # An answer of characters that the tokenizer drops has no tokens, and must not come first.
    return np.where(counts, sums / counts.clip(1) if score == "span" else sums, _IMPOSSIBLE)


def at_places(
    model: KgPLM | CausalLM, wanted: Sequence[tuple[Place, Sequence[int]]]
) -> list[Float[np.ndarray, " tokens"]]:
    """Returns, for each (place, tokens), the log-probability of each token at that place."""
    if not wanted:
        return []
    places, tokens_at = zip(*wanted, strict=True)
    states = states_at(model, places)
    # The width is a power of 16, because each new shape needs a compilation.
    width = 16 ** math.ceil(math.log(max(2, *map(len, tokens_at)), 16))
    targets = np.zeros((len(places), width), np.int32)
    for row, tokens in zip(targets, tokens_at, strict=True):
        row[: len(tokens)] = tokens
    head = functools.partial(_log_probabilities, model)
    found = np.concatenate(list(batching.in_chunks(head, _PLACES_AT_ONCE, states, targets)))
    require_numbers(found)
    return [row[: len(tokens)] for row, tokens in zip(found, tokens_at, strict=True)]


def of_all_tokens(
    model: KgPLM, states: Sequence[States]
) -> Iterator[Float[np.ndarray, "places vocabulary"]]:
    """Yields the log-probabilities at each group of hidden states, and holds few at a time."""
    head = functools.partial(_log_softmax, model)
    chunks = batching.in_chunks(head, _PLACES_AT_ONCE, np.concatenate(states))
    rows = (row for chunk in chunks for row in require_numbers(chunk))
    return (np.stack([next(rows) for _ in own]) for own in states)


def require_numbers(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise UserError("The model's scores are not numbers (NaN). Give a model that trained well.")
    return scores


def _summed(
    model: KgPLM | CausalLM, texts: Iterable[Sequence[tuple[Place, int]]]
) -> Float[np.ndarray, " texts"]:
    """Returns the sum of the log-probabilities of each text's (place, token) pairs."""
    columns: dict[Place, dict[int, int]] = defaultdict(dict)
    terms = [
        [(place, columns[place].setdefault(token, len(columns[place]))) for place, token in text]
        for text in texts
    ]
    wanted = [(place, list(tokens)) for place, tokens in columns.items()]
    found = dict(zip(columns, at_places(model, wanted), strict=True))
    return np.array([math.fsum(found[place][column] for place, column in own) for own in terms])


def states_at(
    model: KgPLM | CausalLM, places: Sequence[Place], caption: str | None = None
) -> States:
    """Returns the last hidden state at each place."""
    if isinstance(model, CausalLM):
        return prefix_tree.last_states(model, [text[: at + 1] for text, at in places])
    positions: dict[TokenIds, list[int]] = defaultdict(list)
    for place in places:
        positions[place.tokens].append(place.position)
    texts, examples = list(positions), []
    for text, own in positions.items():
        tokens, is_wanted = np.array(text, np.int32), np.zeros(len(text), bool)
        is_wanted[own] = True
        examples.append(_MaskedRow(tokens, np.ones_like(tokens), is_wanted))
    # Statements have similar lengths, so they fill a row well only if it holds several.
    least = min(max(128, 4 * sum(map(len, texts)) // len(texts)), 256)
    encode = functools.partial(_encode, model)
    encoded = batching.over_examples(encode, examples, caption=caption, least=least)
    states = {
        Place(texts[number], position): hidden[position].copy()
        for number, hidden in encoded
        for position in positions[texts[number]]
    }
    return np.stack([states[place] for place in places])


def _encode(model: KgPLM, rows: _MaskedRow) -> np.ndarray:
    """Returns hidden states that are valid only where wanted: the last block skips the rest."""
    tokens, segments, is_wanted = rows
    fewest = max(8, tokens.shape[1] // (8 if batching.is_on_cpu() else 2))
    picks = packing.power_of_two(max(fewest, int(is_wanted.sum(1).max())))
    at = np.argsort(~is_wanted, axis=1)[:, :picks].astype(np.int32)
    # Not under one jit: a block then compiles once, whatever the depth and the number of picks.
    picked = np.asarray(model.encoder(tokens, segments, at=at))  # type: ignore[arg-type]
    states = np.zeros((*tokens.shape, picked.shape[-1]), picked.dtype)
    np.put_along_axis(states, at[..., None], picked, axis=1)
    return states


@compilation.jit
def _log_probabilities(model: KgPLM | CausalLM, states: Array, targets: Array) -> Array:
    logits = model.predict(states[None])[0]
    return jnp.take_along_axis(logits, targets, 1) - jax.nn.logsumexp(logits, 1, keepdims=True)


@compilation.jit
def _log_softmax(model: KgPLM, states: Array) -> Array:
    return jax.nn.log_softmax(model.predict(states[None])[0])
