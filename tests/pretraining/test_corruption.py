"""K-MASK and K-Replace against the method's rules, and against the paper's loop in plain Python."""

import collections
import functools
import random

import jax
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

from data_prep.corpus import Row
from data_prep.corpus.replacements import Table
from kgplm_jax.models.softmax import sample
from kgplm_jax.pretraining.corruption import Vocabulary, k_mask, k_replace
from kgplm_jax.pretraining.selection import budget, select
from tests.reference import corruption as reference

LENGTH, SIZE, MASK = 96, 5000, 4999
SPECIAL = (0, 1, 2, 3, MASK)
ORDINARY = range(4, MASK)
VOCABULARY = Vocabulary.of(SIZE, SPECIAL, MASK)

# (class, entity, mentions). A name of class c has c + 1 pieces, and no piece is in two names.
NAMES = [(c, entity, n) for c in range(5) for entity, n in [(1, 1), (2, 6), (2, 3), (5, 2), (9, 8)]]
PIECES = [tuple(range(100 + 10 * i, 101 + 10 * i + c)) for i, (c, _, _) in enumerate(NAMES)]
TABLE = Table(
    class_starts=np.arange(0, len(NAMES) + 1, 5),
    entities=np.array([entity for _, entity, _ in NAMES]),
    mentions_before=np.cumsum([0, *(mentions for _, _, mentions in NAMES)]),
    piece_starts=np.cumsum([0, *map(len, PIECES)]),
    pieces=np.concatenate(PIECES),
)


def make_row(items):
    """An item is a token, a border between articles, or (a name's index, if it has a class)."""
    row = Row(*np.tile(np.array([[1], [0], [-1], [-1], [-1]], np.int32), LENGTH))
    end, segment, spans = 0, 1, 0
    for item in items:
        tokens = PIECES[item[0]] if isinstance(item, tuple) else [2] if item == "border" else [item]
        place = slice(end, end := end + len(tokens))
        if end > LENGTH:
            break
        row.tokens[place], row.segments[place] = tokens, segment
        segment += item == "border"
        if isinstance(item, tuple):
            kind, entity, _ = NAMES[item[0]]
            row.span_ids[place], row.span_entities[spans] = spans, entity
            row.span_classes[spans] = kind if item[1] else -1
            spans += 1
    return row


names = st.tuples(st.integers(0, len(NAMES) - 1), st.sampled_from([True, True, True, False]))
items = st.one_of(st.integers(1000, 2000), names, st.sampled_from([0, 3, MASK, "border"]))
rows = st.integers(0, 80).flatmap(lambda n: st.lists(items, min_size=n, max_size=n)).map(make_row)
properties = settings(derandomize=True, deadline=None, max_examples=100, database=None)
TYPICAL = make_row(
    [0, *[x for i in range(12) for x in (1500, 1501, 1502, (2 * i, True))], "border"]
)


def ordinary_positions(row):
    return np.flatnonzero((row.segments > 0) & ~np.isin(row.tokens, SPECIAL)).tolist()


@functools.cache
def compiled(kind, *arguments):
    def corrupt(key, row):
        if kind == "mask":
            return k_mask(key, row, VOCABULARY, *arguments)
        return k_replace(key, row, VOCABULARY, TABLE, *arguments)

    return jax.jit(jax.vmap(corrupt, (0, None)))


def draws(kind, row, count=16, ratio=0.15, span_probability=0.5, *more):
    keys = jax.random.split(jax.random.key(0), count)
    tokens, selection = jax.device_get(compiled(kind, ratio, span_probability, *more)(keys, row))
    return tokens, *selection


@pytest.mark.parametrize(("tokens", "expected"), [(0, 0), (1, 1), (10, 2), (30, 5), (510, 77)])
def test_the_budget_rounds_half_up_and_is_at_least_one(tokens, expected):
    assert budget(0.15, tokens) == expected


@pytest.mark.parametrize("kind", ["mask", "replace"])
@properties
@given(rows)
@example(make_row([]))
@example(make_row([0, "border"]))
@example(make_row([(24, True)]))
@example(make_row([(0, True)] * LENGTH))
def test_selection_is_exact_and_never_cuts_a_span_or_touches_a_special_token(kind, row):
    tokens, selected, in_span = draws(kind, row)
    ordinary = ordinary_positions(row)
    assert (selected.sum(1) == reference.budget(0.15, len(ordinary))).all()
    assert not np.delete(selected, ordinary, axis=1).any()
    assert (tokens == row.tokens)[~selected].all()
    assert selected[in_span].all()
    assert not in_span[:, row.span_ids < 0].any()
    for positions in reference.spans_of(row.span_ids).values():
        assert (in_span[:, positions].all(1) == in_span[:, positions].any(1)).all()
    assert not np.isin(tokens[selected], SPECIAL if kind == "replace" else SPECIAL[:-1]).any()


@properties
@given(rows)
def test_a_span_is_masked_as_one(row):
    tokens, _, in_span = draws("mask", row)
    for positions in reference.spans_of(row.span_ids).values():
        masks = tokens[:, positions][in_span[:, positions[0]]] == MASK
        assert (masks.all(1) == masks.any(1)).all()


@properties
@given(rows)
def test_a_span_gets_the_name_of_another_entity_of_its_class(row):
    tokens, _, in_span = draws("replace", row)
    for number, positions in reference.spans_of(row.span_ids).items():
        for fake in tokens[:, positions][in_span[:, positions[0]]]:
            kind, entity, _ = NAMES[PIECES.index(tuple(fake))]
            assert kind == row.span_classes[number]
            assert entity != row.span_entities[number]


@pytest.mark.parametrize("entity", [1, 2, 9, 4])  # the table, being capped, may lack one
def test_names_are_drawn_in_proportion_to_their_mentions(entity):
    row = make_row([(5, True)] + [1500] * 11)
    row.span_entities[0] = entity
    tokens, _, in_span = draws("replace", row, 6000)
    drawn = collections.Counter(map(tuple, tokens[in_span[:, 0], :2]))
    others = [i for i, (kind, other, _) in enumerate(NAMES) if kind == 1 and other != entity]
    assert set(drawn) == {PIECES[i] for i in others}
    mentions = np.array([NAMES[i][2] for i in others])
    expected = mentions / mentions.sum() * drawn.total()
    assert stats.chisquare([drawn[PIECES[i]] for i in others], expected).pvalue > 1e-3


def test_the_cap_limits_a_rows_replaced_spans():
    def spans(in_span):
        return [len(set(TYPICAL.span_ids[each])) for each in in_span]

    assert max(spans(draws("replace", TYPICAL, 6000)[2])) > 3
    _, selected, in_span = draws("replace", TYPICAL, 200, 0.15, 0.5, 0.25)
    assert max(spans(in_span)) == 3
    assert len(set(selected.sum(1))) == 1


def test_an_empty_table_leaves_single_tokens():
    row = make_row([(5, False)] * 20)
    empty = Table(*(np.zeros(size, np.int32) for size in (1, 0, 1, 1, 0)))
    replace = jax.jit(lambda key: k_replace(key, row, VOCABULARY, empty, 0.15, 0.5))
    _, (selected, in_span) = replace(jax.random.key(0))
    assert (selected.sum(), in_span.sum()) == (6, 0)


@pytest.mark.parametrize("span_probability", [0, 0.3, 0.5, 1])
def test_whole_outcomes_are_as_frequent_as_in_the_papers_loop(span_probability):
    """On a crowded little row, where spans often do not fit or hold a selected token."""
    span_ids, count = np.array([-1, 0, 0, 0, 1, 2, 2, -1, 3, 3]), 30_000
    one = functools.partial(
        select,
        ordinary=np.ones(10, bool),
        span_ids=span_ids,
        ratio=0.4,
        span_probability=span_probability,
    )
    selected, in_span = jax.jit(jax.vmap(one))(jax.random.split(jax.random.key(0), count))
    ours = collections.Counter(map(tuple, (np.int_(selected) + np.int_(in_span)).tolist()))
    rng, spans, theirs = random.Random(0), reference.spans_of(span_ids), collections.Counter()
    for _ in range(count):
        picks = reference.select(rng, range(10), spans, 0.4, span_probability)
        kinds = {place: 1 + (span is not None) for span, places in picks for place in places}
        theirs[tuple(kinds.get(place, 0) for place in range(10))] += 1
    table = [[ours[outcome], theirs[outcome]] for outcome in ours | theirs]
    assert stats.chi2_contingency(table).pvalue > 1e-3


def test_span_picks_and_80_10_10_match_the_papers_loop():
    tokens, selected, in_span = draws("mask", TYPICAL, 6000)
    masks, kept = (tokens == MASK).sum(1), (selected & (tokens == TYPICAL.tokens)).sum(1)
    span_picks = (in_span & (np.diff(TYPICAL.span_ids, prepend=-1) != 0)).sum(1)
    ours = np.stack([span_picks, in_span.sum(1), masks, kept, selected.sum(1) - masks - kept], 1)

    rng, spans, theirs = random.Random(0), reference.spans_of(TYPICAL.span_ids), []
    for _ in range(6000):
        picks = reference.select(rng, ordinary_positions(TYPICAL), spans, 0.15, 0.5)
        masked = np.array(reference.k_mask(rng, TYPICAL.tokens, picks, MASK, ORDINARY))
        sizes = [len(places) for span, places in picks if span is not None]
        total = sum(len(places) for _, places in picks)
        masks, changed = (masked == MASK).sum(), (masked != TYPICAL.tokens).sum()
        theirs.append([len(sizes), sum(sizes), masks, total - changed, changed - masks])
    assert (stats.ttest_ind(ours, theirs).pvalue > 1e-3).all()
    np.testing.assert_allclose(ours[:, 2:].sum(0) / selected.sum(), [0.8, 0.1, 0.1], atol=0.01)


def test_samples_follow_the_softmax_over_the_allowed_tokens():
    likely = [0, 7, 511, 512, 1100, 1299]  # at both ends of groups, and in the short last one
    logits = np.full(1300, -30.0)
    logits[likely] = [9.0, 1.0, 0.0, 2.0, 0.5, 1.5]
    drawn = np.asarray(
        jax.jit(sample)(jax.random.key(0), np.tile(logits, (4000, 1)), np.arange(1300) > 0)
    )
    assert set(drawn) == set(likely[1:])
    weights = np.exp(logits[likely[1:]])
    counts = np.bincount(drawn)[likely[1:]]
    assert stats.chisquare(counts, 4000 * weights / weights.sum()).pvalue > 1e-3
