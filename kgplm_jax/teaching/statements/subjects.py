"""Writes out whom a sentence is about: a surname in full, and a name for "he" or "she"."""

import regex

from kgplm_jax.teaching.statements.statement import MarkedSpan, Wording

_PERSON = regex.compile(
    r"(?:\p{Lu}[\p{L}.'’-]* ){1,3}(?:(?:de|van|von|da|di) )?\p{Lu}['’]?\p{L}?\p{Ll}[\p{L}-]*"
)
_NOT_A_PERSON = regex.compile(
    r"^(The|North\w*|South\w*|East\w*|West\w*|Central|New|Old|Great\w*|Upper|Lower|United|Lake"
    r"|Mount|Fort|Port|Cape|Saint|St\.?|San|Santa|Los|Hotel|Royal|National) "
    r"| (University|College|School|Institute|Academy|Museum|Church|Company|Records|Party|Army"
    r"|War|Award|Prize|River|Island|County|City|Street|Park|Club|Society|Council|Team)$"
)
_BEFORE_A_PLACE = regex.compile(r"\b(in|at|from|near|the) $", regex.IGNORECASE)
_PRONOUN = regex.compile(r"\b(?:(he|she)\b(?!['’])|(his)\b|^(her)\b)", regex.IGNORECASE)
PERSONAL = regex.compile(r"\b(he|she|his|her|him)\b", regex.IGNORECASE)
_SOMEONE = (
    r"(?:son|daughter|child|wife|husband|father|mother|brother|sister|uncle|aunt|friend|partner"
    r"|man|woman|boy|girl|heir|colleague|assistant|teacher|student|doctor|\w+(?:or|ist|ant|ent|ger))"
)
# A noun for a person brings in somebody else, unless it says what the subject is.
_SOMEONE_ELSE = regex.compile(
    rf"(?<!\b(?:is|was|as|became) )\b(?:an?|one|the|his|her|s) (?:\w+ ){{0,2}}{_SOMEONE}\b"
)
_OPENING = regex.compile(r"(?:[Tt]he )?")
_ADVERBIAL = regex.compile(r"(In|On|By|From|Since|After|During) ")


class Subjects:
    """Follows one document's sentences in order. In doubt it changes nothing."""

    def __init__(self, title: MarkedSpan | None) -> None:
        self._title = title if title and _is_person(title) else None
        self._people: dict[str, set[MarkedSpan]] = {}  # by surname
        self._subject: MarkedSpan | None = None  # of the last sentence that had a name for one
        self._has_rival = False  # another person has been named since
        self._pronouns: dict[str, bool] = {}  # whether a name is a "he", once that was clear

    def resolved(self, wording: Wording) -> Wording:
        befores = ("", *wording)
        wording = tuple(
            self._in_full(part, before) if isinstance(part, MarkedSpan) else part
            for before, part in zip(befores, wording, strict=False)
        )
        if subject := opening_name(wording):
            self._subject, self._has_rival = self._as_titled(subject), False
        wording = self._without_pronoun(wording)
        for before, part in zip(("", *wording), wording, strict=False):
            if isinstance(part, str):
                self._has_rival |= bool(_SOMEONE_ELSE.search(part))
            elif part.text[0].isupper() and part.type != "date":
                is_place = isinstance(before, str) and _BEFORE_A_PLACE.search(before)
                is_subject = self._subject and self._as_titled(part).text == self._subject.text
                self._has_rival |= not is_subject and (_is_person(part) or not is_place)
                if _is_person(part):
                    self._people.setdefault(part.text.split()[-1], set()).add(part)
        return wording

    def _as_titled(self, span: MarkedSpan) -> MarkedSpan:
        """The title stands for a longer form of it, with a middle name."""
        words, title = span.text.split(), self._title.text.split() if self._title else [""]
        return (
            self._title if self._title and (words[0], words[-1]) == (title[0], title[-1]) else span
        )

    def _in_full(self, span: MarkedSpan, before: str | MarkedSpan) -> MarkedSpan:
        if not isinstance(before, str) or _BEFORE_A_PLACE.search(before):
            return span
        title = self._title.text.split() if self._title else [""]
        known = self._people.get(span.text, set())
        if self._title and span.text == title[-1]:
            return self._title if all(title[0][0] in _initials(x) for x in known) else span
        return min(known) if len({each.text for each in known}) == 1 else span

    def _without_pronoun(self, wording: Wording) -> Wording:
        """Replaces the first pronoun, if no name stands before it."""
        subject = self._subject
        for at, part in enumerate(wording):
            if isinstance(part, MarkedSpan):
                if part.type not in ("date", "number"):
                    break
            elif (found := _PRONOUN.search(part)) and subject and _is_person(subject):
                is_he = found[0].lower() in ("he", "his")
                if self._has_rival or self._pronouns.setdefault(subject.text, is_he) != is_he:
                    break
                after = "'s" * (not found[1]) + part[found.end() :]
                own: Wording = part[: found.start()], subject, after
                return (*wording[:at], *(each for each in own if each), *wording[at + 1 :])
        return wording


def opening_name(wording: Wording) -> MarkedSpan | None:
    """Returns the name that a sentence starts with, perhaps after "The" or "In 1990,"."""
    before = ""
    for part in wording:
        if isinstance(part, str):
            before += part
        elif part.type != "date":
            is_after_date = _ADVERBIAL.match(before) and regex.fullmatch(r"\w+ ,? ", before)
            return part if is_after_date or _OPENING.fullmatch(before) else None
    return None


def _is_person(span: MarkedSpan) -> bool:
    return bool(_PERSON.fullmatch(span.text) and not _NOT_A_PERSON.search(span.text))


def _initials(span: MarkedSpan) -> str:
    return "".join(word[0] for word in span.text.split()[:-1])
