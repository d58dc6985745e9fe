"""What the generator and the discriminator really see, for each row of the paper's tables."""

import jax
import numpy as np
import pytest
import torch
import transformers

from data_prep.corpus import Corpus
from kgplm_jax import presets
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.transformer import Transformer
from kgplm_jax.pretraining.corruption import Lookups, Vocabulary
from kgplm_jax.pretraining.kgplm import KgPLMTask
from kgplm_jax.pretraining.wklm import WKLM, WKLMTask
from kgplm_jax.training import batches, metrics
from tests.reference import corruption as reference

ROWS = 64
SAMPLE = 777  # the generator is rigged to predict this token


@pytest.fixture(scope="module")
def rows(sample_corpus):
    return next(batches.shuffled(Corpus(sample_corpus).rows("train"), ROWS, 0, range(1)))


@pytest.fixture(scope="module")
def watch(tiny_model, sample_corpus, rows):
    """Runs a preset's task. Returns the input of each pass, the examples, the scores, the model."""
    source = Pretrained.find(str(tiny_model))
    size, mask_id = source.sizes.vocabulary, source.tokenizer.mask_token_id
    lookups = Lookups(
        Vocabulary.of(size, source.special_ids, mask_id), Corpus(sample_corpus).table()
    )

    def run(preset):
        objective, model = presets.load(preset).objective, weights.load(source)
        task, passes, encode = KgPLMTask(objective), [], Transformer.__call__
        if objective.scheme == "wklm":
            task, model = WKLMTask(objective), WKLM(model, 0)
        model.lm_head.bias.get_value()[[SAMPLE, 2]] = 50.0  # </s> must never be sampled

        def spy(self, tokens, *rest):
            passes.append(tokens)
            return encode(self, tokens, *rest)

        @jax.jit
        def step(model, rows, lookups):
            examples, counts = task.prepare(
                rows, jax.random.split(jax.random.key(0), ROWS), lookups
            )
            return (
                passes,
                examples._replace(rows=None)[:4],
                counts,
                task.measure(model, examples, lookups, None),
            )

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Transformer, "__call__", spy)
            seen, examples, counts, measured = jax.device_get(step(model, rows, lookups))
        for name in task.loss_weights:
            assert measured[name].weight == counts[name]
        return seen, examples, metrics.summarize(measured, task.loss_weights), model

    return run


def budgets(selectable, ratio):
    return [reference.budget(ratio, int(count)) for count in selectable.sum(1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preset", "masks", "samples", "replacements"),
    [
        ("kgplm_two_tower", "spans", False, "spans"),
        ("kgplm_pipeline", "spans", True, "spans"),
        ("kgplm_two_tower_no_replace", "spans", False, "tokens"),
        ("kgplm_pipeline_no_replace", "spans", True, None),
        ("discriminator_only", None, False, "spans"),
        ("generator_only", "spans", False, None),
        ("roberta_plus", "tokens", False, None),
    ],
)
def test_what_each_pass_sees(watch, rows, tiny_source, preset, masks, samples, replacements):
    passes, (_, ordinary, masked, replaced), scores, _ = watch(preset)
    discriminates = samples or bool(replacements)
    assert len(passes) == bool(masks) + discriminates
    assert ("generator_loss" in scores, "discriminator_loss" in scores) == (
        bool(masks),
        discriminates,
    )
    for kind, corrupted in [(masks, masked), (replacements, replaced)]:
        if kind:
            assert corrupted.selection.tokens.sum(1).tolist() == budgets(ordinary, 0.15)
            assert corrupted.selection.in_span.any() == (kind == "spans")
    if masks:
        np.testing.assert_array_equal(passes[0], masked.tokens)
        assert (
            passes[0] == tiny_source.tokenizer.mask_token_id
        ).sum() > 0.7 * masked.selection.tokens.sum()
    if masks and replacements:
        assert (masked.selection.tokens != replaced.selection.tokens).any()
    if discriminates:
        expected = np.where(samples & masked.selection.tokens, SAMPLE, rows.tokens)
        if replacements:
            expected = np.where(replaced.selection.tokens, replaced.tokens, expected)
        np.testing.assert_array_equal(passes[-1], expected)
        assert (passes[-1] != rows.tokens).any()


def test_wklm_decides_on_mentions_from_the_states_around_them(watch, rows, tiny_model):
    (seen,), (_, masked, _), scores, model = watch("wklm")
    outside = (rows.span_ids < 0) & (rows.tokens > 3)
    assert masked.selection.tokens.sum(1).tolist() == budgets(outside, 0.05)
    assert not masked.selection.tokens[~outside].any()
    assert (seen == rows.tokens)[(rows.span_ids < 0) & ~masked.selection.tokens].all()

    encoder = transformers.RobertaForMaskedLM.from_pretrained(tiny_model).roberta
    kernel, bias = (
        np.asarray(leaf[...]) for leaf in (model.mention["out"].kernel, model.mention["out"].bias)
    )
    losses, tosses = [], []
    for row in range(ROWS):
        for article in set(rows.segments[row]) - {0}:
            piece = rows.segments[row] == article
            hidden = encoder(torch.tensor(seen[row, piece])[None])[0][0].detach().numpy()
            changed, previous = (seen != rows.tokens)[row, piece], False
            for positions in reference.spans_of(rows.span_ids[row, piece]).values():
                fake = changed[positions].any()
                assert not (fake and previous)
                number = rows.span_ids[row, piece][positions[0]]
                if not previous and rows.span_classes[row, number] >= 0:
                    tosses.append(fake)
                previous = fake
                logit = (
                    np.concatenate([hidden[positions[0] - 1], hidden[positions[-1] + 1]]) @ kernel
                    + bias
                )
                losses.append(np.logaddexp(0, -logit if fake else logit))
    assert np.mean(tosses) == pytest.approx(0.5, abs=3 * 0.5 / len(tosses) ** 0.5)
    assert scores["discriminator_loss"] == pytest.approx(np.mean(losses), rel=1e-4)
    assert scores["loss"] == scores["generator_loss"] + scores["discriminator_loss"]
    assert presets.load("wklm").train.epochs == 20
