"""The scheme `shortened`: what it keeps of a row, and its loss against PyTorch."""

import jax
import numpy as np
import pytest
import torch
import transformers

import kgplm_jax
from data_prep.corpus import Corpus, Row
from kgplm_jax import presets
from kgplm_jax.pretraining.corruption import Lookups, Vocabulary
from kgplm_jax.pretraining.shortened import ShortenedTask
from tests.reference.models import pieces

MASK, LENGTH = 3, 64


def task(**keys):
    return ShortenedTask(
        presets.load("store", {f"objective.{k}": x for k, x in keys.items()}).objective
    )


def random_row(draws):
    """Each ordinary token is 10 plus its position, so it shows where it came from."""
    row = Row(np.zeros(LENGTH, int), np.zeros(LENGTH, int), *np.full((3, LENGTH), -1))
    at = spans = 0
    while (stop := at + draws.integers(4, 30)) <= LENGTH:
        row.tokens[at:stop], row.segments[at:stop] = (
            10 + np.arange(at, stop),
            row.segments.max() + 1,
        )
        row.tokens[[at, stop - 1]] = 1, 2
        for start in range(at + 1, stop - 3, 4):
            if draws.random() < 0.6:
                row.span_ids[start : start + draws.integers(1, 4)], spans = spans, spans + 1
        at = stop
    return row


@pytest.mark.parametrize("keep_ratio", [0.5, 1])
def test_it_keeps_the_order_whole_spans_and_a_cue(keep_ratio):
    draws = np.random.default_rng(0)
    rows = Row(*map(np.array, zip(*(random_row(draws) for _ in range(200)), strict=True)))
    lookups = Lookups(Vocabulary.of(100, range(4), MASK), None)
    keys = jax.random.split(jax.random.key(0), 200)
    (short, masked), counts = jax.jit(task(keep_ratio=keep_ratio).prepare)(rows, keys, lookups)
    short, seen = jax.device_get((short, masked.tokens))
    assert (
        seen.shape == (200, keep_ratio * LENGTH)
        and counts["generator_loss"] == (seen == MASK).sum()
    )
    lost = 0
    for n in range(200):
        places = short.tokens[n][short.tokens[n] >= 10] - 10
        assert (np.diff(places) > 0).all() and (short.span_ids[n][seen[n] == MASK] >= 0).all()
        assert (
            np.isin(rows.span_ids[n], short.span_ids[n][short.span_ids[n] >= 0]).sum()
            == (short.span_ids[n] >= 0).sum()
        )
        for segment in set(short.segments[n]) - {0}:
            own, whole = short.segments[n] == segment, rows.segments[n] == segment
            assert (seen[n][own][[0, -1]] == [1, 2]).all() and MASK in seen[n][own]
            has_cue = (short.span_ids[n][own & (seen[n] != MASK)] >= 0).any()
            assert has_cue == (len(set(rows.span_ids[n][whole]) - {-1}) > 1)
            lost += whole.sum() - own.sum()
    assert (lost > 0) == (keep_ratio < 1)


def test_the_loss_is_pytorchs_on_the_shortened_text(tiny_source, tiny_weights, sample_corpus):
    rows = Row(*map(np.array, zip(*list(Corpus(sample_corpus).rows("train"))[:4], strict=True)))
    mask = tiny_source.tokenizer.mask_token_id
    lookups = Lookups(
        Vocabulary.of(tiny_source.sizes.vocabulary, tiny_source.special_ids, mask), None
    )
    examples, _ = jax.jit(task().prepare)(rows, jax.random.split(jax.random.key(0), 4), lookups)
    ours = jax.jit(task().measure)(tiny_weights, examples, lookups, None)["generator_loss"]
    theirs, total = transformers.RobertaForMaskedLM.from_pretrained(tiny_source.name), 0
    seen, tokens, segments = (
        torch.tensor(np.array(x)).long() for x in (examples.masked.tokens, *examples.rows[:2])
    )
    for row, piece in pieces(segments):
        is_masked = seen[row, piece] == mask
        logits = theirs(seen[row, piece][None]).logits[0, is_masked]
        total += torch.nn.functional.cross_entropy(
            logits, tokens[row, piece][is_masked], reduction="sum"
        )
    assert float(ours.total) == pytest.approx(total.item(), rel=1e-4) and ours.weight > 4


def test_spans_of_an_ignored_type_are_plain_words(tiny_model, tmp_path):
    spans = [{"start": 0, "end": 3, "type": "name"}, {"start": 9, "end": 12, "type": "term"}]
    built = kgplm_jax.build_corpus(
        [{"text": "Ann sold tea.", "spans": spans}], tmp_path, tokenizer=tiny_model
    )
    whole, fewer = (x.rows("train")[0] for x in (Corpus(built), Corpus(built).ignoring(["term"])))
    assert set(whole.span_ids) == {-1, 0, 1} and set(fewer.span_ids) == {-1, 0}
