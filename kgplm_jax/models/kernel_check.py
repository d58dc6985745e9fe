"""Tests an attention kernel on a run's own device, before the run relies on it."""

import jax
import jax.numpy as jnp
import numpy as np

from data_prep.common.errors import UserError
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.attention import Kernel, attend

# The largest relative error. bfloat16 rounding gives about 0.005, and one wrong tile 0.1 or more.
_TOLERANCE = 0.02
_CURE = "Add --config.model.attention=plain, which computes the same more slowly."


def require_to_match_plain(kernel: Kernel, sizes: Architecture, dtype: str) -> float:
    """Compares the output and the gradient for two packed rows. Returns the largest error.

    A model with both local and global attention has both compared.
    """
    windows = dict.fromkeys(map(sizes.window_of, range(sizes.depth)))
    return max(_compare(kernel, sizes, dtype, window) for window in windows)


def _compare(tested: Kernel, sizes: Architecture, dtype: str, window: int | None) -> float:
    rng, length, heads = np.random.default_rng(0), 160, 2
    shape = 2, length, 3, heads, sizes.width // sizes.heads
    qkv = rng.normal(size=shape).astype(jnp.dtype(dtype))
    d_out = rng.normal(size=qkv[:, :, 0].shape).astype(qkv.dtype)
    segments = np.stack([np.ones(length), np.repeat([1, 2, 3, 0], [20, 90, 30, 20])])
    seeds = np.array([1, 2], np.uint32)

    def output_and_gradient(kernel: Kernel, dtype: str) -> list[np.ndarray]:
        def forward(qkv: jax.Array) -> jax.Array:
            rows = jnp.asarray(segments, jnp.int32), jnp.asarray(seeds)
            return attend(qkv, *rows, sizes.attention_dropout, kernel, sizes.causal, window)

        @jax.jit
        def both(qkv: jax.Array, d_out: jax.Array) -> tuple[jax.Array, ...]:
            out, backward = jax.vjp(forward, qkv.astype(dtype))
            return out, *backward(d_out.astype(dtype))

        return [np.asarray(array, np.float32) for array in both(qkv, d_out)]

    with jax.default_matmul_precision("highest"):
        expected = output_and_gradient("plain", "float32")
    title, errors = f"{tested.capitalize()} attention", []
    try:
        found = output_and_gradient(tested, dtype)
    except Exception as error:  # Pallas, Triton and the driver have no common error type
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise UserError(f"{title} fails on this device ({cause}). {_CURE}") from error
    for name, ours, right in zip(("output", "gradient"), found, expected, strict=True):
        error_share = np.linalg.norm(ours - right) / np.linalg.norm(right)
        if not error_share <= _TOLERANCE:
            raise UserError(
                f"{title} is wrong on this device: its {name} differs from that of plain "
                f"attention by {error_share:.1%}. {_CURE}"
            )
        errors.append(float(error_share))
    return max(errors)
