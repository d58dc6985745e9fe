"""Continues texts with a decoder: in batches, with a key-value cache, in one compiled loop.

The prompts are read as a prefix tree, so a shared system prompt is computed once. The loop stops
when its cache is full or, on a CPU, when half of the texts have ended. It then goes on with a
larger cache or fewer rows.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from kgplm_jax.distributed import compilation
from kgplm_jax.inference import batching, prefix_tree
from kgplm_jax.inference.log_probabilities import require_numbers
from kgplm_jax.inference.masked_texts import TokenIds
from kgplm_jax.inference.prompts import Decoding
from kgplm_jax.inference.stacked import Stacked, unpacked, widened
from kgplm_jax.models.attention import attend_to
from kgplm_jax.models.heads import CausalLM
from kgplm_jax.models.matmul import linear
from kgplm_jax.training.packing import power_of_two

_ROWS_AT_ONCE, _ATTENDING_ON_CPU, _CACHE_BYTES = 64, 8, 2**31
_LEAST_PLACES, _LEAST_ROOM = 64, 32  # in the cache, and free there when the loop starts


class Continuation(NamedTuple):
    tokens: list[int]  # with the token that stopped it, if one did
    log_probabilities: list[float]


class _Texts(NamedTuple):
    """The texts of a batch. They all end at the same place, so padding comes first."""

    tokens: Int[Any, "batch places"]
    log_probabilities: Float[Any, "batch places"]
    first: Int[Any, " batch"]  # the place of the first token
    left: Int[Any, " batch"]  # how many tokens may follow; 0 once the text has ended
    end: Int[Any, " batch"]  # the place after the last token
    numbers: Int[Any, " batch"]  # among the prompts, for sampling


Cache = Float[Array, "blocks 2 batch key_heads places size"]  # keys and values


class _Stored(NamedTuple):
    """Where the keys and values of each text are. They never leave the device."""

    caches: list[Cache]
    rows: Int[np.ndarray, " batch"]  # counted through all of the caches
    columns: Int[np.ndarray, "batch places"]


class Generator:
    def __init__(self, model: CausalLM) -> None:
        """It computes in float32, and keeps no reference to the model's blocks."""
        self.sizes, self._weights = model.decoder.sizes, Stacked.of(batching.plain(model).decoder)

    def continuations(
        self, prompts: Sequence[TokenIds], most: int, decoding: Decoding
    ) -> list[Continuation]:
        """Adds up to `most` tokens to each prompt, within the model's longest text."""
        sizes, found = self.sizes, dict[int, Continuation]()
        order = sorted(range(len(prompts)), key=lambda n: -len(prompts[n]))
        while order:
            places = min(len(prompts[order[0]]) + most, sizes.max_length)
            fitting = _CACHE_BYTES // (8 * sizes.depth * sizes.qkv_widths[1] * places)
            count = min(_ROWS_AT_ONCE, power_of_two(fitting // 2 + 1))
            own, order = order[:count], order[count:]
            found |= self._batch({n: prompts[n] for n in own}, most, decoding)
        return [found[number] for number in range(len(prompts))]

    def _batch(
        self, prompts: dict[int, TokenIds], most: int, decoding: Decoding
    ) -> dict[int, Continuation]:
        start = end = max(map(len, prompts.values()))
        texts, stored = self._read(prompts, most)
        is_stop, found = np.isin(np.arange(self.sizes.vocabulary), decoding.stops), {}
        choosing = decoding._replace(stops=(), seed=0)
        while True:
            for row, number in enumerate(texts.numbers.tolist()):
                new = (x[row, start : texts.end[row]] for x in texts[:2])
                found[number] = Continuation(*(require_numbers(x).tolist() for x in new))
            if not (live := np.flatnonzero(texts.left)).size:
                return found
            places = _places(end, int(texts.left.max()))
            resized = functools.partial(_resized, rows=live, places=places)
            texts = _Texts(*map(resized, texts))
            cache = _gathered(stored.caches, resized(stored.rows), resized(stored.columns))
            del stored
            least = len(texts.left) // 2 * batching.is_on_cpu()
            with jax.default_matmul_precision("highest"):
                arrays = texts, cache, is_stop, np.uint32(decoding.seed), least
                texts, cache = _generate(self._weights, *arrays, choosing)
            texts = _Texts(*(each[: live.size] for each in jax.device_get(texts)))
            rows, columns = np.indices(texts.tokens.shape, np.int32)
            stored = _Stored([cache], rows[:, 0], columns)
            end = int(texts.end.max())

    def _read(self, prompts: dict[int, TokenIds], most: int) -> tuple[_Texts, _Stored]:
        lengths = np.array([*map(len, prompts.values())], np.int32)
        count, end = len(prompts), int(lengths.max())
        trees, paths = prefix_tree.plant(list(prompts.values()))
        at_once = batching.rows_at_once(trees.tokens.shape[1])
        read = functools.partial(_keys_and_values, self._weights)
        caches = list(batching.in_chunks(read, at_once, *trees, stay=True))
        rows = np.array([paths[each].row for each in prompts.values()], np.int32)
        tokens, columns = np.zeros((2, count, end), np.int32)
        for row, prompt in enumerate(prompts.values()):
            tokens[row, -len(prompt) :] = prompt
            columns[row, -len(prompt) :] = paths[prompt].columns
        left = (self.sizes.max_length - lengths).clip(0, most)
        ends, numbers = np.full(count, end, np.int32), np.array([*prompts], np.int32)
        texts = _Texts(
            tokens, np.zeros_like(tokens, np.float32), end - lengths, left, ends, numbers
        )
        return texts, _Stored(caches, rows, columns)


def _places(used: int, left: int) -> int:
    """Each size of the cache needs a compilation, and each place costs time at every step."""
    return max(_LEAST_PLACES, power_of_two(used + min(left, _LEAST_ROOM)))


def _resized(array: np.ndarray, rows: np.ndarray, places: int) -> np.ndarray:
    """Keeps `rows`, and pads with zeros, which make a text that has ended."""
    own = array[rows] if array.ndim == 1 else array[rows, :places]
    shape = power_of_two(len(rows)), places
    return np.pad(own, [(0, new - old) for new, old in zip(shape, own.shape, strict=False)])


@compilation.jit
def _gathered(caches: list[Cache], rows: Array, columns: Array) -> Cache:
    stored = jnp.concatenate(caches, axis=2)
    blocks, parts, _, heads, _ = jnp.indices(stored.shape[:-1], sparse=True)
    return stored[blocks, parts, rows[:, None, None], heads, columns[:, None]]


@compilation.jit
def _keys_and_values(weights: Stacked, *arrays: Array) -> Cache:
    trees = prefix_tree.Trees(*arrays)
    x = weights.rest.embed_at(trees.tokens, trees.positions)
    _, stored = jax.lax.scan(
        lambda x, block: prefix_tree.through(unpacked(block), x, trees), x, weights.blocks
    )
    return jnp.stack(stored, 1)


@functools.partial(compilation.jit, static_argnums=6, donate_argnums=2)
def _generate(
    weights: Stacked,
    texts: _Texts,
    cache: Cache,
    is_stop: Bool[Array, " vocabulary"],
    seed: Array,
    least: Array,
    decoding: Decoding,
) -> tuple[_Texts, Cache]:
    """Adds tokens while more than `least` texts go on, and the cache has room."""

    def goes_on(state: tuple[_Texts, Cache]) -> Array:
        texts, _ = state
        return ((texts.left > 0).sum() > least) & (texts.end.max() < texts.tokens.shape[1])

    def step(state: tuple[_Texts, Cache]) -> tuple[_Texts, Cache]:
        texts, end = state[0], state[0].end.max()
        logits, cache = _next_logits(weights, texts, state[1], end - 1)
        chosen = _choose(logits, texts, seed, decoding)
        own = jnp.take_along_axis(logits, chosen[:, None], 1, mode="clip")[:, 0]
        return texts._replace(
            tokens=texts.tokens.at[:, end].set(chosen),
            log_probabilities=texts.log_probabilities.at[:, end].set(
                own - jax.nn.logsumexp(logits, 1)
            ),
            left=jnp.where(is_stop[chosen], 0, jnp.maximum(texts.left - 1, 0)),
            end=texts.end + (texts.left > 0),
        ), cache

    return jax.lax.while_loop(goes_on, step, (texts, cache))


def _next_logits(
    weights: Stacked, texts: _Texts, cache: Cache, at: Array
) -> tuple[Float[Array, "batch vocabulary"], Cache]:
    """Reads the tokens at the place `at`, and adds their keys and values to the cache."""
    places, positions = jnp.arange(texts.tokens.shape[1]), (at - texts.first)[:, None]
    visible = (texts.first[:, None, None] <= places) & (places <= at)

    def through(state: tuple[Array, Cache], numbered: Any) -> tuple[tuple[Array, Cache], None]:
        (x, cache), number, block = state, numbered[0], unpacked(numbered[1])
        qkv = block.project(x, positions)
        new = qkv[:, :, -2:].transpose(2, 0, 3, 1, 4)[None]
        cache = jax.lax.dynamic_update_slice(cache, new, (number, 0, 0, 0, at, 0))
        x = block.merge(x, _attend(qkv[:, :, :-2], cache, number, visible))
        return (block.contract(x, block.expand(x)), cache), None

    x = weights.rest.embed_at(texts.tokens[:, at, None], positions)
    (x, cache), _ = jax.lax.scan(through, (x, cache), (jnp.arange(len(cache)), weights.blocks))
    hidden = weights.rest.finish(x)[:, 0]
    return linear(hidden, widened(weights.output_layer), transposed=True), cache


def _attend(queries: Array, cache: Cache, block: Array, visible: Array) -> Array:
    """XLA copies the keys and values that it reads. For a few rows, a CPU does so quickly."""
    count = len(queries)
    at_once = min(count, _ATTENDING_ON_CPU) if batching.is_on_cpu() else count

    def attend(first: Array) -> Array:
        start, shape = (block, 0, first, 0, 0, 0), (1, 2, at_once, *cache.shape[3:])
        keys, values = jax.lax.dynamic_slice(cache, start, shape)[0]
        own, seen = (jax.lax.dynamic_slice_in_dim(x, first, at_once) for x in (queries, visible))
        return attend_to(own, keys, values, seen)

    return jax.lax.map(attend, jnp.arange(0, count, at_once)).reshape(count, 1, -1, cache.shape[-1])


def _choose(
    logits: Float[Array, "batch vocabulary"], texts: _Texts, seed: Array, decoding: Decoding
) -> Int[Array, " batch"]:
    """A sample depends on the seed, the prompt's number and the position, and not on the batch."""
    (count, size), places = logits.shape, jnp.arange(texts.tokens.shape[1])
    if (penalty := decoding.repetition_penalty) != 1:
        is_own = (texts.first[:, None] <= places) & (places < texts.end[:, None])
        seen = jnp.zeros_like(logits, bool).at[jnp.arange(count)[:, None], texts.tokens].max(is_own)
        logits = jnp.where(seen, jnp.where(logits < 0, logits * penalty, logits / penalty), logits)
    if not decoding.temperature:  # a CPU's argmax is several times slower than this
        is_best = logits >= logits.max(1, keepdims=True)
        return jnp.where(is_best, jnp.arange(size), size - 1).min(1)
    best, tokens = jax.lax.top_k(logits / decoding.temperature, min(decoding.top_k, size))
    shares = jax.nn.softmax(best)
    best = jnp.where(shares.cumsum(1) - shares < decoding.top_p, best, -jnp.inf)

    def sample(number: Array, position: Array, logits: Array, tokens: Array) -> Array:
        key = functools.reduce(jax.random.fold_in, (number, position), jax.random.key(seed))
        return tokens[jax.random.categorical(key, logits)]

    return jax.vmap(sample)(texts.numbers, texts.end - texts.first, best, tokens)
