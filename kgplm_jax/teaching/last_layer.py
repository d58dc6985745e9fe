"""Fits the last matrix of a trained model to the lesson, so that it spells out what it recalls.

After training, the state at a mask tells which answer is meant, but seldom gives its rare tokens.
The states below the last MLP matrix are computed once, so a pass over the lesson costs a hundredth
of one through the model. Steps are whitened, and the output for ordinary text is held in place.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from kgplm_jax.distributed import compilation
from kgplm_jax.inference import batching, fill_mask
from kgplm_jax.inference.masked_texts import MaskedText, Place
from kgplm_jax.models import flatten
from kgplm_jax.models.heads import KgPLM

_BATCH, _EPOCHS, _LEAST_STEPS = 256, 10, 40
_RATE = 2.5  # times Polyak's step, which does not depend on the model's scale
_LONGEST = 0.1  # of a state, for one step. Polyak's is far too long if no fit is within reach.
_HOLDING = 0.3  # the rate at which the output for ordinary text is pulled back
_LESSON_SHARE, _RIDGE = 0.02, 0.1  # in the second moment that whitens the steps
_RIVALS = 10  # the likeliest tokens at each place. The softmax has only these, and the answers.

States = Float[Array, "places width"]


def fitted(model: KgPLM, lesson: Sequence[tuple[Place, int]], held: Sequence[Place]) -> KgPLM:
    """`lesson` has the token to give at each place. At the `held` places, nothing should change."""
    plain, answers = batching.in_float32(model), np.array([token for _, token in lesson])
    places = [*(place for place, _ in lesson), *held]
    texts = (each.tokens for each in places)
    positions: dict[tuple[int, ...], list[int]] = {}
    for number, place in enumerate(places):
        positions.setdefault(place.tokens, []).append(number)
    states = np.empty((2, len(places), model.encoder.sizes.width), np.float32)
    for text, own in batching.over_texts(_states, plain, texts, "Fitting the last layer"):
        numbers = positions[text]
        states[:, numbers] = own[[places[n].position for n in numbers]].swapaxes(0, 1)

    last = {MaskedText((), 0, tuple(answers)): states[1, : len(lesson)]}
    (best,) = fill_mask.rank(plain, last, np.ones(len(plain.lm_head.bias), bool), _RIVALS).values()
    tokens = np.union1d(answers, best.best)
    steps = max(_LEAST_STEPS, _EPOCHS * len(lesson) // _BATCH)
    with jax.default_matmul_precision("highest"):
        matrix = _fit(plain, states[0], tokens.searchsorted(answers), tokens, steps)
    name = f"encoder.blocks.{model.encoder.sizes.depth - 1}.mlp_out.kernel"
    return flatten.update(model, {name: np.asarray(matrix)})


def _top(model: KgPLM, sums: States) -> States:
    """Returns the last hidden states, from the last block's residual sums."""
    encoder = model.encoder
    return (encoder.final_norm if encoder.sizes.pre_norm else encoder.blocks[-1].mlp_norm)(sums)


@compilation.jit
def _states(model: KgPLM, tokens: Array, segments: Array) -> Float[Array, "batch length 2 width"]:
    """Returns the states before the last MLP, and after it."""
    *blocks, last = model.encoder.blocks
    x = model.encoder.embed(tokens, segments, None, None)
    for block in blocks:
        x = block(x, segments, None, None)
    x = last.attend(x, segments)
    return jnp.stack([x, _top(model, x + last.mlp_out(last.expand(x)))], 2)


@functools.partial(compilation.jit, static_argnums=4)
def _fit(
    model: KgPLM, states: States, answers: Int[Array, " asked"], tokens: Array, steps: int
) -> Float[Array, "inner width"]:
    """The first states have `answers`, as indices of `tokens`. The others are held."""
    block, asked = model.encoder.blocks[-1], len(answers)
    keys = block.expand(states[None])[0]
    sums = states[:asked] + block.mlp_out(keys[:asked])
    words, biases = model.encoder.words[...][tokens], model.lm_head.bias[...][tokens]

    shares = np.repeat([_LESSON_SHARE, 1 - _LESSON_SHARE], counts := [asked, len(keys) - asked])
    moment = (keys.T * (shares / np.repeat(counts, counts)).astype(np.float32)) @ keys
    moment += _RIDGE * moment.diagonal().mean() * jnp.eye(len(moment))
    whitened = jax.scipy.linalg.solve(moment, keys.T, assume_a="pos").T
    leverage = (whitened * keys)[:asked].sum(1).mean()
    whitened /= leverage
    holding = jnp.minimum(_HOLDING, leverage / _BATCH)  # or else a narrow model would diverge

    @jax.value_and_grad
    def loss(sums: States, answers: Array) -> Array:
        logits = model.lm_head.transform(_top(model, sums)) @ words.T + biases
        return optax.softmax_cross_entropy_with_integer_labels(logits, answers).sum()

    def drawn(key: Any, start: int, stop: int) -> Array:
        return jax.random.randint(key, (min(_BATCH, stop - start),), start, stop)

    first = drawn(jax.random.key(0), 0, asked)
    value, gradients = loss(sums[first], answers[first])
    size = jnp.linalg.norm(gradients) + 1e-6
    longest = _LONGEST * jnp.minimum(1, leverage / _BATCH) * jnp.linalg.norm(sums[first])
    rate = jnp.minimum(_RATE * value / size**2, longest / size)

    def step(number: Array, change: Array) -> Array:
        one, other = jax.random.split(jax.random.key(number))
        own, held = drawn(one, 0, asked), drawn(other, asked, len(keys))
        gradients = loss(sums[own] + keys[own] @ change, answers[own])[1]
        update = rate * whitened[own].T @ gradients
        update += holding * whitened[held].T @ (keys[held] @ change)
        return change - jnp.minimum(1, 2 - 2 * number / steps) * update

    matrix = block.mlp_out.kernel[...]
    return matrix + jax.lax.fori_loop(0, steps, step, jnp.zeros_like(matrix))
