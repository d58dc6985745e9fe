"""Makes questions from the statements, for a user who has no facts to test on.

Only a wording that is never trained can show what was learnt. Rules cannot write one that really
differs from the text, so that set needs given or written statements. Its facts are still taught, in
their other wordings, as often as all others.
"""

import functools
import operator
import random
from collections import Counter
from collections.abc import Sequence

from kgplm_jax.facts.fact import MASK, Facts, split_at_gaps
from kgplm_jax.facts.files import cloze_facts
from kgplm_jax.teaching.statements.statement import Statement, Wording, spans_of, text_of

TRAINED, OTHER_WORDINGS = "trained_sentences", "other_wordings"

_QUESTIONS = 100  # at most, in each set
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
    made = [cloze_facts(questions, name) for name, questions in sets.items() if questions]
    return functools.reduce(operator.or_, made) if made else None, kept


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
