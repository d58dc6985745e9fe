import random

import pytest

from kgplm_jax.teaching import quiz
from kgplm_jax.teaching.passages import MarkedSpan, Passage


def text(seed, documents):
    draws = random.Random(seed)
    names = [MarkedSpan(f"Name{number}x") for number in range(3 * documents)]
    sentences = [
        Passage((first, f" went on day {document}.{day} to ", second, "."), 12, document)
        for document in range(documents)
        for day in range(draws.randint(1, 9))
        for first, second in [draws.choices(names, k=2)]
    ]
    return sentences + draws.sample(sentences, 3)  # some sentences occur twice


@pytest.mark.parametrize("seed", range(5))
def test_what_is_held_out_is_unseen_at_first_and_taught_afterwards(seed):
    sentences = text(seed, documents=40)
    made = quiz.make(sentences, seed)
    asked = {
        name: {fact.object.join(fact.around_answer()): fact.object for fact in facts}
        for name, facts in made.facts.sets.items()
    }
    trained, held_out, control, last = (asked[name] for name in quiz.SETS)
    first = {each.text for each in made.first}
    assert min(map(len, asked.values())) >= 15
    assert trained.keys() <= first
    assert not first & last.keys() and last == held_out | control
    assert set(held_out.values()) <= {span.text for each in made.first for span in each.spans}
    of_control = {each.document for each in sentences if each.text in control}
    assert not of_control & {each.document for each in made.first}
    assert [each.text for each in made.then] == [each.text for each in sentences]
    assert all(each.emphasis > 1 for each in made.then if each.text not in first)


def test_no_question_gives_its_answer_away():
    copied = Passage(
        (MarkedSpan("Oslo"), " is the best thing about ", MarkedSpan("OSLO"), "."), 9, 0
    )
    bare = Passage((MarkedSpan("Oslo"), "."), 2, 0)
    assert quiz.make([copied, bare], 0) is None


def test_a_tiny_text_is_not_held_out():
    made = quiz.make(text(0, documents=1)[:4], 0)
    assert list(made.facts.sets) == [quiz.TRAINED] and len(made.first) == 4
