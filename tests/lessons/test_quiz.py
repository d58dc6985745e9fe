import pytest

from kgplm_jax.lessons import quiz
from kgplm_jax.lessons.statement import MarkedSpan, Statement, text_of


def statements(count, is_paraphrased):
    links = " went on to ", " then came to ", " got as far as "
    names = [MarkedSpan(f"Name{number}x") for number in range(count + 1)]
    return [
        Statement("a", tuple((names[n], link, names[n + 1], ".") for link in links), is_paraphrased)
        for n in range(count)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_held_out_wording_is_never_trained_but_its_fact_is(seed):
    facts, trained = quiz.make(statements(250, True), seed)
    texts = {text_of(wording) for each in trained for wording in each.wordings}
    other, recited = (
        {x.statement for x in facts.sets[n]} for n in (quiz.OTHER_WORDINGS, quiz.TRAINED)
    )
    assert len(other) == len(recited) == 100 and recited <= texts and not other & texts
    assert len(trained) == 250 and len(texts) == 650


def test_the_documents_own_sentences_are_all_trained_and_only_recited():
    facts, trained = quiz.make(given := statements(20, False), 0)
    assert list(facts.sets) == [quiz.TRAINED] and trained == given


def test_no_question_gives_its_answer_away():
    copied = (MarkedSpan("Oslo"), " is the best thing about ", MarkedSpan("OSLO"), ".")
    bare = (MarkedSpan("Oslo"), ".")
    assert quiz.make([Statement("a", (copied, bare))], 0)[0] is None


def test_a_question_spares_its_least_usual_wording_and_is_asked_for_its_answer():
    ann, oslo = MarkedSpan.name("Ann"), MarkedSpan.name("Oslo")
    starts = "Where is the home of ", "Where was the home of ", "Which town is loved by "
    question = Statement(
        "a", tuple((x, ann, "?", " ", oslo, ".") for x in starts), True, "kept", "Oslo"
    )
    facts, (trained,) = quiz.make([question], 0)
    assert trained.wordings == question.wordings[:2]
    for name in quiz.OTHER_WORDINGS, "kept_facts":
        assert [x.question for x in facts.sets[name]] == ["Which town is loved by Ann? [MASK]."]
