"""Picks false answers for facts, from the answers of other facts."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from data_prep.facts.fact import Fact, by_relation

_CONSIDERED = 200  # random facts of the relation, and as many of the whole set
_DOT_AFTER_INITIAL = re.compile(r"(?<=\b[^\W\d])\.")


def pick(
    facts: Sequence[Fact], count: int, seed: int, length: Callable[[Fact], int] | None = None
) -> Iterator[tuple[Fact, list[str]]]:
    """Yields each fact with up to `count` false answers. None names a true one, or part of one.

    They are objects of its relation, drawn by their frequency, since a rare one would give itself
    away. With `length`, those of the true answer's shape and length come first, and other
    relations fill up the list.
    """
    true: dict[tuple[str, str], set[str]] = defaultdict(set)
    for fact in facts:
        true[fact.relation, fact.topic].update(fact.answers)
    for relation, members in by_relation(facts).items():
        draws = random.Random(f"{seed} {relation}")
        for fact in members:
            pools = (members, facts) if length else (members,)
            others = [x for pool in pools for x in draws.sample(pool, min(len(pool), _CONSIDERED))]
            if length:
                others.sort(key=lambda other: _distance(fact, other, length))
            own, answers = true[relation, fact.topic], dict[str, None]()
            for answer in dict.fromkeys(each.object for each in others):
                if not any(mentions(answer, x) or mentions(x, answer) for x in own):
                    answers[answer] = None
                    if len(answers) == count:
                        break
            yield fact, list(answers)


def falsify(facts: Sequence[Fact], seed: int) -> Iterator[tuple[Fact, Fact | None]]:
    """Yields each fact with a false copy, if its relation has another object."""
    for fact, answers in pick(facts, 1, seed):
        yield fact, fact._replace(object=answers[0]) if answers else None


def _distance(fact: Fact, other: Fact, length: Callable[[Fact], int]) -> tuple[bool, bool, int]:
    has_other_shape = shape(other.object) != shape(fact.object)
    return other.relation != fact.relation, has_other_shape, abs(length(other) - length(fact))


def shape(text: str) -> str:
    """Tells numbers, names with a capital and plain words apart."""
    first = re.sub(r"^(the )?\W*", "", text)[:1]
    return "number" if first.isdigit() else "name" if first.isupper() else "word"


def mentions(text: str, name: str) -> bool:
    """Returns whether `text` has the words of `name`, in any letter case. A.C. equals AC."""
    plain = (_DOT_AFTER_INITIAL.sub("", each).casefold() for each in (text, name))
    words, wanted = (" ".join(re.findall(r"\w+", each)) for each in plain)
    return f" {wanted} " in f" {words} "
