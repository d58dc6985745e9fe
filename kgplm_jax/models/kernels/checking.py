"""Tests the fused kernels on a run's own device, before the run relies on them."""

import dataclasses
import functools
import hashlib
import importlib.metadata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from data_prep.common import cache, progress
from data_prep.common.errors import UserError
from kgplm_jax.distributed import compilation
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.attention import Kernel, attend
from kgplm_jax.models.heads import shapes_of
from kgplm_jax.models.transformer import Block, Compute

# The largest relative error. bfloat16 rounding gives about 0.005, and one wrong tile 0.1 or more.
_TOLERANCE = 0.02
_CURE = "Add --config.model.attention=plain, which computes the same more slowly."
_SEEDS = np.array([1, 2], np.uint32)  # for two rows


def require_working(compute: Compute, sizes: Architecture) -> None:
    """Tests the kernels that `compute` names, unless they have passed on this machine before."""
    _once(attention_error, "fused", sizes, compute.dtype)
    if compute.fused_rows:
        _once(rows_error, sizes, compute.dtype)


def with_working_rows(compute: Compute, sizes: Architecture) -> Compute:
    """Goes back to XLA's own layers if the fused ones fail on this device."""
    try:
        _once(rows_error, sizes, compute.dtype)
    except _Faulty as error:
        progress.note(f"warning: {error.finding}. The run uses XLA's, which are a little slower.")
        return dataclasses.replace(compute, fused_rows=False)
    return compute


def attention_error(kernel: Kernel, sizes: Architecture, dtype: str) -> float:
    """Compares the output and the gradient with `plain`'s, for two packed rows.

    A model with both local and global attention has both compared.
    """
    rng, length, heads = np.random.default_rng(0), 160, 2
    qkv = rng.normal(size=(2, length, sizes.group + 2, heads, sizes.head_size)).astype(dtype)
    segments = np.stack([np.ones(length), np.repeat([1, 2, 3, 0], [20, 90, 30, 20])])
    windows = dict.fromkeys(map(sizes.window_of, range(sizes.depth)))

    def using(kernel: Kernel) -> Callable[..., jax.Array]:
        def forward(qkv: jax.Array) -> jax.Array:
            rows = jnp.asarray(segments, jnp.int32), jnp.asarray(_SEEDS), sizes.attention_dropout
            return jnp.stack([attend(qkv, *rows, kernel, sizes.causal, x) for x in windows])

        return forward

    return _error(f"{kernel.capitalize()} attention", using(kernel), using("plain"), qkv)


def rows_error(sizes: Architecture, dtype: str) -> float:
    """Compares one block with fused layers and without: its output, and all its gradients."""
    rng, length = np.random.default_rng(0), 80
    segments = np.ones((2, length), np.int32)

    def block(compute: Compute) -> Block:
        return shapes_of(functools.partial(Block, number=1), sizes, compute)

    def using(compute: Compute) -> Callable[..., jax.Array]:
        def forward(x: jax.Array, *weights: jax.Array) -> jax.Array:
            own = jax.tree.unflatten(jax.tree.structure(block(compute)), weights)
            x = x.astype(jnp.float32 if sizes.pre_norm else compute.dtype)
            return own(x, jnp.asarray(segments), jnp.asarray(_SEEDS), None)

        return forward

    shapes = [(2, length, sizes.width), *(x.shape for x in jax.tree.leaves(block(Compute())))]
    arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
    inputs = [each / len(each) ** 0.5 if each.ndim == 2 else each for each in arrays]
    fused = Compute(dtype, fused_rows=True)
    return _error("A fused layer", using(fused), using(Compute()), *inputs)


class _Faulty(UserError):
    def __init__(self, finding: str) -> None:
        super().__init__(f"{finding}. {_CURE}")
        self.finding = finding


def _error(
    title: str, tested: Callable[..., Any], right: Callable[..., Any], *inputs: Any
) -> float:
    """Returns the largest relative error of the output and the gradients, if that is small."""
    wide = [each.astype(np.float32) for each in inputs]
    d_out = np.random.default_rng(1).normal(size=jax.eval_shape(right, *wide).shape)

    def output_and_gradients(forward: Callable[..., Any], inputs: Any) -> list[np.ndarray]:
        @compilation.jit
        def both(inputs: Any, d_out: jax.Array) -> tuple[jax.Array, ...]:
            out, backward = jax.vjp(forward, *inputs)
            return out, *backward(d_out.astype(out.dtype))

        return [np.asarray(array, np.float32) for array in both(inputs, d_out)]

    with jax.default_matmul_precision("highest"):
        expected = output_and_gradients(right, wide)
    try:
        found = output_and_gradients(tested, inputs)
    except Exception as error:  # Pallas, Triton and the driver have no common error type
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise _Faulty(f"{title} fails on this device ({cause})") from error
    pairs = zip(found, expected, strict=True)
    errors = [float(np.linalg.norm(ours - x) / np.linalg.norm(x)) for ours, x in pairs]
    for number, share in enumerate(errors):
        if not share <= _TOLERANCE:
            name = "gradient" if number else "output"
            raise _Faulty(f"{title} is wrong on this device: its {name} differs by {share:.1%}")
    return max(errors)


def _once(test: Callable[..., float], *arguments: object) -> None:
    """A pass is kept in the cache, for this device, this software and these arguments."""
    device: Any = jax.local_devices()[0]
    versions = jax.__version__, importlib.metadata.version("jaxlib"), device.client.platform_version
    sources = [file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py"))]
    about = repr((test.__name__, arguments, device.device_kind, versions, sources))
    passed = cache.folder() / "kernels" / hashlib.sha256(about.encode()).hexdigest()
    if not passed.exists():
        test(*arguments)
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()
