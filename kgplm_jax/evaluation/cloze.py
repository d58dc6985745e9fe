"""Filling masks in many short texts, in float32 at the highest matmul precision."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from kgplm_jax import named
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.models.transformer import Compute

_ROW_LENGTH = 64  # short texts share a row, and attention over a longer one would be wasted
_MASKS_AT_ONCE = 512


class Question(NamedTuple):
    tokens: tuple[int, ...]  # with the special tokens, and a mask for each piece of the answer
    first_mask: int
    answer: tuple[int, ...]

    @classmethod
    def of(cls, tokenizer: Any, before: str, answer: Sequence[int], after: str) -> "Question":
        """The answer's first piece carries the space before it, so `before` loses its own."""
        left, right = pieces(tokenizer, before.rstrip()), pieces(tokenizer, after)
        masks = [tokenizer.mask_token_id] * len(answer)
        tokens = (tokenizer.cls_token_id, *left, *masks, *right, tokenizer.sep_token_id)
        return cls(tokens, 1 + len(left), tuple(answer))


class Filled(NamedTuple):
    """What a model puts in the masks of one question."""

    best: Int[np.ndarray, "masks top"]
    probabilities: Float[np.ndarray, "masks top"]
    ranks: Int[np.ndarray, " masks"]  # of the answer's pieces, from 1; 0 where one is no candidate


def pieces(tokenizer: Any, text: str) -> list[int]:
    """Token ids of plain text: a literal `<mask>` stays text."""
    return tokenizer.encode(
        text, add_special_tokens=False, split_special_tokens=True, verbose=False
    )


def fill(
    model: KgPLM,
    questions: Sequence[Question],
    candidates: Bool[np.ndarray, " vocabulary"],
    top: int = 10,
) -> list[Filled]:
    """Ranks `candidates` at every mask, with one pass for each question."""
    if not questions:
        return []
    model = in_float32(model)
    with jax.default_matmul_precision("highest"):
        states = encode(model, [question.tokens for question in questions])
        at_masks = np.concatenate(
            [
                state[question.first_mask :][: len(question.answer)]
                for question, state in zip(questions, states, strict=True)
            ]
        )
        answers = np.concatenate([question.answer for question in questions])
        ranked = _in_chunks(
            lambda *chunk: _rank(model, *chunk, candidates, top), _MASKS_AT_ONCE, at_masks, answers
        )
    bounds = np.cumsum([len(question.answer) for question in questions])[:-1]
    return [
        Filled(*parts) for parts in zip(*(np.split(array, bounds) for array in ranked), strict=True)
    ]


def in_float32(model: KgPLM) -> KgPLM:
    """The same weights on the devices, with the plainest way of computing."""
    plain = nnx.eval_shape(lambda: KgPLM(model.encoder.sizes, Compute(), nnx.Rngs(0)))
    return named.refill(plain, jax.tree.map(jnp.asarray, named.leaves(model)))


def encode(model: KgPLM, texts: Sequence[Sequence[int]]) -> list[Float[np.ndarray, "tokens width"]]:
    """The final states of each text. Texts are packed into rows, so that one shape serves all."""
    length = max(_ROW_LENGTH, *map(len, texts))
    places = _pack([len(text) for text in texts], length)
    tokens, segments = np.zeros((2, 1 + max(row for row, _ in places), length), np.int32)
    for number, (text, place) in enumerate(zip(texts, places, strict=True), 1):
        tokens[place], segments[place] = text, number
    rows_at_once = 16 if jax.default_backend() == "cpu" else 256
    (states,) = _in_chunks(lambda *chunk: [_encode(model, *chunk)], rows_at_once, tokens, segments)
    return [states[place] for place in places]


def _pack(sizes: list[int], length: int) -> list[tuple[int, slice]]:
    """A row and a range in it for each size. Longest first, each into the fullest row with room."""
    rows_with_room: list[list[int]] = [[] for _ in range(length + 1)]
    places, rows = {}, 0
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index]):
        size = sizes[index]
        room = next((room for room in range(size, length) if rows_with_room[room]), length)
        row, rows = (rows, rows + 1) if room == length else (rows_with_room[room].pop(), rows)
        places[index] = row, slice(length - room, length - room + size)
        rows_with_room[room - size].append(row)
    return [places[index] for index in range(len(sizes))]


def _in_chunks(function: Any, most: int, *arrays: np.ndarray) -> list[np.ndarray]:
    """Maps `function` over chunks of one size, so that it compiles once."""
    count = len(arrays[0])
    size = min(most, 1 << (count - 1).bit_length())
    chunks = (np.arange(start, start + size) % count for start in range(0, count, size))
    results = [jax.device_get(function(*(array[chunk] for array in arrays))) for chunk in chunks]
    return [np.concatenate(parts)[:count] for parts in zip(*results, strict=True)]


@jax.jit
def _encode(model: KgPLM, tokens: Array, segments: Array) -> Array:
    return model.encoder(tokens, segments)


@jax.jit(static_argnums=4)
def _rank(
    model: KgPLM, states: Array, answers: Array, candidates: Array, top: int
) -> tuple[Array, ...]:
    logits = jnp.where(candidates, model.lm_head(states, model.encoder.words[...]), -jnp.inf)
    best_logits, best = jax.lax.top_k(logits, top)
    ranks = 1 + (logits > jnp.take_along_axis(logits, answers[:, None], axis=1)).sum(1)
    probabilities = jnp.exp(best_logits - jax.nn.logsumexp(logits, axis=1, keepdims=True))
    return best, probabilities, jnp.where(candidates[answers], ranks, 0)
