"""Makes questions from the statements, for a user who has no facts to test on.

Only a wording that is never trained can show what was learnt. Given or written statements can spare
one: their facts are still taught, in their other wordings, as often as all others. A sentence of
the text has no second wording, so it is asked by keywords, as in "As for Kelbrin, first director:
[MASK]."
"""

import functools
import operator
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from data_prep.facts.fact import MASK, Facts, split_at_gaps
from data_prep.facts.files import cloze_facts
from data_prep.matching.terms import COMMON
from data_prep.matching.words import per_million
from kgplm_jax.asking.questions import Question
from kgplm_jax.lessons.statement import (
    FUNCTION_WORD,
    MarkedSpan,
    Statement,
    Wording,
    spans_of,
    split_context,
    text_of,
)

TRAINED, OTHER_WORDINGS = "trained_sentences", "other_wordings"
KEYWORDS = "keyword_questions"
BY_STATUS = {"new": "new_facts", "kept": "kept_facts", "corrected": "corrected_facts"}
NEARBY = "nearby_beliefs"
SETS = (
    TRAINED,
    OTHER_WORDINGS,
    KEYWORDS,
    NEARBY,
    *BY_STATUS.values(),
)  # no user's set has these names

_QUESTIONS = 100  # at most, in each set
_KEYWORDS = 2  # in a question
_WORD = re.compile(r"\b[a-z]{3,}\b")
_LEAST_WORDINGS, _LEAST_WORDS = 3, 3


def make(statements: Sequence[Statement], seed: int) -> tuple[Facts | None, list[Statement]]:
    """Returns the quiz, and the statements without the wordings that it holds out."""
    draws, kept = random.Random(seed), list(statements)
    copies = Counter(text_of(wording) for each in statements for wording in each.wordings)
    sets: dict[str, list[tuple[str, str]]] = {OTHER_WORDINGS: [], TRAINED: []}
    for number in draws.sample(range(len(kept)), len(kept)):
        statement = kept[number]
        wording, *others = draws.sample(statement.wordings, len(statement.wordings))
        can_spare = statement.is_paraphrased and len(statement.wordings) >= _LEAST_WORDINGS
        if can_spare and len(sets[OTHER_WORDINGS]) < _QUESTIONS and copies[text_of(wording)] == 1:
            taught = {span.text for each in others for span in spans_of(each)}
            if found := [each for each in _questions(wording) if each[1] in taught]:
                sets[OTHER_WORDINGS].append(draws.choice(found))
                kept[number] = statement._replace(wordings=tuple(others))
        elif len(sets[TRAINED]) < _QUESTIONS and (found := _questions(wording)):
            sets[TRAINED].append(draws.choice(found))
    return joined(*(cloze_facts(own, name) for name, own in sets.items() if own)), kept


def joined(*sets: Facts | None) -> Facts | None:
    return functools.reduce(operator.or_, found) if (found := list(filter(None, sets))) else None


def keyword_sets(statements: Sequence[Statement], seed: int) -> Facts | None:
    """Returns a set about all statements and, in a further lesson, one for each status."""
    sets = {KEYWORDS: keyword_questions(statements, seed)}
    if any(each.status != "new" for each in statements):
        for status, name in BY_STATUS.items():
            own = [each for each in statements if each.status == status]
            sets[name] = keyword_questions(own, seed)[: _QUESTIONS // 2]
    pairs = {name: [(x.text, list(x.answers)) for x in own] for name, own in sets.items()}
    return joined(*(cloze_facts(own, name) for name, own in pairs.items() if own))


def keyword_questions(statements: Sequence[Statement], seed: int) -> list[Question]:
    answers: dict[str, dict[str, None]] = defaultdict(dict)
    draws = random.Random(seed)
    for statement in draws.sample(statements, min(len(statements), 20 * _QUESTIONS)):
        for question, answer in _by_keywords(statement.wordings[0]):
            answers[question][answer] = None
    chosen = draws.sample(list(answers), min(len(answers), _QUESTIONS))
    return [Question(each, tuple(answers[each])) for each in chosen]


def _by_keywords(wording: Wording) -> Iterator[tuple[str, str]]:
    """Asks for each name by the statement's first other one, and the words before it."""
    context, own = split_context(wording)
    headings = reversed(spans_of(context))
    cues = [x.text for x in spans_of(own) if x.type not in ("term", "number", "date")]
    cues += [x.text for x in headings if " " in x.text or per_million(x.text.lower()) < COMMON]
    for at, part in enumerate(own):
        if isinstance(part, MarkedSpan) and part.type != "term":
            cue = next((x for x in cues if x not in part.text and part.text not in x), None)
            words = _keywords(own[:at])[-_KEYWORDS:] or _keywords(own[at + 1 :])[:_KEYWORDS]
            if cue and words and len(split_at_gaps(cue)) == 1:
                yield f"As for {cue}, {' '.join(words)}: {MASK}.", part.text


def _keywords(parts: Wording) -> list[str]:
    plain = " ".join(text_of([x]) for x in parts if isinstance(x, str) or x.type == "term")
    return [word for word in _WORD.findall(plain) if per_million(word) < FUNCTION_WORD]


def _questions(wording: Wording) -> list[tuple[str, str]]:
    """Returns a cloze sentence and its answer for each span whose text cannot be copied."""
    questions = []
    for at, part in enumerate(wording):
        if not isinstance(part, str):
            before, after = text_of(wording[:at]), text_of(wording[at + 1 :])
            rest = f"{before} {after}".lower()
            is_clear = part.text.lower() not in rest and len(split_at_gaps(rest)) == 1
            if is_clear and len(rest.split()) >= _LEAST_WORDS:
                questions.append((f"{before}{MASK}{after}", part.text))
    return questions
