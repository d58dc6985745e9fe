"""bfloat16 on a CPU: every product reaches the bfloat16 kernel, and training follows float32."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from data_prep.corpus import Corpus
from kgplm_jax import config
from kgplm_jax.distributed import sharding
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models import cpu
from kgplm_jax.models.matmul import linear
from kgplm_jax.models.transformer import Compute
from kgplm_jax.pretraining.corruption import Lookups, Vocabulary
from kgplm_jax.pretraining.kgplm import KgPLMTask
from kgplm_jax.pretraining.settings import ObjectiveConfig
from kgplm_jax.training import batches, metrics, optimizer
from kgplm_jax.training.step import Step
from kgplm_jax.training.trainer import Trainer

SMALL = Path(__file__).parents[1] / "format_1"  # a model with a small vocabulary, and its corpus
STEPS, BATCH_SIZE = 20, 8


def relative_error(found, expected):
    return np.linalg.norm(np.asarray(found, np.float64) - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("has_bfloat16", [False, True])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"),
    [(64, 24, 96), (64, 96, 8), (1, 32, 16), (16, 32, 1), (16, 1, 32), (2, 3, 5), (1, 1, 1)],
)
def test_a_product_and_its_gradients_agree_with_numpy(
    rows, inputs, outputs, transposed, has_bfloat16, monkeypatch
):
    """XLA has other kernels for vectors and for tiny matrices."""
    monkeypatch.setattr(cpu, "has_bfloat16", lambda: has_bfloat16)
    rng = np.random.default_rng(rows * inputs)
    shapes = (rows, inputs), (inputs, outputs), (rows, outputs)
    x, weight, d_y = (rng.normal(size=shape).astype(jnp.bfloat16) for shape in shapes)

    @jax.jit
    def ours(x, weight, d_y):
        y, backward = jax.vjp(lambda x, weight: linear(x, weight, None, transposed), x, weight)
        return y, *backward(d_y)

    y, d_x, d_weight = ours(x, (weight.T if transposed else weight).astype(np.float32), d_y)
    x, weight, d_y = (array.astype(np.float64) for array in (x, weight, d_y))
    assert (y.dtype, d_x.dtype, d_weight.dtype) == (jnp.bfloat16, jnp.bfloat16, jnp.float32)
    assert relative_error(y, x @ weight) < 4e-3
    assert relative_error(d_x, d_y @ weight.T) < 4e-3
    assert relative_error(d_weight.T if transposed else d_weight, x.T @ d_y) < 1e-6


def train(dtype, devices=1, fsdp=1, microbatches=1):
    """Each step's values, and the compiled program."""
    source, corpus = Pretrained.find(str(SMALL / "start")), Corpus(SMALL / "corpus")
    mask_id = source.tokenizer.mask_token_id
    lookups = Lookups(
        Vocabulary.of(source.sizes.vocabulary, source.special_ids, mask_id), corpus.table()
    )
    settings = config.TrainConfig(learning_rate=1e-2)
    mesh = sharding.make_mesh(fsdp, jax.devices()[:devices])
    # In this scheme the corruption does not depend on the weights.
    task = KgPLMTask(ObjectiveConfig(scheme="two_tower"))
    own = Step(task, optimizer.adamw(settings), mesh, microbatches)
    trainer = Trainer(own, lookups, optimizer.Schedule.of(settings, STEPS))
    model, rows = weights.load(source, Compute(dtype)), corpus.rows("train")
    state, values = trainer.start(model, 0), []
    step = trainer.lower(model, rows[0], BATCH_SIZE).compile()
    for batch in batches.shuffled(rows, BATCH_SIZE, 0, range(STEPS)):
        state, report = step(state, trainer.place(batch), trainer.lookups, trainer.schedule)
        values.append(metrics.summarize(report.metrics, trainer.task.loss_weights))
    return values, step.as_text()


@pytest.fixture(scope="module")
def float32_run():
    return train("float32")[0]


@pytest.mark.slow
@pytest.mark.parametrize("layout", [(1, 1, 1), (4, 2, 2)], ids=["one device", "fsdp and parts"])
def test_the_step_multiplies_in_bfloat16_and_follows_float32(float32_run, layout, monkeypatch):
    monkeypatch.setattr(cpu, "has_bfloat16", lambda: True)
    jax.clear_caches()
    values, program = train("bfloat16", *layout)
    for name in ("generator_loss", "discriminator_loss"):
        expected = [each[name] for each in float32_run]
        assert expected[-1] < 0.95 * expected[0]
        assert [each[name] for each in values] == pytest.approx(expected, rel=0.01)

    types = dict(re.findall(r"(%\S+) = (\w+)\[", program))
    operands = re.findall(r" dot\((%\S+), (%\S+)\)", program)
    assert len(operands) >= 2 * 18  # two passes, and the products of a block and its gradient
    assert {types[name] for pair in operands for name in pair} == {"bf16"}
