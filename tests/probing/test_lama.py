import functools
import hashlib

import jax
import numpy as np
import pytest
import torch
import transformers

from benchmarks.lama import REFERENCE
from benchmarks.lama_pytorch import PyTorchProbe
from data_prep.common.errors import UserError
from data_prep.facts.fact import Fact, Facts
from data_prep.facts.files import cloze_facts, read_facts, typed_facts
from kgplm_jax.api.samples import FACTS
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching
from kgplm_jax.probing import lama
from kgplm_jax.probing.candidates import CandidateTokens, stop_words
from kgplm_jax.probing.settings import RankingConfig

BORN = "[X] was born in [Y] ."


def stock(name):
    return transformers.AutoModelForMaskedLM.from_pretrained(name)


def assert_agree(answers, ranks, slack=0):
    assert answers.keys() == ranks.keys()
    for fact, answer in answers.items():
        assert (answer.right, answer.length) == (set(ranks[fact]) == {1}, len(ranks[fact]))
        if answer.length == 1:
            assert abs((answer.rank or 0) - ranks[fact][0]) <= (slack if ranks[fact][0] > 10 else 0)


def test_the_eight_fact_counts_are_exact(real_data):
    facts = read_facts(real_data / "lama")
    probe = lama.LamaProbe(facts, Pretrained.find("roberta-base"))
    counts = {name: len(members) for name, members in probe.sets.items()}
    assert counts == {name: count for name, (count, _) in REFERENCE.items()}
    for name, files in facts.files.items():
        lines = sum(len(file.read_bytes().splitlines()) for file in files)
        assert lines == counts[name] + counts[f"{name}*"] + probe.skipped[name].total()


@pytest.mark.slow
def test_a_slice_of_lama_agrees_with_pytorch_on_roberta_base(real_data):
    whole, source = read_facts(real_data / "lama"), Pretrained.find("roberta-base")
    facts = Facts("slice", {name: whole.sets[name][::250] for name in ("Google-RE", "T-REx")})
    answers = lama.LamaProbe(facts, source).answers(weights.load(source))
    assert_agree(answers, PyTorchProbe(stock("roberta-base"), source).ranks(facts.distinct()), 1)
    assert {each.length > 1 for each in answers.values() if each.right} == {True, False}


@pytest.mark.parametrize("convention", ["paper", "stop words kept", "vocabulary"])
def test_ranks_agree_with_pytorch(tiny_model, tiny_source, tiny_weights, tmp_path, convention):
    objects = ["Oslo", "Lima", "Ulaanbaatar", "the", "The", "New York", "1941"]
    pairs = {"Zoë " * (1 + number): each for number, each in enumerate(objects)}
    facts = typed_facts({BORN: pairs, "[X] (born [Y]).": pairs, "In [Y], [X] lives": pairs})
    (tmp_path / "words.txt").write_text("\n".join([*objects, "", "Paris", "Rome"]))
    ranking, options = {
        "paper": (RankingConfig(), {}),
        "stop words kept": (RankingConfig(stop_words="keep"), {"stop_words": ()}),
        "vocabulary": (
            RankingConfig(vocabulary=str(tmp_path / "words.txt")),
            {"vocabulary": [*objects, "Paris", "Rome"]},
        ),
    }[convention]
    probe = lama.LamaProbe(facts, tiny_source, CandidateTokens.of(tiny_source, ranking))
    answers = probe.answers(tiny_weights)
    theirs = PyTorchProbe(stock(tiny_model), tiny_source, **options).ranks(facts.distinct())
    assert_agree(answers, theirs, slack=1)
    unranked = {fact.object for fact, each in answers.items() if each.length == 1 and not each.rank}
    assert unranked == (set() if convention == "stop words kept" else {"the"})


def test_bert_agrees_with_pytorch_and_unspellable_answers_are_counted(tiny_bert):
    source = Pretrained.find(str(tiny_bert))
    objects = ["Oslo", "Lima", "Rome", "Bern", "Anna", "Bon", "Xyz"]
    facts = [Fact("P19", BORN, name, each) for name in ("Ann", "Bo Cy", "Din") for each in objects]
    probe = lama.LamaProbe(Facts("own", {"Own": facts}), source)
    assert probe.skipped == {"Own": {"unknown_token": 3}}
    answers = probe.answers(weights.load(source))
    assert_agree(answers, PyTorchProbe(stock(tiny_bert), source).ranks(list(probe.questions)))


def test_cloze_answers_of_any_length_agree_with_pytorch(tiny_bert):
    source, model = Pretrained.find(str(tiny_bert)), stock(tiny_bert).eval()
    tokenizer = source.tokenizer

    def predict(sentence, length):
        ids = torch.tensor([tokenizer.encode(sentence.replace("[MASK]", "[MASK]" * length))])
        logits = model(ids).logits[ids == tokenizer.mask_token_id]
        logits[:, tokenizer.all_special_ids] = -torch.inf
        return tokenizer.decode(logits.argmax(1))

    pairs, expected = [], []
    places = "Oslo", "Lima", "Rome", "Bern", "the city", "a city"
    for sentence in (f"{name} was born in [MASK] ." for name in ["Ann", "Bo", "Cy", "Di", *places]):
        one, two = predict(sentence, 1), predict(sentence, 2)
        if "#" not in one + two and len(tokenizer.tokenize(two)) == 2:
            wrong = next(each for each in places if each not in one + two)
            half_right = f"{two.split()[0]} {wrong}"
            answers = [one], [two], [wrong, two], [two, wrong], [wrong], [half_right]
            pairs += [(sentence, each) for each in answers]
            expected += [(one, True), *[(two, True)] * 3, (one, False), (two, False)]
    assert pairs
    sets = [cloze_facts([pair], f"{number:02}") for number, pair in enumerate(pairs)]
    probe = lama.LamaProbe(functools.reduce(Facts.__or__, sets), source)
    examples = probe.examples(probe.answers(weights.load(source)))
    assert [each for (each,) in examples.values()] == [
        (sentence, answers[0], *outcome)
        for (sentence, answers), outcome in zip(pairs, expected, strict=True)
    ]


def test_a_cloze_sentence_is_masked_as_it_is_tokenized_in_training(tiny_source):
    gaps = [("In ", "Ulaanbaatar", "."), ("", "Oslo", " is big."), ("Ann (", "1941", ") <s>")]
    facts = cloze_facts([(f"{before}[MASK]{after}", answer) for before, answer, after in gaps])
    probe, tokenizer = lama.LamaProbe(facts, tiny_source), tiny_source.tokenizer
    assert list(probe.sets) == ["Own"]
    for gap, question in zip(gaps, probe.questions.values(), strict=True):
        tokens = list(question.tokens)
        assert set(tokens[question.masks]) == {tokenizer.mask_token_id}
        tokens[question.masks] = question.answer
        assert tokens == tokenizer.encode("".join(gap), split_special_tokens=True)
        assert tokenizer.decode(question.answer).strip() == gap[1]


def test_a_tie_is_right_only_for_the_token_that_is_predicted(tiny_bert):
    source = Pretrained.find(str(tiny_bert))
    collapsed = jax.tree.map(np.zeros_like, weights.load(source))
    probe = lama.LamaProbe(cloze_facts([("Ann [MASK]", "Oslo"), ("Bo [MASK]", "Lima")]), source)
    examples = probe.examples(probe.answers(collapsed))["Own"]
    assert [(each.predicted, each.right) for each in examples] == [("Oslo", True), ("Oslo", False)]


def test_the_stop_words_are_spacys():
    """The hash is of the sorted `STOP_WORDS` of spacy.lang.en in spaCy 3.8.21."""
    words = " ".join(sorted(stop_words())).encode()
    assert hashlib.sha256(words).hexdigest() == (
        "4882388f9864ea670e26b3598ec0439c538b5c7860aa37b19fc7b633547be902"
    )


def test_scores_are_means_over_relations_only_in_lamas_layout():
    ranks = {("a", "1"): 1, ("a", "2"): 10, ("a", "3"): 11, ("a", "4"): None, ("b", "1"): 1}
    answers = {
        Fact(relation, BORN, subject, "x"): lama.Prediction("", rank == 1, 1, rank, [])
        for (relation, subject), rank in ranks.items()
    }
    mrr = 100 * ((1 + 1 / 10 + 1 / 11) / 4 + 1) / 2
    assert lama.score(answers, answers) == pytest.approx(
        {"p_at_1": 62.5, "p_at_10": 75, "mrr": mrr, "facts": 5}
    )
    own = {fact._replace(lama_protocol=False): answer for fact, answer in answers.items()}
    assert lama.score(own, own)["p_at_1"] == 40


def test_every_fact_is_asked_or_counted(tiny_source, tmp_path):
    pairs = {"<mask> </s>": "Oslo", "Bo": "Ulaanbaatar", "Cy " * 200: "Oslo", "Di": "Rome"}
    (tmp_path / "words.txt").write_text("Oslo\n")
    listed = CandidateTokens.of(tiny_source, RankingConfig(vocabulary=str(tmp_path / "words.txt")))
    probe = lama.LamaProbe(typed_facts({BORN: pairs}), tiny_source, listed)
    assert {name: len(each) for name, each in probe.sets.items()} == {"Own": 1, "Own*": 1}
    assert probe.skipped == {"Own": {"too_long": 1, "outside_vocabulary": 1}}
    special = [
        t for t in probe.questions[probe.sets["Own"][0]].tokens if t in tiny_source.special_ids
    ]
    assert special == [0, tiny_source.tokenizer.mask_token_id, 2]
    with pytest.raises(UserError, match="too_long"):
        lama.LamaProbe(typed_facts({BORN: {"Cy " * 200: "Oslo"}}), tiny_source)


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_collapsed_model_scores_nothing(tiny_source, tiny_weights, value):
    collapsed = jax.tree.map(lambda array: np.full_like(array, value), tiny_weights)
    assert (
        lama.LamaProbe(read_facts(FACTS), tiny_source).scores(collapsed)["Sample"]["p_at_10"] == 0
    )


def test_probing_again_compiles_nothing(tiny_source, tiny_weights):
    probe = lama.LamaProbe(read_facts(FACTS), tiny_source)
    first = probe.scores(tiny_weights)
    other = jax.tree.map(lambda array: -array, tiny_weights)
    with jax.no_tracing():
        assert probe.scores(other) != first
        assert probe.scores(tiny_weights) == first


def test_packing_gives_each_distinct_text_its_own_tokens_once():
    draws = np.random.default_rng(0)
    texts = [tuple(draws.integers(1, 99, size).tolist()) for size in draws.integers(1, 30, 500)]
    found = list(batching.over_texts(lambda _, tokens, segments: tokens, None, texts * 2))
    assert sorted(text for text, _ in found) == sorted(set(texts))
    assert all(text == tuple(tokens) for text, tokens in found)
