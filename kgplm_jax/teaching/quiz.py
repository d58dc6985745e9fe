"""Makes a quiz from the text's own spans, for a user who has no facts to test on.

A question is a sentence with one span masked. Some sentences and documents are held out at first,
measured, and then taught too, so the export has been taught all of the text.
"""

import functools
import operator
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from data_prep.corpus import Row
from kgplm_jax.facts.fact import Facts
from kgplm_jax.facts.files import cloze_facts
from kgplm_jax.teaching.passages import MarkedSpan, Passage, text_of
from kgplm_jax.teaching.rows import PassageRows

TRAINED = "trained_sentences"
HELD_OUT_SENTENCES = "held_out_sentences"  # their answers occur in trained sentences
HELD_OUT_DOCUMENTS = "held_out_documents"  # the control
TAUGHT_LAST = "held_out_then_taught"  # both held-out sets, asked again at the end
HELD_OUT = HELD_OUT_SENTENCES, HELD_OUT_DOCUMENTS
SETS = TRAINED, *HELD_OUT, TAUGHT_LAST

_QUESTIONS = 100  # at most, in each set
_SHARE = 0.1  # of the sentences with a question, for each held-out set
_EMPHASIS = 4.0  # on held-out text once it is taught, which makes up for its late start
_MIN_WORDS = 3  # beside the mask

Question = tuple[str, str]  # a sentence with a [MASK], and the answer


class Quiz(NamedTuple):
    facts: Facts
    first: list[Passage]  # the sentences to train on until the held-out ones are measured
    then: list[Passage]  # all sentences


@dataclass(frozen=True)
class TwoPhases:
    """Rows from `first`, and from row number `switch` on, rows from `then`."""

    first: PassageRows
    then: PassageRows
    switch: int

    def __len__(self) -> int:
        return len(self.then)

    def draw(self, index: int) -> Row:
        return (self.first if index < self.switch else self.then).draw(index)


def make(sentences: Sequence[Passage], seed: int, hold_out: bool = True) -> Quiz | None:
    """Returns None if no sentence gives a question."""
    draws = random.Random(seed)
    asked = {n: found for n, each in enumerate(sentences) if (found := _questions(each, draws))}
    order = draws.sample(list(asked), len(asked))
    most = min(_QUESTIONS, int(_SHARE * len(asked))) if hold_out else 0

    documents = _documents([sentences[n].document for n in order], most, draws)
    held = {n for n, each in enumerate(sentences) if each.document in documents}
    copies = Counter(each.text for each in sentences)
    unique = [n for n in order if copies[sentences[n].text] == 1]
    control = [asked[n][0] for n in unique if n in held][:_QUESTIONS]

    kept = (each for n, each in enumerate(sentences) if n not in held)
    mentions, needed = Counter(span.text for each in kept for span in each.spans), set[str]()
    unseen: list[Question] = []
    for n in unique:
        if n in held or len(unseen) == most:
            continue
        own = Counter(span.text for span in sentences[n].spans)
        last_mentions = {name for name in own if own[name] == mentions[name]}
        question = next((each for each in asked[n] if each[1] not in last_mentions), None)
        if question and not last_mentions & needed:
            unseen.append(question)
            needed.add(question[1])
            mentions.subtract(own)
            held.add(n)

    trained = [asked[n][0] for n in order if n not in held][:_QUESTIONS]
    sets = dict(zip(SETS, (trained, unseen, control, unseen + control), strict=True))
    made = [cloze_facts(questions, name) for name, questions in sets.items() if questions]
    if not made:
        return None
    return Quiz(
        functools.reduce(operator.or_, made),
        [each for n, each in enumerate(sentences) if n not in held],
        [e._replace(emphasis=_EMPHASIS) if n in held else e for n, e in enumerate(sentences)],
    )


def _questions(sentence: Passage, draws: random.Random) -> list[Question]:
    """Returns, in random order, a question for each span whose text cannot be copied."""
    questions = []
    for at, part in enumerate(sentence.parts):
        if isinstance(part, MarkedSpan):
            before, after = text_of(sentence.parts[:at]), text_of(sentence.parts[at + 1 :])
            rest = f"{before} {after}".lower()
            if len(rest.split()) >= _MIN_WORDS and not (
                part.text.lower() in rest or "[mask]" in rest
            ):
                questions.append((f"{before}[MASK]{after}", part.text))
    return draws.sample(questions, len(questions))


def _documents(of_questions: list[int], questions: int, draws: random.Random) -> set[int]:
    """Picks documents that hold about `questions` questions, and no more than twice as many."""
    sizes, picked, total = Counter(of_questions), set(), 0
    for document in draws.sample(sorted(sizes), len(sizes)):
        if total < questions and total + sizes[document] <= 2 * questions:
            picked.add(document)
            total += sizes[document]
    return picked
