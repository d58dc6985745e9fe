"""The fused layers against XLA's. Off a GPU they are interpreted."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from data_prep.common.errors import KgplmWarning, UserError
from kgplm_jax.distributed import sharding
from kgplm_jax.models import flatten
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.heads import KgPLM, shapes_of
from kgplm_jax.models.kernels import checking, rows
from kgplm_jax.models.transformer import Compute

# No width is a power of two, and the first needs two chunks of 256 and two smaller ones.
ROBERTA = Architecture(50, width=552, depth=2, heads=2, inner_width=45)
MODERN = Architecture(
    50, 24, 2, 2, 40, pre_norm=True, gated_mlp=True, biases=False, rotary_base=100.0
)
GROUPED = dataclasses.replace(MODERN, heads=4, group=2, activation="silu", rms_norm=True)


def loss_and_gradients(sizes, compute, rows_and_length, mesh=None):
    random, shapes = np.random.default_rng(0), shapes_of(KgPLM, sizes, compute)
    model = jax.tree.map(lambda x: random.normal(0, 0.2, x.shape).astype(np.float32), shapes)
    tokens = random.integers(50, size=rows_and_length, dtype=np.int32)
    seeds = np.arange(len(tokens), dtype=np.uint32)

    def loss(model):
        hidden = model.encoder(tokens, np.ones_like(tokens), seeds, tokens[:, :3] % 5)
        return jnp.sin(model.predict(hidden)).sum()

    with jax.set_mesh(mesh or sharding.make_mesh(1, jax.devices()[:1])):
        value, gradients = jax.jit(jax.value_and_grad(loss))(model)
    return flatten.to_dict(gradients) | {"loss": value}


@pytest.mark.parametrize(
    ("sizes", "shape", "devices", "remat"),
    [
        (ROBERTA, (3, 19), 1, False),
        (ROBERTA, (4, 36), 4, True),
        (MODERN, (4, 19), 2, True),
        (GROUPED, (2, 16), 1, False),
    ],
)
def test_any_size_and_mesh_give_the_same_dropout_and_gradients(sizes, shape, devices, remat):
    mesh = sharding.make_mesh(min(devices, 2), jax.devices()[:devices])
    fused = loss_and_gradients(sizes, Compute(remat=remat, fused_rows=True), shape, mesh)
    for name, expected in loss_and_gradients(sizes, Compute(), shape).items():
        np.testing.assert_allclose(
            fused[name], expected, atol=5e-4 * np.abs(expected).max(), err_msg=name
        )


@pytest.mark.parametrize("sizes", [ROBERTA, MODERN, dataclasses.replace(ROBERTA, width=2050)])
def test_the_kernels_lower_for_a_gpu(sizes):
    """The interpreter accepts more than the device's compiler does."""
    model = nnx.eval_shape(lambda: KgPLM(sizes, Compute("bfloat16", fused_rows=True), nnx.Rngs(0)))
    ids, seeds = np.ones((3, 19), np.int32), np.ones(3, np.uint32)
    gradient = jax.jit(jax.grad(lambda m: m.encoder(ids, ids, seeds).sum().astype(jnp.float32)))
    device = jax.sharding.AbstractDevice("NVIDIA H100 80GB HBM3", 1, "cuda")
    with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=device)):
        program = gradient.trace(model).lower(lowering_platforms=("cuda",)).as_text()
    names = ["geglu_backward", "rotate"] if sizes.pre_norm else ["norm_backward", "gelu_backward"]
    assert all(f'"{name}"' in program for name in names)


def test_a_pass_is_remembered_and_a_fault_leads_back_to_xlas_layers(monkeypatch, tmp_path):
    monkeypatch.setenv("KGPLM_CACHE", str(tmp_path))
    sizes, compute = (
        dataclasses.replace(ROBERTA, width=32),
        Compute("bfloat16", "fused", False, True),
    )
    assert checking.with_working_rows(compute, sizes) == compute

    monkeypatch.setattr(rows, "_drop", lambda x, *_: x)
    assert checking.with_working_rows(compute, sizes) == compute
    other = dataclasses.replace(sizes, width=48)
    with pytest.warns(KgplmWarning, match="its output differs.+The run uses XLA's"):
        assert checking.with_working_rows(compute, other) == Compute("bfloat16", "fused")
    monkeypatch.setattr(checking, "attention_error", lambda *_: 0)
    with pytest.raises(UserError, match=r"A fused layer is wrong.+model\.attention=plain"):
        checking.require_working(compute, other)
