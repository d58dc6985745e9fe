"""Every evaluation pass, lowered for a TPU under the precision that evaluation asks for."""

import functools

import jax
import numpy as np
import optax
import pytest
from flax import nnx
from jax.extend import core

from data_prep.corpus import Row, replacements
from kgplm_jax.classification import classifier
from kgplm_jax.classification.transformations import EncodedExample
from kgplm_jax.distributed import sharding
from kgplm_jax.fact_check import discriminator
from kgplm_jax.gpt import zero_shot
from kgplm_jax.inference import batching, fill_mask, log_probabilities
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.classifier_head import ClassifierHead
from kgplm_jax.models.heads import CausalLM, KgPLM, QAModel, SequenceClassifier
from kgplm_jax.models.transformer import Compute
from kgplm_jax.pretraining.corruption import Lookups, Vocabulary
from kgplm_jax.pretraining.kgplm import KgPLMTask
from kgplm_jax.pretraining.next_token import NextTokenTask
from kgplm_jax.pretraining.settings import ObjectiveConfig
from kgplm_jax.pretraining.wklm import WKLM, WKLMTask
from kgplm_jax.qa import decoding
from kgplm_jax.qa.windows import Window
from kgplm_jax.training.step import Step

IDS = np.ones((2, 128), np.int32)
LANES = np.ones((2, 128, 2), np.int32)
WORDS = 300


def wklm(sizes, compute, rngs):
    return WKLM(KgPLM(sizes, compute, rngs), 0)


def validation(task):
    table = replacements.Table(*np.zeros((len(replacements.Table._fields), 4), np.int32))
    step = Step(task, optax.identity(), sharding.make_mesh(1))

    def validate(model):
        lookups = jax.tree.map(jax.numpy.asarray, Lookups(Vocabulary.of(WORDS, [0], 0), table))
        return step.validate(model, Row(*[IDS] * len(Row._fields)), lookups, np.int32(0))

    return validate


def probe(model):
    states = model.encoder(IDS, IDS, at=IDS[:, :8])[0]
    return fill_mask._rank(model, states, IDS[0, :8], np.ones(WORDS, bool), 10)


def ranking(model):
    states = model.encoder(IDS, IDS, at=IDS[:, :8])[0]
    return log_probabilities._log_probabilities(model, states, LANES[0, :8])


def labels(model):
    rows = EncodedExample(LANES, LANES, LANES > 0, LANES, IDS, types=LANES)
    return classifier.of_rows(model, rows, False)


PASSES = {
    "answers": (QAModel, lambda model: decoding.bounds(model, Window(IDS, IDS, IDS, LANES > 0))),
    "GPT's labels": (functools.partial(CausalLM, outputs=2), labels),
    "an encoder's labels": (
        functools.partial(SequenceClassifier, form=ClassifierHead("tanh", 0), outputs=2),
        labels,
    ),
    "zero-shot": (
        CausalLM,
        lambda model: zero_shot._next_token_log_probabilities(
            model, zero_shot._ScoredText(IDS, IDS, LANES)
        ),
    ),
    "fact check": (KgPLM, lambda model: discriminator._discriminate(model, IDS, IDS)),
    "probe": (KgPLM, probe),
    "ranking": (KgPLM, ranking),
    "KgPLM's validation": (KgPLM, lambda m: validation(KgPLMTask(ObjectiveConfig()))(m)),
    "WKLM's validation": (wklm, lambda m: validation(WKLMTask(ObjectiveConfig()))(m)),
    "GPT's validation": (CausalLM, lambda m: validation(NextTokenTask(ObjectiveConfig()))(m)),
}


def products_in_kernels(jaxpr, inside=False):
    for equation in jaxpr.eqns:
        if inside and equation.primitive.name == "dot_general":
            yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from products_in_kernels(inner, inside or "pallas" in equation.primitive.name)


@pytest.mark.parametrize("name", PASSES)
@pytest.mark.parametrize(
    "compute",
    [Compute(), Compute("bfloat16"), Compute("bfloat16", "splash")],
    ids=["float32", "plain", "splash"],
)
def test_an_evaluation_pass_lowers_for_a_tpu(name, compute):
    """Mosaic, which compiles the kernel, refuses a bfloat16 product at the highest precision."""
    kind, function = PASSES[name]
    is_gpt = getattr(kind, "func", kind) is CausalLM
    sizes = Architecture(WORDS, width=128, depth=1, heads=2, inner_width=128, causal=is_gpt)
    model = nnx.eval_shape(lambda: kind(sizes, compute, nnx.Rngs(0)))
    tpu = jax.sharding.AbstractDevice("TPU v5 lite", 1, "tpu")
    automatic = (jax.sharding.AxisType.Auto,) * 2
    mesh = jax.sharding.AbstractMesh((2, 1), ("data", "fsdp"), automatic, abstract_device=tpu)
    found = []

    def lower(_):
        with jax.sharding.use_abstract_mesh(mesh):
            traced = jax.jit(function).trace(model)
            found.extend([traced.jaxpr, traced.lower(lowering_platforms=("tpu",)).as_text()])

    list(batching.in_chunks(lower, 1, np.zeros(1)))
    jaxpr, program = found
    assert "HIGHEST" in program
    products = list(products_in_kernels(jaxpr))
    assert bool(products) == ("tpu_custom_call" in program) == (compute.attention == "splash")
    assert not [each for each in products if "HIGHEST" in str(each.params["precision"])]
