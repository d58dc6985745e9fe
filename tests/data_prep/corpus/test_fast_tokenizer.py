import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.corpus.stages import fast_tokenizer
from data_prep.matching.rolling_hash import HashedTexts
from data_prep.wikipedia.dump import Dump

BITS = [*"aZ9.'é中😀 \n\t\xa0\u0301\x1c\x85²", "  ", "'s", "'LL", "<mask>", "</s>", "the", "1815"]


@pytest.fixture(scope="module")
def check(roberta):
    """The quick way against the library that defines the tokenizer."""
    definition = roberta.backend_tokenizer.to_str().encode()
    quick, general = fast_tokenizer.load(definition), fast_tokenizer.GeneralTokenizer(definition)
    assert isinstance(quick, fast_tokenizer.ByteLevelTokenizer)

    def run(texts):
        hashed = HashedTexts(texts)
        for ours, theirs in zip(quick(hashed), general(hashed), strict=True):
            np.testing.assert_array_equal(ours, theirs)

    return run


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(BITS), max_size=12).map("".join), max_size=3))
def test_tokens_and_offsets_are_the_tokenizers_own(check, texts):
    check(texts)


@pytest.mark.parametrize("name", ["enwiki-table-markup", "multistream/elwikivoyage-multistream"])
def test_on_real_wikitext(check, real_data, name):
    chunks = Dump(real_data / f"wikipedia/{name}.xml.bz2", False).read_chunks(1)
    check([page.text for chunk in chunks for page in chunk.pages()])


@pytest.mark.slow
def test_on_a_million_blanks(check):
    check([" " * 1_000_100 + "end"])
