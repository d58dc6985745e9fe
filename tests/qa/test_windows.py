"""Gold positions, fed through windows and decoding, come back as the gold text."""

import functools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.common import tokenizer
from kgplm_jax.qa import datasets, decoding
from kgplm_jax.qa.datasets import QuestionSet
from kgplm_jax.qa.files import Context, Question
from kgplm_jax.qa.scoring import scores
from kgplm_jax.qa.settings import ReadingConfig
from kgplm_jax.qa.windows import PairTemplate, Windows
from kgplm_jax.training import packing

MODELS = ["roberta-base", "bert-base-cased"]
load = functools.cache(tokenizer.load)
plain = functools.cache(tokenizer.for_plain_text)
WORDS = st.sampled_from(
    ["Zoë", "naïve", "😀", "👩‍🔬", "東京", "[SEP]", "</s>", "a", "Oslo", "3.5%", "e\u0301"]
)
SPACES = st.sampled_from([" ", " ", "  ", "\n", "\t", "\xa0", "\r\n", " \u2009"])


def oracle(windows):
    return enumerate(10.0 * window.targets for window in windows)


@pytest.fixture(autouse=True, scope="module")
def one_copy_of_each_tokenizer():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokenizer, "for_plain_text", plain)
        yield


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(SPACES, WORDS), min_size=1, max_size=12), st.integers(1, 30), st.data())
def test_any_answer_comes_back(name, parts, repeats, data):
    parts = parts * repeats
    first = data.draw(st.integers(0, len(parts) - 1))
    last = min(first + data.draw(st.integers(0, 1)), len(parts) - 1)
    ends = np.cumsum([len(space + word) for space, word in parts]).tolist()
    context, place = "".join(map("".join, parts)), (ends[first] - len(parts[first][1]), ends[last])
    gold = context[slice(*place)]
    asked = Question("1", "Which? " * data.draw(st.integers(1, 9)), (gold,), place)
    questions = QuestionSet.in_memory([Context(context, [asked])], load(name))
    reading, frame = (
        ReadingConfig(length=96, stride=20, question_length=8),
        PairTemplate.of(load(name)),
    )
    (found,) = decoding.find(oracle, questions, frame, reading)
    # BERT drops a combining mark from its offsets, and so from the answer.
    assert found.text == gold or (name.startswith("bert") and found.text + "\u0301" == gold)
    windows = Windows(questions, frame, reading)
    assert [len(windows[n].tokens) for n in range(len(windows))] == windows.lengths.tolist()
    assert windows.lengths.max() <= 96
    assert windows.start.tolist() == [20 * n for n in range(len(windows))]


@pytest.mark.parametrize("name", MODELS)
def test_a_window_is_the_tokenizers_own_pair(name):
    context, asked = "Oslo is in Norway.", "Where is Oslo?"
    questions = QuestionSet.in_memory([Context(context, [Question("1", asked)])], load(name))
    window = Windows(questions, PairTemplate.of(load(name)), ReadingConfig())[0]
    expected = load(name)(asked, context, return_token_type_ids=True)
    assert window.tokens.tolist() == expected["input_ids"]
    assert window.types.tolist() == expected["token_type_ids"]
    assert window.targets.argmax(0).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "file"), [*((name, "SQuAD-dev.jsonl.gz") for name in MODELS), (MODELS[0], "Search*")]
)
def test_real_answers_come_back(real_data, name, file):
    (questions,) = datasets.read_sets(str(real_data / "mrqa" / file), load(name))
    found = decoding.find(oracle, questions, PairTemplate.of(load(name)), ReadingConfig())
    fits = np.flatnonzero(questions.column("last") - questions.column("first") < 30)
    gold = questions.questions["answers"].take(fits).to_pylist()
    assert not questions.faults and len(fits) > 0.99 * len(questions)
    assert scores([found[n] for n in fits], gold, False)["exact_match"] >= 99


def test_no_answer_takes_the_lowest_window_and_a_start_its_most_central():
    words = load(MODELS[0])
    passage = Context(" ".join(map(str, range(30))), [Question("1", "What")])
    logits = np.zeros((2, 25, 2))  # windows over the numbers 0 to 19 and 10 to 29
    logits[:, 0] = [[5], [1]]
    logits[0, 4 + 18] = 9  # at its window's edge
    logits[1, 4 + 12] = 2
    questions, reading = (
        QuestionSet.in_memory([passage], words),
        ReadingConfig(length=25, stride=10),
    )
    logits[0, 4 + 18, 1] = 0
    (found,) = decoding.find(
        lambda _: enumerate(logits), questions, PairTemplate.of(words), reading
    )
    assert found[:2] == ("22", 2 - 4)


@given(st.lists(st.integers(1, 32), min_size=1, max_size=60))
@settings(deadline=None, derandomize=True, database=None)
def test_packing_places_each_example_once(lengths):
    rows = packing.arrange(lengths, 32)
    assert sorted(number for row in rows for number in row) == list(range(len(lengths)))
    sizes = sorted(sum(lengths[number] for number in row) for row in rows)
    assert sizes[-1] <= 32 and (len(rows) == 1 or sizes[0] + sizes[1] > 32)


@pytest.mark.parametrize("length", [16, 40, 64, 128, 160, 384])
def test_every_answer_lies_whole_in_a_window_and_comes_back_or_is_counted(length):
    rng, words = random.Random(length), load(MODELS[0])
    passages, sizes = [], [rng.choice([1, 30, 45, rng.randint(1, 30)]) for _ in range(150)]
    for size in sizes:  # each word is one token
        first = rng.randrange(2 * length)
        parts = ["a"] * first + ["b"] * size + ["c"] * rng.choice([0, 1, length])
        place = 2 * first, 2 * (first + size) - 1
        passages.append(Context(" ".join(parts), [Question("1", "What", ("b",), place)]))
    questions, frame = QuestionSet.in_memory(passages, words), PairTemplate.of(words)
    reading = ReadingConfig(length=length, question_length=8)
    windows = Windows(questions, frame, reading, training=True)
    targets = [windows[number].targets for number in range(len(windows))]
    held = {windows.question[number] for number, each in enumerate(targets) if not each[0].any()}
    assert held == set(windows.question)
    assert len(held) + sum(windows.faults.values()) == len(sizes)
    found = decoding.find(oracle, questions, frame, reading)
    for number, size in enumerate(sizes):
        if size <= min(30, (length - 5) // 2):
            assert number in held and found[number].text == " ".join("b" * size)


def test_the_usual_windows_advance_by_the_whole_stride():
    words = load(MODELS[0])
    questions = QuestionSet.in_memory([Context("a " * 700, [Question("1", "b " * 99)])], words)
    for reading in (ReadingConfig(), ReadingConfig(answer_length=384)):
        assert Windows(questions, PairTemplate.of(words), reading).start[1] == 128


@pytest.mark.parametrize(
    "marked",
    [
        "The rate rose (by <5%>), they said.",
        "It rose by <5%>.",
        "It was cheap (<$5>).",
        "They sang <Help (live)>, twice.",
        'She said "<Help!>" and left.',
        'He read <"Ulysses">.',
        "It is in the <U.S.>, he said.",
        "He wrote <Wait...> and left.",
        "We use <C++>, mostly.",
    ],
)
def test_punctuation_that_shares_a_token_with_the_answer_is_left_out(marked):
    words, context = load(MODELS[0]), marked.replace("<", "").replace(">", "")
    place = marked.index("<"), marked.index(">") - 1
    questions = QuestionSet.in_memory(
        [Context(context, [Question("1", "?", ("x",), place)])], words
    )
    (found,) = decoding.find(oracle, questions, PairTemplate.of(words), ReadingConfig())
    assert found.text == context[slice(*place)]
