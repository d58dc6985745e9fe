"""Runs a decoder on texts that start alike, and computes each shared start once.

A row holds a tree of prefixes, one token each, depth first. So a token's descendants follow it
without a gap, and they alone attend to it.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from kgplm_jax.distributed import compilation
from kgplm_jax.inference import batching
from kgplm_jax.inference.masked_texts import TokenIds, shared_start
from kgplm_jax.models.attention import attend_to
from kgplm_jax.models.heads import CausalLM
from kgplm_jax.models.transformer import Block, Hidden, Transformer

_ROW_LENGTH = 256  # of a full row, unless a text is longer
_QUERIES_AT_ONCE = 512  # so that a long text's scores need little memory

Stored = Float[Array, "batch key_heads places size"]  # keys or values


class Trees(NamedTuple):
    """Arrays of shape [rows, length]."""

    tokens: Any
    positions: Any
    ends: Any  # the column after each token's last descendant


class Path(NamedTuple):
    """Where the tokens of a text are."""

    row: int
    columns: Int[np.ndarray, " tokens"]


def plant(texts: Sequence[TokenIds]) -> tuple[Trees, dict[TokenIds, Path]]:
    """Sorting puts texts that start alike next to each other. No text may be empty."""
    length = batching.row_length(max(_ROW_LENGTH, *map(len, texts)))
    rows, paths, used = list[np.ndarray](), dict[TokenIds, Path](), length
    last, columns = tuple[int, ...](), np.zeros(0, int)
    for text in sorted(set(texts)):
        shared = shared_start(last, text)
        if used + len(text) - shared > length:
            # Padding attends to itself.
            rows.append(np.stack([*np.zeros((2, length)), 1 + np.arange(length)]).astype(np.int32))
            used = shared = 0
        new = np.arange(used, used := used + len(text) - shared)
        last, columns = text, np.concatenate([columns[:shared], new])
        tokens, positions, ends = rows[-1]
        tokens[new], positions[new], ends[columns] = text[shared:], range(shared, len(text)), used
        paths[text] = Path(len(rows) - 1, columns)
    if len(rows) == 1 and batching.is_on_cpu():
        length = min(length, batching.single_row(used))
    return Trees(*np.stack(rows, 1)[:, :, :length]), paths


def last_states(model: CausalLM, texts: Sequence[TokenIds]) -> Float[np.ndarray, "texts width"]:
    """Returns the final hidden state of each text's last token."""
    trees, paths = plant(texts)
    at_once = batching.rows_at_once(trees.tokens.shape[1])
    run = functools.partial(_run, model.decoder)
    chunks = batching.in_chunks(run, at_once, *trees)
    rows = [row for chunk in chunks for row in chunk]
    return np.stack([rows[row][columns[-1]] for row, columns in map(paths.__getitem__, texts)])


def through(block: Block, x: Hidden, trees: Trees) -> tuple[Hidden, tuple[Stored, Stored]]:
    """Applies a block, and also returns its keys and values."""
    qkv, length = block.project(x, trees.positions), x.shape[1]
    keys, values = (qkv[:, :, part].swapaxes(1, 2) for part in (-2, -1))
    size = np.gcd(length, _QUERIES_AT_ONCE) if length > _QUERIES_AT_ONCE else length

    def attend(first: Array) -> Array:
        own = first + jnp.arange(size)[:, None]
        visible = (jnp.arange(length) <= own) & (own < trees.ends[:, None])
        queries = jax.lax.dynamic_slice_in_dim(qkv[:, :, :-2], first, size, axis=1)
        return attend_to(queries, keys, values, visible)

    mixed = jax.lax.map(attend, jnp.arange(0, length, size)).swapaxes(0, 1)
    x = block.merge(x, mixed)
    return block.contract(x, block.expand(x)), (keys, values)


def _run(decoder: Transformer, *arrays: Array) -> Hidden:
    """Not under one jit: a block then compiles once, whatever the depth."""
    trees = Trees(*arrays)
    x = _embed(decoder, trees.tokens, trees.positions)
    for block in decoder.blocks:
        x = _apply(block, x, trees)
    return decoder.finish(x)


_embed = compilation.jit(Transformer.embed_at)
_apply = compilation.jit(lambda block, x, trees: through(block, x, trees)[0])
