"""Plain attention against PyTorch, and both kernels against plain.

Off its own device, a kernel is interpreted.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.extend import core

from data_prep.common.errors import UserError
from kgplm_jax.distributed import sharding
from kgplm_jax.models import dropout
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.attention import attend
from kgplm_jax.models.kernels import checking, flash


def inputs(batch, length, heads, size):
    rng = np.random.default_rng(length)
    qkv = rng.normal(size=(batch, length, 3, heads, size)).astype(np.float32)
    segments = 1 + np.cumsum(rng.random((batch, length)) < 3 / length, axis=1, dtype=np.int32)
    segments[0] = 1
    segments[1, -length // 3 :] = 0
    direction = rng.normal(size=(batch, length, heads, size)).astype(np.float32)
    return qkv, segments, rng.integers(2**32, size=batch, dtype=np.uint32), direction


def output_and_gradient(qkv, segments, seeds, direction, kernel, causal=False, window=None):
    @jax.jit
    def both(qkv):
        out, backward = jax.vjp(
            lambda qkv: attend(qkv, segments, seeds, 0.1, kernel, causal, window), qkv
        )
        return out, *backward(direction.astype(out.dtype))

    return [np.asarray(array, np.float32) for array in both(qkv)]


@pytest.mark.parametrize(
    ("causal", "window"), [(False, None), (True, None), (False, 6), (True, 5), (False, 20)]
)
def test_plain_with_dropout_and_its_gradient_agree_with_pytorch(causal, window):
    qkv, segments, seeds, direction = inputs(3, 40, 2, 8)
    with jax.default_matmul_precision("highest"):
        out, gradient = output_and_gradient(
            qkv, segments, seeds, direction, "plain", causal, window
        )

    noise = dropout.random_bits(seeds, 2 * 2 * 40).reshape(3, 2, 2, 40)
    kept = np.array(dropout.keeps(noise[:, :, 0, :, None], noise[:, :, 1, None, :], 0.1))
    visible = segments[:, None, :, None] == segments[:, None, None, :]
    if window:
        visible = np.triu(np.tril(visible, window), -window)
    visible = torch.tensor(np.tril(visible) if causal else visible)
    theirs = torch.tensor(qkv, requires_grad=True)
    query, key, value = theirs.permute(2, 0, 3, 1, 4)
    weights = (query @ key.mT / 8**0.5).masked_fill(~visible, -torch.inf).softmax(-1)
    expected = (weights * torch.tensor(kept) / 0.9 @ value).transpose(1, 2)
    expected.backward(torch.tensor(direction))
    np.testing.assert_allclose(out, expected.detach(), atol=1e-5)
    np.testing.assert_allclose(gradient, theirs.grad, atol=1e-5)


@pytest.mark.parametrize(("dtype", "causal"), [("bfloat16", False), ("float32", True)])
def test_a_right_kernel_passes_the_check_before_a_run(dtype, causal, monkeypatch):
    launched, launch = [], flash._launch
    monkeypatch.setattr(flash, "_launch", lambda *a, **k: launched.append(a[1]) or launch(*a, **k))
    checking.attention_error("fused", Architecture(causal=causal), dtype)
    assert set(launched) == {"attention_forward", "attention_backward"}


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("_drop", lambda x, *_: x, "its output differs"),
        ("HIDDEN", float("nan"), "its output differs"),
        ("_backward_kernel", lambda *_, **__: None, "its gradient differs"),
        ("_launch", None, "fails on this device"),
    ],
)
def test_a_faulty_kernel_stops_the_run_with_the_cure(name, fault, message, monkeypatch):
    monkeypatch.setattr(flash, name, fault)
    with pytest.raises(UserError, match=rf"{message}.+model\.attention=plain"):
        checking.attention_error("fused", Architecture(), "bfloat16")


@pytest.mark.parametrize(
    ("length", "size", "causal"),
    [(512, 64, False), (200, 24, False), (7, 8, False), (300, 16, True)],
)
@pytest.mark.parametrize(
    ("kernel", "drops"), [("fused", True), ("fused", False), ("splash", False)]
)
def test_a_kernel_equals_plain(length, size, causal, kernel, drops):
    qkv, segments, seeds, direction = inputs(3, length, 2, size)
    arguments = qkv, segments, seeds if drops else None, direction
    with jax.default_matmul_precision("highest"):
        fused, plain = (output_and_gradient(*arguments, each, causal) for each in (kernel, "plain"))
    for ours, expected in zip(fused, plain, strict=True):
        np.testing.assert_allclose(ours, expected, atol=3e-5)


@pytest.mark.parametrize("kernel", ["fused", "splash"])
def test_a_kernel_equals_plain_in_a_local_window(kernel):
    qkv, segments, seeds, direction = inputs(2, 450, 1, 16)
    arguments = qkv, segments, seeds if kernel == "fused" else None, direction
    with jax.default_matmul_precision("highest"):
        found = [output_and_gradient(*arguments, each, window=64) for each in (kernel, "plain")]
    for ours, expected in zip(*found, strict=True):
        np.testing.assert_allclose(ours, expected, atol=3e-5)


@pytest.mark.parametrize(
    ("kernel", "window"), [("plain", None), ("plain", 9), ("fused", None), ("splash", None)]
)
def test_a_group_of_queries_attends_as_if_each_had_a_copy_of_the_keys(kernel, window):
    qkv, segments, seeds, direction = inputs(2, 150, 6, 16)
    seeds = None if kernel == "splash" else seeds
    qkv[:, :, 1:] = qkv[:, :, 1:, ::3].repeat(3, axis=3)

    def grouped(qkv, shared):
        parts = qkv.reshape(2, 150, 3, 2, 3, 16).swapaxes(3, 4)
        return np.concatenate([parts[:, :, 0], shared(parts[:, :, 1:], axis=3)], axis=2)

    with jax.default_matmul_precision("highest"):
        rest = segments, seeds, direction
        out, gradient = output_and_gradient(grouped(qkv, np.max), *rest, kernel, True, window)
        expected = output_and_gradient(qkv, *rest, "plain", True, window)
    np.testing.assert_allclose(out, expected[0], atol=3e-5)
    np.testing.assert_allclose(gradient, grouped(expected[1], np.sum), atol=3e-5)


def local_gradient(kernel, length):
    def total(qkv, segments):
        return attend(qkv, segments, None, 0.0, kernel, window=64).sum()

    qkv = jax.ShapeDtypeStruct((1, length, 3, 1, 64), jnp.float32)
    return jax.jit(jax.grad(total)).trace(qkv, jax.ShapeDtypeStruct((1, length), jnp.int32))


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from equations(inner)


@pytest.mark.parametrize("kernel", ["plain", "fused", "splash"])
def test_local_attentions_arrays_and_grids_grow_linearly_with_the_row(kernel):
    def sizes(length):
        found = list(equations(local_gradient(kernel, length).jaxpr))
        grids = [
            each.params["grid_mapping"].grid for each in found if "grid_mapping" in each.params
        ]
        assert bool(grids) == (kernel != "plain")
        shapes = [value.aval.shape for each in found for value in each.outvars]
        return np.array([sum(map(np.prod, each)) for each in (shapes, grids)])

    assert (sizes(8192) <= 4.1 * sizes(2048)).all()


def test_the_fused_kernel_reads_no_tile_outside_the_window():
    """A tile that is read and then masked would still turn the result into NaN."""
    qkv, segments, _, direction = inputs(2, 512, 1, 16)
    qkv[:, 256:] = np.nan
    out, gradient = output_and_gradient(qkv, segments, None, direction, "fused", window=64)
    assert np.isfinite(out[0, :192]).all() and np.isfinite(gradient[0, :128]).all()
    assert np.isnan(out[0, 192:]).all()


def test_the_check_before_a_run_covers_local_attention(monkeypatch):
    correct = flash.attend
    monkeypatch.setattr(flash, "attend", lambda *a, **k: correct(*a, **k | {"window": None}))
    with pytest.raises(UserError, match="its output differs"):
        checking.attention_error("fused", Architecture(local_blocks=(1,), window=64), "bfloat16")


def test_fused_in_bfloat16_is_close_to_plain_in_float32():
    qkv, *rest = inputs(3, 512, 2, 64)
    qkv = jnp.asarray(qkv, jnp.bfloat16)
    fused = output_and_gradient(qkv, *rest, kernel="fused")
    with jax.default_matmul_precision("highest"):
        plain = output_and_gradient(qkv.astype(jnp.float32), *rest, kernel="plain")
    for ours, expected in zip(fused, plain, strict=True):
        assert np.linalg.norm(ours - expected) / np.linalg.norm(expected) < 6e-3


@pytest.mark.parametrize("kernel", ["fused", "splash"])
def test_a_kernel_runs_on_each_devices_own_rows(kernel):
    qkv, segments, seeds, direction = inputs(4, 64, 2, 16)
    arguments = qkv, segments, seeds if kernel == "fused" else None, direction
    with jax.default_matmul_precision("highest"):
        plain = output_and_gradient(*arguments, kernel="plain")
        with jax.set_mesh(sharding.make_mesh(min(2, jax.device_count()))):
            fused = output_and_gradient(*arguments, kernel)
    for ours, expected in zip(fused, plain, strict=True):
        np.testing.assert_allclose(ours, expected, atol=3e-5)


@pytest.mark.parametrize(
    ("kernel", "kind", "platform", "calls"),
    [
        ("fused", "NVIDIA H100 80GB HBM3", "cuda", ["attention_forward", "attention_backward"]),
        ("splash", "TPU v5 lite", "tpu", ["tpu_custom_call", "splash_mha_fwd", "splash_mha_dkv"]),
    ],
)
@pytest.mark.parametrize(("causal", "window"), [(False, None), (True, None), (False, 64)])
def test_a_kernel_lowers_for_its_device(kernel, kind, platform, calls, causal, window):
    """The interpreter accepts more than the device's compiler does."""
    qkv, segments, seeds, _ = inputs(2, 512, 12, 64)

    def total(qkv):
        return attend(
            qkv, segments, seeds if kernel == "fused" else None, 0.1, kernel, causal, window
        ).sum()

    device = jax.sharding.AbstractDevice(kind, 1, platform)
    with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=device)):
        traced = jax.jit(jax.grad(total)).trace(jax.ShapeDtypeStruct(qkv.shape, jnp.bfloat16))
        program = traced.lower(lowering_platforms=(platform,)).as_text()
    assert all(call in program for call in calls)
