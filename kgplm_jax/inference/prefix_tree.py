"""Runs GPT on texts that start alike, and computes each shared start once.

A row holds a tree of prefixes, one token each. A token attends to the path that leads to it.
"""

import functools
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from kgplm_jax.distributed import compilation
from kgplm_jax.inference import batching
from kgplm_jax.inference.masked_texts import TokenIds
from kgplm_jax.models.heads import GPT
from kgplm_jax.models.transformer import Block, Hidden

_ROW_LENGTH = 256  # the minimum


def last_states(model: GPT, texts: Sequence[TokenIds]) -> Float[np.ndarray, "texts width"]:
    """Returns the final hidden state of each text's last token."""
    length = batching.row_length(max(_ROW_LENGTH, *map(len, texts)))
    trees = list(_trees(texts, length))
    tokens, positions = np.zeros((2, len(trees), length), np.int32)
    visible = np.tile(np.eye(length, dtype=bool), (len(trees), 1, 1))
    for row, tree in enumerate(trees):
        for prefix, column in tree.items():
            tokens[row, column], positions[row, column] = prefix[-1], len(prefix) - 1
            if len(prefix) > 1:
                visible[row, column] |= visible[row, tree[prefix[:-1]]]
    at_once = batching.rows_at_once(length)
    chunks = batching.in_chunks(functools.partial(_run, model), at_once, tokens, positions, visible)
    rows = zip(trees, (row for chunk in chunks for row in chunk), strict=True)
    states = {prefix: row[column] for tree, row in rows for prefix, column in tree.items()}
    return np.stack([states[text] for text in texts])


def _trees(texts: Sequence[TokenIds], length: int) -> Iterator[dict[TokenIds, int]]:
    """Yields each row as {prefix: column}. Sorting puts texts that start alike in one row."""
    tree: dict[TokenIds, int] = {}
    for text in sorted(texts):
        prefixes = [text[:end] for end in range(1, len(text) + 1)]
        if len(tree) + sum(prefix not in tree for prefix in prefixes) > length:
            yield tree
            tree = {}
        for prefix in prefixes:
            tree.setdefault(prefix, len(tree))
    yield tree


def _run(model: GPT, tokens: Array, positions: Array, visible: Array) -> Hidden:
    x = _embed(model, tokens, positions)
    for block in model.decoder.blocks:
        x = _apply(block, x, visible)
    return x


@compilation.jit
def _embed(model: GPT, tokens: Array, positions: Array) -> Hidden:
    return model.decoder.words[...][tokens] + model.decoder.positions[...][positions]


@compilation.jit
def _apply(block: Block, x: Hidden, visible: Bool[Array, "batch length length"]) -> Hidden:
    """Applies a block with any attention mask. The training kernels take only segments."""
    query, key, value = jnp.unstack(
        block.qkv(x).reshape(*x.shape[:2], 3, block.sizes.heads, -1), axis=2
    )
    mixed = jax.nn.dot_product_attention(query, key, value, mask=visible[:, None])
    assert block.attention_norm, "GPT's norm comes after attention"
    x = block.attention_norm(x + block.attention_out(mixed.reshape(x.shape)))
    return block.contract(x, block.expand(x))
