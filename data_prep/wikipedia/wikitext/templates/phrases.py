"""Renders the templates for links, names, citations and other short phrases."""

import re

from data_prep.wikipedia.wikitext.language_codes import LANGUAGE_CODES
from data_prep.wikipedia.wikitext.marks import UNKNOWN
from data_prep.wikipedia.wikitext.templates.arguments import padded

_CODE = re.compile(r"[a-z]{2,3}(?:-[A-Za-z]+)*")
_ACCIDENTALS = {"flat": "♭", "b": "♭", "sharp": "♯", "#": "♯", "natural": "♮", "n": "♮"} | {
    "doubleflat": "𝄫",
    "bb": "𝄫",
    "doublesharp": "𝄪",
    "##": "𝄪",
}


def link(values: list[str], named: dict[str, str]) -> str:
    target, label = padded(values, 2)
    return f"[[{target}|{label or target}]]" if target else label


def interlanguage_link(values: list[str], named: dict[str, str]) -> str:
    """Renders {{ill|Title|de|Titel}}, and its older form {{ill|de|Title|Titel|label}}."""
    title, second, _, label = padded(values, 4)
    if title in LANGUAGE_CODES and second and second not in LANGUAGE_CODES:
        return link([second, named.get("lt") or label], {})
    return link([named.get("en") or title, named.get("lt", "")], {})


def in_a_language(values: list[str], named: dict[str, str]) -> str:
    """Renders {{lang|fr|gare}} and {{lang|rtl|ar|...}}."""
    values = values[1:] if values[:1] in (["rtl"], ["ltr"]) else values
    return named.get("text") or named.get("texte") or padded(values, 2)[1]


def transliteration(values: list[str], named: dict[str, str]) -> str:
    """Renders {{transl|ar|text}} and {{transl|ar|system|text}}."""
    _, second, third = padded(values, 3)
    return named.get("text") or third or second


def sounds(values: list[str], named: dict[str, str]) -> str:
    """Renders {{IPA|[ɬ]}} and {{IPA|cy|ɬ}}."""
    first, second = padded(values, 2)
    return f"&#91;{second}&#93;" if second and _CODE.fullmatch(first) else first


def japanese(values: list[str], named: dict[str, str]) -> str:
    """Returns the translation, else the romanized word, else the word in Japanese script."""
    translated, written, romanized = padded(values, 3)
    return translated or romanized or written


def citation_in_text(values: list[str], named: dict[str, str]) -> str:
    *authors, year = values or [""]
    names = f"{authors[0]} et al." if len(authors) > 2 else " and ".join(authors)
    return f"{names} ({year})" if authors else year


def bible_verse(values: list[str], named: dict[str, str]) -> str:
    """Renders {{bibleverse|1 Kings|3:4|KJV}} and {{bibleverse|1|Kings|3:4|KJV}}."""
    count = 3 if padded(values, 1)[0] in ("", "1", "2", "3") else 2
    return " ".join(filter(None, values[:count]))


def class_of_ships(values: list[str], named: dict[str, str]) -> str:
    return link(["-class ".join(values[:2])], {})


def ship(values: list[str], named: dict[str, str]) -> str:
    prefix, name, number = padded(values, 3)
    label = f"{prefix} {name}".strip()
    return name and link([f"{label} ({number})" if number else label, label], {})


def music(values: list[str], named: dict[str, str]) -> str:
    sign, above, below = padded(values, 3)
    return f"{above}/{below}" if sign == "time" and below else _ACCIDENTALS.get(sign, UNKNOWN)


def untranslated(values: list[str], named: dict[str, str]) -> str:
    """Renders {{нп3|title|label|en|Title}} and the older {{не переведено|:en:T|title|label}}."""
    title, label = padded(values[1:] if padded(values, 1)[0].startswith(":") else values, 2)
    return named.get("текст") or label or named.get("надо") or named.get("треба") or title
