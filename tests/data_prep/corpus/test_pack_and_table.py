from unittest import mock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.corpus import replacements
from data_prep.corpus.stages import pack as packing
from data_prep.corpus.stages.pack import pack
from data_prep.corpus.stages.tokenize import Break, Encoded

SEEDED = settings(derandomize=True, max_examples=150, deadline=None, database=None)
ARTICLES = st.lists(st.lists(st.integers(1, 45), min_size=1, max_size=8), max_size=12)


def article(sentences):
    """Sentences of the given sizes, in which every third token continues a span."""
    breaks = [
        Break.SENTENCE if at == 0 else Break.INSIDE_SPAN if at % 3 == 0 else Break.WORD
        for size in [*sentences, 1]
        for at in range(size)
    ]
    return Encoded(np.arange(sum(sentences)), np.array(breaks, np.uint8), [])


@SEEDED
@given(ARTICLES, st.sampled_from([8, 32, 64]), st.sampled_from([0, 2]), st.sampled_from([2, 256]))
def test_packing_keeps_every_token_once_and_cuts_well(sizes, length, frame, window):
    articles = [article(sentences) for sentences in sizes]
    with mock.patch.object(packing, "WINDOW", window):
        rows = list(pack(articles, length, frame))
    for row in rows:
        assert 0 < sum(end - start + frame for _, start, end in row) <= length
        assert len({id(piece.article) for piece in row}) == len(row)
    for whole, sentences in zip(articles, sizes, strict=True):
        cuts = sorted((p.start, p.end) for row in rows for p in row if p.article is whole)
        assert [at for start, end in cuts for at in range(start, end)] == list(whole.tokens)
        assert len(cuts) == 1 or sum(sentences) > length - frame
        worst = Break.SENTENCE if max(sentences) <= length - frame else Break.WORD
        assert all(whole.breaks[end] >= worst for _, end in cuts)


NAMES = st.tuples(
    st.integers(0, 3),  # The entity,
    st.lists(st.integers(5, 7), min_size=1, max_size=2).map(tuple),  # its pieces,
    st.tuples(st.integers(-1, 1), st.integers(0, 1), st.booleans()),  # type, spacing and case.
)


def name_class(name):
    _, pieces, (type_id, spacing, capitalised) = name
    return type_id, len(pieces), spacing, capitalised and type_id == -1


def make_table(names, counts):
    """Also each name's class."""
    entities = np.array([name[0] for name in names], int)
    sizes = np.array([len(name[1]) for name in names], int)
    types, spacings, capitalised = np.array([name[2] for name in names], int).reshape(-1, 3).T
    forms = replacements.form(types, sizes, spacings, capitalised)
    pieces = np.array([piece for name in names for piece in name[1]], int)
    table, classes = replacements.make(forms, entities, np.array(counts, int), sizes, pieces)
    return table, classes.of(forms, entities)


@SEEDED
@given(st.dictionaries(NAMES, st.integers(1, 9), max_size=30), st.sampled_from([12, 150, 10_000]))
def test_the_table_holds_the_most_mentioned_names_by_class(mentions, max_bytes):
    names = sorted(mentions, key=lambda name: -mentions[name])
    with mock.patch.object(replacements, "MAX_BYTES", max_bytes):
        table, classes = make_table(names, [mentions[name] for name in names])
    assert all(array.dtype == np.int32 for array in table)
    size = sum(array.nbytes for array in table)
    kept = names[: len(table.entities)]
    assert size <= max_bytes and (kept == names or size + 4 * 6 > max_bytes)
    for name, number in zip(names, classes, strict=True):
        peers = [other for other in kept if name_class(other) == name_class(name)]
        assert (number >= 0) == any(peer[0] != name[0] for peer in peers)
        if number >= 0:
            peers.sort(key=lambda peer: peer[0])
            assert [(*peer[:2], mentions[peer]) for peer in peers] == [
                (
                    table.entities[i],
                    tuple(table.pieces[table.piece_starts[i] : table.piece_starts[i + 1]]),
                    table.mentions_before[i + 1] - table.mentions_before[i],
                )
                for i in range(*table.class_starts[number : number + 2])
            ]


def test_billions_of_mentions_keep_their_proportions():
    names = [(entity, (9,), (0, 1, False)) for entity in range(3)]
    table, _ = make_table(names, [6 * 10**9, 3 * 10**9, 1])
    large, half, rare = np.diff(table.mentions_before)
    assert (round(large / half, 3), rare) == (2, 1)
