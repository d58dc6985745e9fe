"""A fact as a multiple-choice question, and sets of such questions. Does not import JAX."""

import copy
import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec

from data_prep.common.errors import UserError
from data_prep.facts.fact import Fact, Facts, Skipped, by_relation

ANY_RELATION = ""

Gap = tuple[str, str]  # a statement's text before the answer, and after it
AnswerLists = Mapping[str, Sequence[str]]  # by relation in lower case, or for ANY_RELATION


class Question(NamedTuple):
    relation: str
    subject: str
    object: str
    gaps: tuple[Gap, ...]  # one for each template
    answers: tuple[str, ...]  # the possible answers, which a relation's questions share
    true: tuple[int, ...]  # the indices of the answers that count as right
    majority: int  # the index of the answer that is right most often in the relation

    def keeping(self, kept: Sequence[int]) -> "Question":
        """Returns the question with only the answers whose indices are `kept`."""
        true = tuple(new for new, old in enumerate(kept) if old in self.true)
        majority = kept.index(self.majority) if self.majority in kept else -1
        return self._replace(
            answers=tuple(self.answers[n] for n in kept), true=true, majority=majority
        )


@dataclass(frozen=True)
class Questions:
    path: str
    sets: dict[str, list[Question]] = field(default_factory=dict)
    skipped: Skipped = field(default_factory=lambda: defaultdict(Counter))

    @classmethod
    def of_facts(cls, facts: Facts, lists: AnswerLists | None = None) -> "Questions":
        """A relation's possible answers are its list in `lists`, or else its objects."""
        questions = cls(facts.path, skipped=copy.deepcopy(facts.skipped))
        for name, members in facts.sets.items():
            for relation, own in by_relation(members).items():
                answers = listed_for(relation, lists) or list(facts.objects[name, relation])
                questions.add(name, own, answers)
        return questions

    def add(
        self,
        name: str,
        facts: Sequence[Fact],
        answers: Sequence[str],
        templates: Sequence[str] = (),
    ) -> None:
        """Adds one relation's facts to a set. `templates` replace the facts' own wording."""
        answers, true = tuple(answers), _true_answers(facts, answers)
        counts = Counter(index for own in true for index in own)
        majority = max(range(len(answers)), key=counts.__getitem__, default=0)
        for fact, own in zip(facts, true, strict=True):
            if not own or len(own) == len(answers):
                self.skipped[name]["no_false_answer" if own else "answer_not_listed"] += 1
                continue
            worded = [fact._replace(template=each, sentence="") for each in templates] or [fact]
            gaps = tuple(each.around_answer() for each in worded)
            question = Question(
                fact.relation, fact.subject, fact.object, gaps, answers, own, majority
            )
            self.sets.setdefault(name, []).append(question)

    def sampled(self, size: int | None, seed: int) -> "Questions":
        """Keeps `size` random questions of each set. A larger sample holds every smaller one."""
        sets = {}
        for name, members in self.sets.items():
            order = random.Random(seed).sample(range(len(members)), len(members))
            sets[name] = [members[number] for number in sorted(order[:size])]
        return replace(self, sets=sets)

    def fitted(self, fit: Callable[[Question], Question | None]) -> "Questions":
        """Adapts each question to a model. `fit` gives None for one that is too long for it."""
        kept = Questions(self.path, skipped=copy.deepcopy(self.skipped))
        for name, members in self.sets.items():
            for question in map(fit, members):
                if question:
                    kept.sets.setdefault(name, []).append(question)
                else:
                    kept.skipped[name]["too_long"] += 1
        if not kept.sets:
            reasons = ", ".join(sorted({why for each in kept.skipped.values() for why in +each}))
            raise UserError(
                f"No fact in {self.path} can be asked ({reasons}). A fact must fit the model, and "
                "needs a true and a false answer among its relation's objects or the listed ones."
            )
        return kept

    def prompts(self) -> Iterator[tuple[str, Question, int]]:
        """Yields each question's set, the question, and each of its templates' numbers."""
        for name, members in self.sets.items():
            for question in members:
                yield from ((name, question, number) for number in range(len(question.gaps)))

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name, members in self.sets.items():
            for question in members:
                digest.update(msgspec.json.encode([name, question]))
        return digest.hexdigest()


def listed_for(relation: str, lists: AnswerLists | None) -> Sequence[str]:
    return lists.get(relation.casefold()) or lists.get(ANY_RELATION, ()) if lists else ()


def _true_answers(facts: Sequence[Fact], answers: Sequence[str]) -> list[tuple[int, ...]]:
    """Finds each fact's object, aliases and its subject's other objects, in any letter case."""
    indices = defaultdict(list)
    by_subject: dict[str, set[int]] = defaultdict(set)
    for index, answer in enumerate(answers):
        indices[answer.casefold()].append(index)
    for fact in facts:
        for answer in fact.answers:
            by_subject[fact.topic].update(indices.get(answer.casefold(), ()))
    return [tuple(sorted(by_subject[fact.topic])) for fact in facts]
