"""The decoder, the input transformations and the fine-tuning loss."""

import functools

import jax
import numpy as np
import pytest
import torch
import transformers
from flax import nnx
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from data_prep.common.errors import UserError
from kgplm_jax import presets
from kgplm_jax.classification import classifier, transformations
from kgplm_jax.classification.datasets import Example
from kgplm_jax.classification.loss import FinetuneTask
from kgplm_jax.classification.settings import RELEASED_GPT
from kgplm_jax.classification.tasks import TASKS
from kgplm_jax.classification.training import with_new_weights
from kgplm_jax.classification.transformations import EncodedSet
from kgplm_jax.gpt.zero_shot import ZeroShot
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.family import DECODER
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.heads import CausalLM
from kgplm_jax.models.transformer import Compute
from kgplm_jax.training import optimizer, packing

A, B, C = "the cat sat on the mat .", "a dog barked", "it rained all day , and we stayed in"
EXAMPLES = {
    "sst2": [Example("1", (A,), (), 1), Example("2", (B,), (), 0)],
    "mnli": [Example("1", (A, B), (), 2), Example("2", (C, A), (), 0)],
    "stsb": [Example("1", (A, B), (), 3.5), Example("2", (C, B), (), 0.25)],
    "race": [Example("1", (A, "why ?"), (B, C, "no"), 2), Example("2", (B, ""), ("yes", A), 0)],
}


@pytest.fixture(scope="module")
def source(tiny_gpt):
    return Pretrained.find(str(tiny_gpt), DECODER)


@pytest.fixture(scope="module")
def tuned(source):
    @functools.cache
    def make(task):
        grown, model = (
            transformations.for_task(source, TASKS[task]),
            weights.load(source, kind=CausalLM),
        )
        shapes = nnx.eval_shape(
            lambda: CausalLM(grown.sizes, Compute(), nnx.Rngs(0), TASKS[task].outputs)
        )
        return with_new_weights(model, shapes, 0), grown

    return make


@jax.jit
def logits(model, tokens):
    return model.predict(model.decoder(tokens, np.ones(tokens.shape, np.int32)))


@pytest.mark.slow
def test_the_released_models_logits_are_pytorchs():
    source = Pretrained.find(RELEASED_GPT, DECODER)
    tokens = source.tokenizer(f"“{A}” — {C}…", return_tensors="np")["input_ids"]
    assert source.tokenizer.unk_token_id not in tokens
    with torch.no_grad():
        theirs = transformers.AutoModelForCausalLM.from_pretrained(RELEASED_GPT)(
            torch.tensor(tokens)
        )
    with jax.default_matmul_precision("highest"):
        ours = logits(weights.load(source, kind=CausalLM), tokens)
    np.testing.assert_allclose(ours, theirs.logits, atol=1e-3)


def test_a_later_token_changes_no_earlier_logits(source):
    tokens = np.tile(np.arange(100, 108), (9, 1))
    tokens[range(8), range(8)] = 7
    *changed, original = np.asarray(logits(weights.load(source, kind=CausalLM), tokens))
    for position, own in enumerate(changed):
        np.testing.assert_array_equal(own[:position], original[:position])
        assert np.abs(own[position:] - original[position:]).max(1).min() > 1e-4


def pytorch_loss(stock, inputs, examples, spec):
    """One sequence at a time, with no padding and no packing."""
    task, lm = [], []
    for number, example in enumerate(examples):
        states = []
        for sequence in map(torch.tensor, inputs.sequences(number)):
            hidden = stock.transformer(sequence[None]).last_hidden_state[0]
            predicted = hidden[:-1] @ stock.transformer.tokens_embed.weight.T
            lm.append(functional.cross_entropy(predicted, sequence[1:]))
            states.append(hidden[-1])
        picks = spec.kind == "multiple_choice"
        output = stock.score(torch.stack(states))[:, 0] if picks else stock.score(sum(states))
        label = torch.tensor(example.label)
        task.append(
            (output[0] - label) ** 2 if spec.graded else functional.cross_entropy(output, label)
        )
    return torch.stack(task).mean() + 0.5 * torch.stack(lm).mean()


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_loss_and_its_gradients_are_pytorchs(tuned, tmp_path, name):
    (model, grown), spec, examples = tuned(name), TASKS[name], EXAMPLES[name]
    inputs, task = EncodedSet(examples, spec, grown, 64), FinetuneTask(spec, 0.5)
    rows = packing.join(inputs, [[0, 1], []], 64)

    def loss(model):
        metrics, (_, counts) = task.measure(model, rows, (), None), task.prepare(rows, None, ())
        return sum(w * metrics[key].total / counts[key] for key, w in task.loss_weights.items())

    ours, gradients = jax.jit(jax.value_and_grad(loss))(model)
    weights.export(model, grown, tmp_path / "export")
    stock = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "export")
    theirs = pytorch_loss(stock, inputs, examples, spec)
    theirs.backward()
    assert float(ours) == pytest.approx(theirs.item(), abs=1e-4)
    for key, gradient in weights.to_theirs(gradients, grown.family).items():
        np.testing.assert_allclose(gradient, stock.get_parameter(key).grad, atol=1e-4, rtol=1e-3)


def test_order_and_padding_change_nothing(tuned):
    def outputs(name, *examples):
        (model, grown), spec = tuned(name), TASKS[name]
        inputs = EncodedSet([Example("", *each, None) for each in examples], spec, grown, 64)
        return classifier.outputs(model, inputs, spec)

    long = " ".join([C] * 9), " ".join([A] * 9)
    pairs = [(A, B), (B, A), long, long[::-1]]
    one, other, cut, other_cut = outputs("stsb", *((pair, ()) for pair in pairs))
    np.testing.assert_allclose([one, cut], [other, other_cut], atol=1e-6)
    assert abs(one - cut) > 1e-4

    asked = long[0], "why ?"
    three, turned, two = outputs("race", (asked, (A, B, C)), (asked, (C, A, B)), ((A, ""), (B, C)))
    np.testing.assert_allclose(turned, np.roll(three, 1), atol=1e-6)
    np.testing.assert_allclose(two, outputs("race", ((A, ""), (B, C)))[0], atol=1e-6)
    assert np.ptp(three) > 1e-4


@pytest.mark.parametrize("name", EXAMPLES)
@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.tuples(st.integers(1, 40), st.integers(1, 40)), st.integers(12, 48))
def test_shortening_keeps_delimiters_and_answers(tuned, name, sizes, length):
    grown, spec = tuned(name)[1], TASKS[name]
    texts = ("cat " * sizes[0], "dog " * sizes[1])[: 1 if name == "sst2" else 2]
    choices = ("yes " * 8, "<extract>") if name == "race" else ()
    sequences = EncodedSet([Example("", texts, choices, 0)], spec, grown, length).sequences(0)
    whole = {"sst2": sizes[0] + 2, "race": sum(sizes) + 11}.get(name, sum(sizes) + 3)
    assert min(whole, length - 1) <= len(sequences[0]) <= length
    for sequence in map(grown.tokenizer.convert_ids_to_tokens, sequences):
        assert (sequence[0], sequence.index("<extract>")) == ("<start>", len(sequence) - 1)
        assert sequence.count("<delimiter>") == (name != "sst2")
    if choices:
        assert grown.tokenizer.decode(sequences[0]).count("yes") == 8


def test_an_answer_that_cannot_fit_is_named(tuned):
    example = Example("q7", (A, ""), (C, B), 0)
    with pytest.raises(UserError, match=r"example q7 .* data\.length"):
        EncodedSet([example], TASKS["race"], tuned("race")[1], 8)


def test_zero_shot_scores_are_pytorchs(source, tiny_gpt):
    stock = transformers.AutoModelForCausalLM.from_pretrained(tiny_gpt)
    solver = ZeroShot(weights.load(source, kind=CausalLM), source, 64)

    @torch.no_grad()
    def mean(first, second):
        given, tokens = (source.tokenizer.encode(text) for text in (first, f"{first} {second}"))
        chances = stock(torch.tensor([tokens])).logits[0].log_softmax(-1)
        return np.mean([chances[n - 1, tokens[n]] for n in range(len(given), len(tokens))])

    def check(task, examples, expected):
        np.testing.assert_allclose(solver.outputs(examples, TASKS[task]), expected, atol=1e-4)

    words = "negative", "positive"
    check("sst2", EXAMPLES["sst2"], [[mean(f"{t} very", word) for word in words] for t in (A, B)])
    means = [mean(*text.split(" ", 1)) for text in (A, B)]
    check("cola", EXAMPLES["sst2"], [[np.median(means), each] for each in means])
    check("race", EXAMPLES["race"][:1], [[mean(f"{A} why ?", each) for each in (B, C, "no")]])


def test_the_rate_rises_for_2000_steps_and_falls_as_a_cosine():
    rate = optimizer.Schedule.of(presets.load("gpt_pretrain").train, 101_999).rate
    expected = [1 / 2000, 1, (1 + np.cos(np.pi / 4)) / 2, 0.5]
    found = [rate(step) / 2.5e-4 for step in (0, 1999, 26_999, 51_999)]
    assert found == pytest.approx(expected, rel=1e-4)
    assert rate(jax.numpy.int32(26_999)) == pytest.approx(rate(26_999))
