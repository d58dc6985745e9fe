"""What changed in each measured set, and what that set can show."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from data_prep.facts.fact import MASK
from data_prep.matching.stop_words import stop_words
from kgplm_jax.lessons import quiz
from kgplm_jax.pretraining.probes import Probes
from kgplm_jax.pretraining.retention.built_in import FACTS_SET, TEXT_SET
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.reporting.changes import CLEAR_RISE, Change

NO_CHANGE = "no clear change"
LEAST_HELD = 80.0  # percent of the nearby beliefs

# taught: the user's facts of the documents, in untrained words. estimate: the quiz's own.
# part: some of those. other: facts that the documents do not state.
Role = Literal["taught", "estimate", "part", "recited", "other", "old"]

_BUILT_IN: dict[str, tuple[Role, str]] = {
    quiz.OTHER_WORDINGS: ("estimate", "Taught facts, in wordings that were never trained."),
    quiz.BY_STATUS["new"]: ("part", "Those that this lesson added."),
    quiz.BY_STATUS["kept"]: ("part", "Those of earlier lessons, which were rehearsed."),
    quiz.BY_STATUS["corrected"]: ("part", "Those that changed. Only the new answer is right."),
    quiz.TRAINED: ("recited", "Sentences that were trained. This is recall, not knowledge."),
    FACTS_SET: ("old", "Model-written facts that are never trained on."),
    quiz.NEARBY: ("old", "What the model believed about names that are like yours."),
    TEXT_SET: ("old", "The loss on model-written prose. Lower is better."),
}
_MEANINGS: dict[Role, str] = {
    "taught": "Your facts.",
    "recited": "Your facts, mostly in the documents' own words. This is recall, not knowledge.",
    "other": "Your facts that the documents do not state. A gain here is guessing.",
}
_CONTROLS = {"untaught", "unseen", "control", "neighbours", "neighbors"}  # whole names of sets


class Finding(NamedTuple):
    """The change in one set of questions, or in the loss on general text."""

    name: str
    role: Role
    meaning: str
    change: Change
    answers: list[tuple[ProbeAnswer, ProbeAnswer]]  # before and after; empty for the loss

    @property
    def title(self) -> str:
        return self.name.replace("_", " ") if self.name in _BUILT_IN else self.name

    @property
    def metric(self) -> str:
        own = {FACTS_SET: "P@1", quiz.TRAINED: "P@1", quiz.NEARBY: "held", TEXT_SET: "loss"}
        return own.get(self.name, "asked")

    @property
    def is_worse(self) -> bool:
        if self.metric == "held":  # it starts at 100, so it can only fall
            return self.change.after.high < LEAST_HELD
        if self.answers:
            return self.change.fell
        return self.change.rose and self.change.difference.value > CLEAR_RISE

    @property
    def is_better(self) -> bool:
        return self.change.rose if self.answers else self.change.fell

    @property
    def outcome(self) -> str:
        if self.is_better or self.is_worse:
            return "better" if self.is_better else "worse"
        return "slightly worse" if self.change.rose or self.change.fell else NO_CHANGE

    def number(self, value: float, signed: bool = False) -> str:
        digits = 1 if self.answers else 2
        return f"{round(value, digits) + 0:{'+' * signed}.{digits}f}".replace("-", "−")

    def clause(self) -> str:
        before, after = (self.number(each.value) for each in self.change[:2])
        change, low, high = (self.number(each, signed=True) for each in self.change.difference)
        moved = f"{before} → {after} ({change}; 95% interval {low} to {high})"
        return f"{self.title}, {self.metric}: {moved}"

    def repeated_answer(self) -> str | None:
        """Returns a warning if one answer is given to over half of the questions, often wrongly."""
        wrong = Counter(after.predicted for _, after in self.answers if not after.right)
        given = Counter(after.predicted for _, after in self.answers)
        answer, count = given.most_common(1)[0] if given else ("", 0)
        if count < 5 or count <= len(self.answers) / 2 or wrong[answer] <= count / 4:
            return None
        return (
            f"The model gives one answer, “{answer}”, to {count} of the {len(self.answers)} "
            f"questions in {self.title}. Its score there may come from guessing."
        )


def of(probes: Probes, texts: Sequence[str]) -> list[Finding]:
    """`texts` are the documents and statements that were taught."""
    (first, last), found = probes.first_and_last(), []
    own_sets = last.examples.keys() - _BUILT_IN.keys()
    texts = list(map(words_of, texts)) if own_sets else []
    for name, change in probes.fact_changes().items():
        role = role_of(name, last.examples[name], texts) if name in own_sets else _BUILT_IN[name][0]
        meaning = _MEANINGS[role] if name in own_sets else _BUILT_IN[name][1]
        answers = list(zip(first.examples[name], last.examples[name], strict=True))
        found.append(Finding(name, role, meaning, change, answers))
    if first.losses is not None and last.losses is not None:
        change = Change.of_losses(first.losses, last.losses)
        found.append(Finding(TEXT_SET, *_BUILT_IN[TEXT_SET], change, []))
    return sorted(found, key=lambda each: get_args(Role).index(each.role))


def words_of(text: str) -> str:
    """Returns the words in lower case, with a space on each side of every one."""
    return " ".join(["", *re.findall(r"\w+", text.casefold()), ""])


def role_of(name: str, asked: Sequence[ProbeAnswer], texts: Sequence[str]) -> Role:
    """A fact is stated if one text, from `words_of`, has its answer and a name of its question."""
    roles: Counter[Role] = Counter()
    for each in asked[:: 1 + len(asked) // 200]:
        answer, rest = words_of(each.expected), each.question.replace(MASK, " ")
        words = (x for x in re.findall(r"\w+", rest) if x not in stop_words("en"))
        names = [words_of(word) for word in words if not word.islower()]
        own = [x for x in texts if answer in x and (not names or any(n in x for n in names))]
        sentence = words_of(each.question.replace(MASK, each.expected))
        roles["recited" if any(sentence in x for x in own) else "taught" if own else "other"] += 1
    return "other" if name.casefold() in _CONTROLS else roles.most_common(1)[0][0]
