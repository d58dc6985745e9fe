from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.encode import Break, Encoded
from data_prep.pack import pack
from data_prep.replacements import Name, Replacements

SEEDED = settings(derandomize=True, max_examples=150, deadline=None, database=None)
ARTICLES = st.lists(st.lists(st.integers(1, 45), min_size=1, max_size=8), max_size=12)


def article(lot, sentences):
    """Sentences of the given sizes, in which every third token continues a span."""
    breaks = [
        Break.SENTENCE if at == 0 else Break.INSIDE_SPAN if at % 3 == 0 else Break.WORD
        for size in [*sentences, 1]
        for at in range(size)
    ]
    return Encoded(lot, np.arange(sum(sentences)), np.array(breaks, np.uint8), [])


@SEEDED
@given(ARTICLES, st.sampled_from([8, 32, 64]), st.sampled_from([0, 2]))
def test_packing_keeps_every_token_once_and_cuts_well(sizes, length, frame):
    articles = [article(lot, sentences) for lot, sentences in enumerate(sizes)]
    rows = list(pack(articles, length, frame))
    for row in rows:
        assert 0 < sum(end - start + frame for _, start, end in row) <= length
        assert len({piece.article.lot for piece in row}) == len(row)
    for whole, sentences in zip(articles, sizes, strict=True):
        cuts = sorted((p.start, p.end) for row in rows for p in row if p.article is whole)
        assert [at for start, end in cuts for at in range(start, end)] == list(whole.tokens)
        assert len(cuts) == 1 or sum(sentences) > length - frame
        worst = Break.SENTENCE if max(sentences) <= length - frame else Break.WORD
        assert all(whole.breaks[end] >= worst for _, end in cuts)


NAMES = st.builds(
    Name.of,
    st.integers(0, 3),
    st.integers(-1, 1),
    st.lists(st.integers(5, 7), min_size=1, max_size=2).map(tuple),
    st.integers(0, 1),
    st.booleans(),
)


@SEEDED
@given(st.dictionaries(NAMES, st.integers(1, 9), max_size=30), st.sampled_from([12, 150, 10_000]))
def test_the_table_holds_the_most_mentioned_names_by_class(mentions, max_bytes):
    replacements = Replacements(mentions, max_bytes)
    table = replacements.table
    assert all(array.dtype == np.int32 for array in table)
    assert sum(array.nbytes for array in table) <= max_bytes
    kept = sorted(mentions, key=lambda name: -mentions[name])[: len(table.entities)]
    assert len(kept) == len(mentions) or max_bytes < 10_000
    for name in mentions:
        peers = sorted(other for other in kept if other.name_class == name.name_class)
        number = replacements.class_of(name)
        assert (number >= 0) == any(peer.entity != name.entity for peer in peers)
        if number >= 0:
            assert [(peer.entity, peer.pieces, mentions[peer]) for peer in peers] == [
                (
                    table.entities[i],
                    tuple(table.pieces[table.piece_starts[i] : table.piece_starts[i + 1]]),
                    table.mentions_before[i + 1] - table.mentions_before[i],
                )
                for i in range(*table.class_starts[number : number + 2])
            ]


def test_billions_of_mentions_keep_their_proportions():
    names = [Name.of(entity, 0, (9,), 1, False) for entity in range(3)]
    counts = Counter(dict(zip(names, [6 * 10**9, 3 * 10**9, 1], strict=True)))
    large, half, rare = np.diff(Replacements(counts).table.mentions_before)
    assert (round(large / half, 3), rare) == (2, 1)
