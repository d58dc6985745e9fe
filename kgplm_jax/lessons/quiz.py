"""Holds some wordings out of training, for a user who has no facts to test on.

Only a wording that is never trained can show what was learnt. A fact with several wordings spares
the one that is least like the others. A sentence of the text has no second wording.
"""

import functools
import operator
import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from data_prep.facts.fact import MASK, Facts, split_at_gaps
from data_prep.facts.files import cloze_facts
from kgplm_jax.lessons.statement import Statement, Wording, spans_of, text_of

TRAINED, OTHER_WORDINGS = "trained_sentences", "other_wordings"
BY_STATUS = {"new": "new_facts", "kept": "kept_facts", "corrected": "corrected_facts"}
NEARBY = "nearby_beliefs"
SETS = TRAINED, OTHER_WORDINGS, NEARBY, *BY_STATUS.values()  # no user's set has these names

_QUESTIONS = 100  # at most, in each set
_LEAST_WORDINGS, _LEAST_WORDS = 3, 3


def make(statements: Sequence[Statement], seed: int) -> tuple[Facts | None, list[Statement]]:
    """Returns the quiz, and the statements without the wordings that it holds out."""
    draws, kept = random.Random(seed), list(statements)
    copies = Counter(text_of(wording) for each in statements for wording in each.wordings)
    sets: dict[str, list[tuple[str, str]]] = defaultdict(list)
    is_further = any(each.status != "new" for each in statements)
    order = draws.sample(range(len(kept)), len(kept))
    for number in sorted(order, key=lambda n: kept[n].status != "corrected"):  # those are few
        statement = kept[number]
        can_spare = statement.is_paraphrased and len(statement.wordings) >= _LEAST_WORDINGS
        if can_spare and len(sets[OTHER_WORDINGS]) < _QUESTIONS:
            wording, *others = _least_alike_first(statement.wordings)
            taught = {statement.answer or x.text for each in others for x in spans_of(each)}
            found = [each for each in _questions(wording) if each[1] in taught][
                -1 if statement.answer else 0 :
            ]
            if found and copies[text_of(wording)] == 1:
                sets[OTHER_WORDINGS].append(draws.choice(found))
                sets[BY_STATUS[statement.status]] += sets[OTHER_WORDINGS][-1:] * is_further
                kept[number] = statement._replace(wordings=tuple(others))
        elif len(sets[TRAINED]) < _QUESTIONS and not statement.answer:
            found = _questions(draws.choice(statement.wordings))
            sets[TRAINED] += draws.sample(found, bool(found))
    return joined(*(cloze_facts(sets[name], name) for name in SETS if sets[name])), kept


def joined(*sets: Facts | None) -> Facts | None:
    return functools.reduce(operator.or_, found) if (found := list(filter(None, sets))) else None


def _least_alike_first(wordings: Sequence[Wording]) -> list[Wording]:
    words = [set(re.findall(r"\w+", text_of(each).casefold())) for each in wordings]
    likeness = [max(len(x & y) / len(x | y | {""}) for y in words if y is not x) for x in words]
    first = likeness.index(min(likeness))
    return [wordings[first], *wordings[:first], *wordings[first + 1 :]]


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
