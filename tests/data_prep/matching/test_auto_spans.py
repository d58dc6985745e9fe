"""Spans without a list. The sample sentences are model-written."""

import pickle
import random

import pytest

from data_prep.matching.auto_spans import AutoSpans


def found(text, others=(), language="en"):
    spans = AutoSpans.learn(iter([text, *others]), language).find(text)
    return [f"{kind}:{text[start:end]}" for start, end, kind in spans]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Orla Venmark was born in Oslo.", "Orla Venmark|Oslo"),
        ("Ostrary is in Kenya. The town is small.", "Ostrary|Kenya"),
        ("In Oslo I met a man. A Norwegian said so.", "Oslo|Norwegian"),
        ("New Zealand has a Ministry of Health.", "New Zealand|Ministry of Health"),
        ("She is at the Karsk Institute of Technology.", "Karsk Institute of Technology"),
        ("We met Orla Venmark of Norway and Tobin.", "Orla Venmark|Norway|Tobin"),
        ("He saw Jan van den Berg and Ana de la Cruz.", "Jan van den Berg|Ana de la Cruz"),
        ("J. R. Brown met Alan B. Miller in St. Louis.", "J. R. Brown|Alan B. Miller|St. Louis"),
        ("NASA, the U.S. Navy and WHO use an iPhone.", "NASA|U.S. Navy|WHO|iPhone"),
        ("They thank Prime Minister Tobin Karsk and Dr. Lund.", "Prime Minister|Tobin Karsk|Lund"),
        ("Kenya's Tobin Karsk leads the People's Party.", "Kenya|Tobin Karsk|People's Party"),
        ("The Oslo-born Ida Lund-O'Hara flew on Apollo 8.", "Oslo|Ida Lund-O'Hara|Apollo 8"),
        ("RESULTS: Finally Zoë Ångström won.", "Zoë Ångström"),
        ("We met Zoe\u0308 Karsk.", "Zoe\u0308 Karsk"),
        ("Orla Venmark\nTobin Karsk\r\nIda Lund\tOslo", "Orla Venmark|Tobin Karsk|Ida Lund|Oslo"),
        ("so " * 20 + "said Orla\r\nVenmark\n\nOslo", "Orla\r\nVenmark|Oslo"),
    ],
)
def test_names(text, names):
    assert found(text) == [f"name:{name}" for name in names.split("|")]


@pytest.mark.parametrize(
    "span",
    [
        *(f"date:{d}" for d in ["4 May 1921", "July 21, 1998", "3rd of June", "January 2009"]),
        *(f"date:{d}" for d in ["1862", "1990s", "2020-01-31", "31.1.2020", "Sept. 4"]),
        *(f"number:{n}" for n in ["7", "-3.35", "1,200.5", "2 million", "0-439-17684-0", "12kg"]),
    ],
)
def test_numbers_and_dates(span):
    assert found(f"It was {span.partition(':')[2]}, they say.") == [span]


def test_terms_keep_their_own_words_and_no_others():
    others = [
        "They gave morphine to a man with heart failure and Parkinson's disease.",
        "Morphine is safe in heart failure, as is vitamin D3 in Parkinson's disease.",
        "She had morphine, and then vitamin D3.",
    ]
    text = "Morphine use led to renal failure, heart failure and 5-fluorouracil-induced ataxia."
    terms = ["Morphine", "renal failure", "heart failure", "5-fluorouracil", "ataxia"]
    assert found(text, others) == [f"term:{term}" for term in terms]
    assert found(others[1], others)[-2:] == ["term:vitamin D3", "name:Parkinson's disease"]


def test_another_language_uses_its_own_stop_words_and_counts():
    text = "Elle prend de la warfarine à Aix-en-Provence. La warfarine date de 1948."
    expected = ["term:warfarine", "name:Aix-en-Provence", "term:warfarine", "date:1948"]
    assert found(text, language="fr") == expected
    assert found("他于1921年加入NASA。", language="zh") == ["date:1921", "name:NASA"]


def test_a_finder_that_has_learned_nothing_still_works():
    finder = AutoSpans.learn([], "en")
    assert finder.find("") == []
    assert finder.find("Orla took warfarin.") == [(0, 4, "name"), (10, 18, "term")]


def test_random_texts_give_ordered_whole_words_and_the_same_after_pickling():
    pieces = """Orla Venmark New May of the de A I J U.S. St renal failure warfarin induced 7 1921
        3.5 million 's ' - – . , : ( ) / & İ ß é ² ½ 🙂 _ D3 RESULTS President""".split()  # noqa: SIM905
    gaps = [" "] * 8 + ["", "", "\n", "\r\n", "\n\n", "\t", "\xa0"]
    rng, total = random.Random(0), 0
    for _ in range(100):
        some = rng.sample(pieces, 12)
        texts = ["".join(rng.choice(some) + rng.choice(gaps) for _ in range(60)) for _ in range(4)]
        finder = AutoSpans.learn(texts[1:], "en")
        assert finder == AutoSpans.learn(texts[1:], "en")
        for text in texts:
            spans, last = finder.find(text), 0
            assert spans == pickle.loads(pickle.dumps(finder)).find(text)
            for start, end, kind in spans:
                span, last, before = text[start:end], end, last
                assert before <= start < end <= len(text)
                assert kind in ("name", "number", "date", "term")
                assert span == span.strip() and "\n\n" not in span and "\t" not in span
                for edge in {start, end} - {0, len(text)}:
                    assert not text[edge - 1 : edge + 1].isalnum(), (text, span)
            total += len(spans)
    assert total > 2000


@pytest.mark.parametrize("unit", ["Orla ", "a", "a-", "1,", "1", "A.", "Bank of ", " ", "renal "])
def test_endless_repeats_give_only_short_spans(unit):
    text = unit * 20_000
    spans = AutoSpans.learn([text], "en").find(text)
    assert max((end - start for start, end, _ in spans), default=0) < 200
