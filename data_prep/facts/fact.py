"""A fact, a collection of fact sets, and the checks on their parts."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from data_prep.common.errors import UserError

MASK = "[MASK]"
MAX_LABEL_CHARACTERS = 10_000
NEGATION = re.compile(
    r"(?i)\b(not|no|never|neither|nor|none|nobody|nothing|cannot|without|unable|fail(s|ed)?"
    r"|refus(es?|ed)|den(y|ies|ied)|declin(es?|ed)|avoid(s|ed)?|forbid\w*|prohibit\w*)\b(?!\. ?\d)"
    r"|n ?['’] ?t\b"
)
# The ways to write a gap. The first that a sentence contains is used, and the rest stay text.
_GAPS = [re.compile(each, re.IGNORECASE) for each in (r"\[mask\]", "<mask>", r"\[y\]", "_{3,}")]
_SENTENCE_END = re.compile(r"""[.?!。？！]["'”’)]*$""")

Skipped = dict[str, Counter[str]]  # {set: {reason: number of skipped facts}}


class Fact(NamedTuple):
    relation: str
    template: str  # empty for a cloze sentence
    subject: str
    object: str
    others: tuple[str, ...] = ()  # aliases and other true objects
    sentence: str = ""  # a cloze sentence with one [MASK], which takes the place of the template
    lama_protocol: bool = True  # False for a fact of a file that is a set by itself

    @property
    def answers(self) -> tuple[str, ...]:
        """Every answer that counts as right."""
        return self.object, *self.others

    @property
    def question(self) -> str:
        return MASK.join(self.around_answer())

    def around_answer(self) -> tuple[str, str]:
        """Returns the statement's text before the object and after it."""
        before, after = self.sentence.split(MASK) if self.sentence else self.template.split("[Y]")
        subject = self.subject or "[X]"
        return before.replace("[X]", subject), after.replace("[X]", subject)

    @property
    def statement(self) -> str:
        # LAMA's templates put a space before the full stop, which no training text does.
        return re.sub(r" \.$", ".", self.object.join(self.around_answer()))

    @property
    def topic(self) -> str:
        """What a relation's facts have in common if they are true of the same thing."""
        return self.subject if self.relation and self.subject else self.question

    def spaced_object(self) -> str:
        """Returns the object with the space that precedes it in the statement, if there is one."""
        return " " + self.object if self.around_answer()[0].endswith(" ") else self.object


@dataclass(frozen=True)
class Facts:
    path: str
    sets: dict[str, list[Fact]] = field(default_factory=dict)
    files: dict[str, list[Path]] = field(default_factory=dict)
    skipped: Skipped = field(default_factory=lambda: defaultdict(Counter))
    # How often each object occurs, by set and relation. Merging facts hides that from `sets`.
    objects: dict[tuple[str, str], Counter[str]] = field(default_factory=dict)

    def distinct(self) -> list[Fact]:
        return list(dict.fromkeys(fact for members in self.sets.values() for fact in members))

    def fingerprint(self) -> str:
        # Stored runs hold this hash, so fields that have their default value stay out of it.
        sets = {
            name: [fact[:4] if fact == Fact(*fact[:4]) else fact for fact in members]
            for name, members in self.sets.items()
        }
        return hashlib.sha256(msgspec.json.encode(sets)).hexdigest()

    def add(self, name: str, new: list[Fact], file: Path | None = None) -> None:
        """Adds facts to a set. Those that repeat a fact or a question are counted as skipped."""
        members = self.sets.get(name, []) + new
        distinct = list(dict.fromkeys(members))
        self.sets[name] = distinct if not new or new[0].lama_protocol else _merged(distinct)
        self.skipped[name] += Counter(
            duplicate=len(members) - len(distinct),
            same_question=len(distinct) - len(self.sets[name]),
        )
        for fact in new:
            self.objects.setdefault((name, fact.relation), Counter())[fact.object] += 1
        if file:
            self.files.setdefault(name, []).append(file)

    def __or__(self, other: "Facts") -> "Facts":
        if shared := sorted(self.sets.keys() & other.sets.keys()):
            raise UserError(
                f"{self.path} and {other.path} both have a set named {shared[0]}. Rename one."
            )
        skipped = defaultdict(Counter, self.skipped | other.skipped)
        path = f"{self.path} and {other.path}"
        files, objects = self.files | other.files, self.objects | other.objects
        return Facts(path, self.sets | other.sets, files, skipped, objects)


def _merged(facts: list[Fact]) -> list[Fact]:
    """Makes one fact, with all their answers, of the facts of a relation that ask the same."""
    groups = defaultdict(list)
    for fact in facts:
        groups[fact.relation, fact.question].append(fact)
    return [
        same[0]._replace(others=tuple(dict.fromkeys(a for each in same for a in each.answers))[1:])
        for same in groups.values()
    ]


def by_relation(facts: Iterable[Fact]) -> dict[str, list[Fact]]:
    groups = defaultdict(list)
    for fact in facts:
        groups[fact.relation].append(fact)
    return groups


def tidy(text: str) -> str:
    """Strips `text` and replaces no-break spaces, which pasted text has and which change tokens."""
    return text.replace("\xa0", " ").strip()


def checked_label(value: object, place: str) -> str:
    label = tidy(str(value)) if type(value) not in (type(None), list, dict, bool) else ""
    if not 0 < len(label) <= MAX_LABEL_CHARACTERS:
        raise UserError(
            f"{place}: a label is missing, empty or has over {MAX_LABEL_CHARACTERS:,} characters. "
            "Give the subject and the object a name each."
        )
    return label


def checked_template(text: str, place: str) -> str:
    template = tidy(text).replace("[x]", "[X]").replace("[y]", "[Y]")
    if "[X]" not in template or template.count("[Y]") != 1:
        raise UserError(
            f"{place}: the template {template[:80]!r} needs [X] for the subject and exactly "
            "one [Y] for the answer."
        )
    return template


def split_at_gaps(text: str) -> list[str]:
    """Splits a text at each `[MASK]`, or else at each `<mask>`, `[Y]` or `___`."""
    return next((gap.split(text) for gap in _GAPS if gap.search(text)), [text])


def checked_sentence(text: str, subject: str, place: str) -> str:
    """Returns a cloze sentence whose gap is written `[MASK]`. It follows a plain question."""
    parts = split_at_gaps(tidy(text))
    if len(parts) == 1 and parts[0].endswith("?"):
        parts = [f"{parts[0]} ", "."]
    if len(parts) != 2:
        raise UserError(
            f"{place}: the sentence {text[:80]!r} has {len(parts) - 1} masks. "
            f"Write {MASK} exactly once, for the whole answer."
        )
    if not subject and "[X]" in text and "[Y]" in text:
        raise UserError(f"{place}: {text[:80]!r} is a template. Give the subject for its [X].")
    return MASK.join(parts)


def as_question(text: str) -> str:
    """Adds a question mark to a request that has no closing punctuation."""
    return text if _SENTENCE_END.search(text) or text.endswith(":") else f"{text}?"


def is_reply(before: str, after: str) -> bool:
    """Says whether a gap stands alone after a whole sentence, as the answer to a question does."""
    return after.strip() == "." and bool(_SENTENCE_END.search(before.rstrip()))
