"""Matrix products that stay in bfloat16 in the forward and backward pass, on every device.

Autodiff would multiply a float32 gradient by a bfloat16 matrix, which runs at float32 speed. Also,
on a CPU, XLA uses bfloat16 instructions only for `a @ b` and `a @ b.T` with a float32 result. It
converts every other form to float32, including the weight's gradient `a.T @ b`. In float32, a
batch of products in that form takes twice as long, so attention avoids it too. A CPU without
those instructions emulates them at half the speed of float32, so there the operands are widened.
"""

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from kgplm_jax.distributed import sharding
from kgplm_jax.models import cpu

Matrices = Float[Array, "*batch rows columns"]


def linear(
    x: Float[Array, "... inputs"],
    weight: Float[Array, "rows columns"],
    bias: Float[Array, " outputs"] | None = None,
    transposed: bool = False,
) -> Float[Array, "... outputs"]:
    """Returns `x @ weight + bias` in the dtype of `x`. With `transposed`, it uses `weight.T`."""
    # With a 2-D x, a CPU computes the weight's gradient faster, and a GPU fuses the bias.
    function = _linear if x.dtype == weight.dtype else _mixed_linear
    return function(x.reshape(-1, x.shape[-1]), weight, bias, transposed).reshape(*x.shape[:-1], -1)


def a_b(a: Matrices, b: Matrices, result: DTypeLike) -> Matrices:
    """Returns `a @ b`. Like `a_bt` and `at_b`, it accumulates in float32.

    In all three, the batch axis is the first axis of `a`, and also of `b` unless `b` is a weight.
    """
    return _product(*_operands(a, b), -1, -2, result)


def a_bt(a: Matrices, b: Matrices, result: DTypeLike) -> Matrices:
    return _product(*_operands(a, b), -1, -1, result)


def at_b(a: Matrices, b: Matrices, result: DTypeLike) -> Matrices:
    is_batched_on_cpu = a.ndim > 2 and sharding.platform() == "cpu"
    if not (_is_bfloat16_on_cpu(a) or is_batched_on_cpu):
        return _product(a, b, -2, -2, result)
    # The transpose is a real copy, so take the form that copies less.
    (shared, rows), columns = a.shape[-2:], b.shape[-1]
    if (shared + rows) * columns < shared * rows:
        return _row_major(at_b(b, a, result), 0 if a.ndim > 2 else None).mT
    return _product(_row_major(a.mT, 0 if a.ndim > 2 else 1), _row_major(b), -1, -2, result)


def _operands(a: Array, b: Array) -> tuple[Array, Array]:
    if not _is_bfloat16_on_cpu(a):
        return a, b
    return _row_major(a), _row_major(b) if b.ndim > 2 else b


def _product(a: Array, b: Array, a_axis: int, b_axis: int, result: DTypeLike) -> Array:
    batch = tuple(range(a.ndim - 2))
    axes = ((a.ndim + a_axis,), (b.ndim + b_axis,)), (batch, batch)
    summed = jnp.float32 if _is_bfloat16_on_cpu(a) else result
    if _is_bfloat16_on_cpu(a) and not cpu.has_bfloat16():
        a, b = a.astype(summed), b.astype(summed)
    return jax.lax.dot_general(a, b, axes, preferred_element_type=summed).astype(result)


def _is_bfloat16_on_cpu(array: Array) -> bool:
    return array.dtype == jnp.bfloat16 and sharding.platform() == "cpu"


def _row_major(array: Array, batch_axis: int | None = 0) -> Array:
    """Fixes the layout, so that XLA cannot fold a transpose into the product and make it slow."""
    layout = Layout(tuple(range(array.ndim)))
    if batch_axis is None:
        return with_layout_constraint(array, layout)
    # XLA cannot partition the constraint, and would gather the whole batch for it.
    constrain = sharding.on_own_rows(lambda x: with_layout_constraint(x, layout), axis=batch_axis)
    return constrain(array)


def _linear(x: Array, weight: Array, bias: Array | None, transposed: bool) -> Array:
    y = (a_bt if transposed else a_b)(x, weight.astype(x.dtype), x.dtype)
    return y if bias is None else y + bias.astype(x.dtype)


def _forward(x: Array, weight: Array, bias: Array | None, transposed: bool) -> tuple[Array, tuple]:
    weight = weight.astype(x.dtype)
    return _linear(x, weight, bias, transposed), (x, weight, bias)


def _backward(transposed: bool, saved: tuple, d_y: Array) -> tuple[Array, Array, Array | None]:
    x, weight, bias = saved
    d_bias = None if bias is None else d_y.sum(0, dtype=jnp.float32)
    if transposed:
        return a_b(d_y, weight, x.dtype), at_b(d_y, x, jnp.float32), d_bias
    return a_bt(d_y, weight, x.dtype), at_b(x, d_y, jnp.float32), d_bias


_mixed_linear = jax.custom_vjp(_linear, nondiff_argnums=(3,))
_mixed_linear.defvjp(_forward, _backward)
