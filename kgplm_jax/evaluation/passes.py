"""The model's passes over many short texts, in float32 at the highest matmul precision."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, ArrayLike
from rich.console import Console
from rich.progress import track

from kgplm_jax import named
from kgplm_jax.architecture import Architecture
from kgplm_jax.evaluation.questions import Pieces
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.models.transformer import Compute

_ROW_LENGTH = 64  # short texts share a row, and attention over a longer one would be wasted
_TOKENS_AT_ONCE = {"cpu": 1024, "accelerator": 16384}

Place = tuple[Pieces, slice]


def in_float32(model: KgPLM) -> KgPLM:
    """The same weights on the devices, with the plainest way of computing."""
    weights = jax.tree.map(jnp.asarray, named.leaves(model))
    return named.refill(_plain(model.encoder.sizes), weights)


@functools.cache
def _plain(sizes: Architecture) -> KgPLM:
    return nnx.eval_shape(lambda: KgPLM(sizes, Compute(), nnx.Rngs(0)))


def over_texts(
    function: Callable[[KgPLM, Array, Array], ArrayLike],
    model: KgPLM,
    texts: Iterable[Pieces],
    label: str | None = None,
) -> Iterator[tuple[Pieces, np.ndarray]]:
    """Each distinct text, with what `function(model, tokens, segments)` gives for its tokens.

    Texts are packed into rows, so that one shape serves all and next to nothing is padding.
    With a `label`, a terminal shows a progress bar.
    """
    distinct = sorted(dict.fromkeys(texts), key=len, reverse=True)
    if not distinct:
        return
    length = max(_ROW_LENGTH, _power_of_two(len(distinct[0])))
    rows = _pack(distinct, length)
    tokens, segments = np.zeros((2, len(rows), length), np.int32)
    for row, places in enumerate(rows):
        for number, (text, columns) in enumerate(places, 1):
            tokens[row, columns], segments[row, columns] = text, number
    budget = _TOKENS_AT_ONCE["cpu" if jax.default_backend() == "cpu" else "accelerator"]
    chunks = in_chunks(functools.partial(function, model), budget // length, tokens, segments)
    console = Console(stderr=True)
    hidden = label is None or not (console.is_terminal or console.is_jupyter)
    outputs = (row for chunk in chunks for row in chunk)
    shown = track(rows, label or "", console=console, transient=True, disable=hidden)
    for places, output in zip(shown, outputs, strict=True):
        yield from ((text, output[columns]) for text, columns in places)


def in_chunks(function: Callable[..., Any], most: int, *arrays: np.ndarray) -> Iterator[Any]:
    """Maps `function` over chunks of one size, so that it compiles once."""
    count = len(arrays[0])
    size = min(max(most, 1), _power_of_two(count))
    for start in range(0, count, size):
        chunk = np.arange(start, start + size) % count
        with jax.default_matmul_precision("highest"):
            result = jax.device_get(function(*(array[chunk] for array in arrays)))
        real = min(size, count - start)
        yield jax.tree.map(lambda array, real=real: array[:real], result)


def _pack(longest_first: Sequence[Pieces], length: int) -> list[list[Place]]:
    """Puts each text into the fullest row that has room for it."""
    rows: list[list[Place]] = []
    with_room: list[list[list[Place]]] = [[] for _ in range(length + 1)]
    for text in longest_first:
        room = next((room for room in range(len(text), length) if with_room[room]), length)
        if room == length:
            rows.append([])
        row = rows[-1] if room == length else with_room[room].pop()
        row.append((text, slice(length - room, length - room + len(text))))
        with_room[room - len(text)].append(row)
    return rows


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()
