"""The text of the inline templates that carry a sentence's facts. All others leave nothing."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from data_prep.wiki import editions

Render = Callable[[list[str], dict[str, str]], str]

_ARGUMENT = re.compile(r"\|((?:[^|\[]++|\[\[[^\[\]]*+\]\]|\[)*+)")
_NAMED = re.compile(r"\s*+([\w -]++)=(.*)", re.DOTALL)
_NUMBER = re.compile(r"[-−+]?[\d.,/+]+(?:e-?\d+)?")
_WORDS = re.compile(r"(?:[^\d|][^|]{0,20}(?:\|\d{1,4})?)?")
_RANGES = {"-": "–", "–": "–", "x": " × ", "×": " × ", "+/-": " ± ", "to(-)": " to "} | {
    "and(-)": " and ",
    **{word: f" {word} " for word in ("to", "and", "or", "by")},
}
_UNITS = {"C": "°C", "F": "°F", "km2": "km²", "m2": "m²", "m3": "m³", "km3": "km³"} | {
    "sqmi": "sq mi",
    "sqft": "sq ft",
    "sqkm": "km²",
    "cuft": "cu ft",
    "acre": "acres",
    "C-change": "°C",
    "F-change": "°F",
}
_MULTIPLE = re.compile(r"e(3|6|9|12)(?=[a-zA-Z])")
_MULTIPLES = {"3": "thousand", "6": "million", "9": "billion", "12": "trillion"}
_MAX_ARGUMENTS = 20
_MONTHS = "January February March April May June July August September October November December"


def _convert(values: list[str], named: dict[str, str]) -> str:
    """The measure as the author gave it: `12 km`, `3 to 5 m`, `6 ft 2 in`."""
    text, rest = "".join(values[:1]), values[1:_MAX_ARGUMENTS]
    while len(rest) > 1 and rest[0] in _RANGES:
        text, rest = text + _RANGES[rest[0]] + rest[1], rest[2:]
    units = rest[:3] if len(rest) > 2 and _NUMBER.fullmatch(rest[1]) and rest[2] else rest[:1]
    for unit in units:
        if multiple := _MULTIPLE.match(unit):
            text, unit = f"{text} {_MULTIPLES[multiple[1]]}", unit[multiple.end() :]
        text += " " + _UNITS.get(unit, unit)
    return text


def _date(values: list[str], named: dict[str, str]) -> str:
    year, month, day = [*values, "", "", ""][:3]
    if re.fullmatch(r"0?[1-9]|1[0-2]", month):
        month = _MONTHS.split()[int(month) - 1]
    day = day.lstrip("0") if month else ""
    if day and (named.get("mf") or named.get("df", "").lower() == "us"):
        return f"{month} {day}, {year}"
    return " ".join(filter(None, (day, month, year)))


def _date_in_figures(values: list[str], named: dict[str, str]) -> str:
    """For editions whose months are not named in English."""
    year, month, day = [*values, "", "", ""][:3]
    return "-".join([year, *(part.zfill(2) for part in (month, day) if part.isdigit())])


def _number_and_words(values: list[str], named: dict[str, str]) -> str:
    """An unknown template like {{unité|12|km}}. Coordinates and codes have more numbers."""
    is_measure = values and _NUMBER.fullmatch(values[0]) and not named
    return " ".join(values) if is_measure and _WORDS.fullmatch("|".join(values[1:])) else ""


def _as_of(values: list[str], named: dict[str, str]) -> str:
    words = "" if named.get("bare") else "Since " if named.get("since") else "As of "
    return named.get("alt") or (words.lower() if named.get("lc") else words) + _date(values, named)


def _value(values: list[str], named: dict[str, str]) -> str:
    power = f"×10^{named['e']}" if "e" in named else ""
    return f"{''.join(values[:1])}{power} {named.get('u') or named.get('ul', '')}".strip()


def _fraction(values: list[str], named: dict[str, str]) -> str:
    *whole, above, below = values if len(values) > 1 else ["1", *(values or ["2"])]
    return " ".join([*whole, f"{above}/{below}"])


def _citation_in_text(values: list[str], named: dict[str, str]) -> str:
    *authors, year = values or [""]
    names = f"{authors[0]} et al." if len(authors) > 2 else " and ".join(authors)
    return f"{names} ({year})" if authors else year


def _link_abroad(values: list[str], named: dict[str, str]) -> str:
    return f"[[{values[0]}|{named.get('lt') or values[0]}]]" if values else ""


def _coordinates(values: list[str], named: dict[str, str]) -> str:
    text, marks = "", iter("°′″")
    for value in values[:8]:
        if value in ("N", "S", "E", "W"):
            text, marks = f"{text}{value} ", iter("°′″")
        elif _NUMBER.fullmatch(value):
            text += value + next(marks, "")
    has_directions = text.endswith(" ")
    shown = text.strip() if has_directions else ", ".join(values[:2])
    return "" if named.get("display") in ("title", "t") else shown


def _class_of_ships(values: list[str], named: dict[str, str]) -> str:
    name = "-class ".join(values[:2])
    return f"[[{name}]]" if name else ""


def _ship(prefix: str) -> Render:
    def render(values: list[str], named: dict[str, str]) -> str:
        name = " ".join([prefix, *values[:1]])
        return f"[[{name} ({values[1]})|{name}]]" if values[1:] and values[1] else f"[[{name}]]"

    return render


def _argument(index: int, form: str = "{}") -> Render:
    def render(values: list[str], named: dict[str, str]) -> str:
        value = values[index] if -len(values) <= index < len(values) else named.get("text", "")
        return form.format(value).strip()

    return render


def _joined(separator: str) -> Render:
    return lambda values, named: separator.join(values)


def _constant(text: str) -> Render:
    return lambda values, named: text


_GROUPS: dict[str, Render] = {
    "convert, cvt": _convert,
    "birth date, death date, birth date and age, death date and age, start date, end date, "
    "start date and age, dts, film date": _date,
    "as of": _as_of,
    "val": _value,
    "frac, sfrac, fraction": _fraction,
    "harvtxt, harvcoltxt": _citation_in_text,
    "harvnb": _joined(" "),
    "coord": _coordinates,
    "sclass, sclass2": _class_of_ships,
    "ill, interlanguage link, w, dp": _link_abroad,
    "marker, listing, see, do, eat, sleep": lambda values, named: named.get("name", ""),
    "formatnum, nowrap, nobr, nobreak, small, smaller, big, large, em, strong, var, mvar, math, "
    "abbr, tooltip, sc, smallcaps, small caps, nihongo, unicode, polytonic, sub, code, date, "
    "ipa, avoid wrap, citation needed span, nihongo3, mathcal, section link, 24hlm, "
    "sic, noitalic, flag, flagcountry, quote, blockquote, cquote, quotation, keypress, nts, "
    "visible anchor, vanchor, railgauge, track gauge, format price, chem2, equationnote, gloss, "
    "birth year and age, death year and age, ipa link, ipalink, ipaslink, ipablink": _argument(0),
    "lang, langx, script, rtl-lang, wikt-lang, color": _argument(1),
    "transl, transliteration, tlit": _argument(-1),
    "circa, c.": _argument(0, "c. {}"),
    "floruit, fl.": _argument(0, "fl. {}"),
    "us$, usd": _argument(0, "US${}"),
    "cad": _argument(0, "CA${}"),
    "aud": _argument(0, "A${}"),
    "gbp": _argument(0, "£{}"),
    "eur, euro": _argument(0, "€{}"),
    "jpy, cny": _argument(0, "¥{}"),
    "inr": _argument(0, "₹{}"),
    "née, nee": _argument(0, "née {}"),
    "us patent": _argument(0, "U.S. patent {}"),
    "solar mass": _argument(0, "{} solar masses"),
    "solar luminosity": _argument(0, "{} solar luminosities"),
    "solar radius": _argument(0, "{} solar radii"),
    "sup": _argument(0, "<sup>{}</sup>"),
    "angbr, angle bracket, vr": _argument(0, "⟨{}⟩"),
    "sqrt, radic": _argument(0, "√{}"),
    "e": _argument(0, "×10^{}"),
    "chem, linktext, not a typo, notatypo, typo, mpl": _joined(""),
    "bibleref, bibleref2, bibleverse": lambda values, named: " ".join(values[:2]),
    "eqm": _constant("⇌"),
    "sortname": lambda values, named: " ".join(values[:2]),
    "nbsp, nbs, sp, space, spaces, thinsp, pb": _constant(" "),
    "ndash, en dash": _constant("–"),
    "mdash, mdashb, em dash": _constant("—"),
    "snd, snds, spnd, spaced ndash, spaced en dash, dash": _constant(" – "),
    "·, •, dot, middot": _constant(" · "),
    "!, pipe": _constant("&#124;"),
    "=": _constant("&#61;"),
    "'": _constant("&#39;"),
    "'s": _constant("&#39;s"),
    "' \"": _constant('&#39;"'),
    "\" '": _constant('"&#39;'),
    "pi": _constant("π"),
    **{prefix.lower(): _ship(prefix) for prefix in ("USS", "HMS", "RMS", "SS", "MV")},
}
_INLINE = {name: render for names, render in _GROUPS.items() for name in names.split(", ")}

# In brackets these are asides, and on a line of their own they are no text.
ONLY_AS_A_WORD = frozenset(("ipa", "coord"))

_IN_A_LANGUAGE = re.compile(r"(?:vol|val|k|jez|langx?)-[a-z]{2,3}")  # {{vol-ru|...}}
_ABROAD: dict[str, Render] = {
    "measure": _convert,
    "words": _joined(" "),
    "first": _argument(0),
    "second": _argument(1),
}
_FRENCH_CENTURY = _argument(0, "{}e siècle")
_FRENCH = dict.fromkeys(("s", "s-", "-s", "-s-", "siècle"), _FRENCH_CENTURY) | {
    ordinal: _constant(ordinal) for ordinal in ("er", "re", "1er", "1re", "e", "2e", "3e", "4e")
}

_NAME = re.compile(r"\s*(?:template:)?([^|:{]*)", re.IGNORECASE)
_INFOBOX = re.compile(
    r"(?:info(?:box|boks|bokss|taula|caseta|skreine|kaste|kast|lentelė|tabula|polje)|ficha de"
    r"|карточка|картка|κουτί πληροφοριών|基礎情報|info(?=/))\b[ /]*(.*)"
    r"|((?:automatic )?(?:taxo|species|chem|drug|geo)box)$"
    r"|(.+) (?:info(?:box|kaste|skreine)|bilgi kutusu)$"
)
_DISAMBIGUATION = re.compile(r"(?!about|other)(?:.* )?disambig(?:uation)?")


class Kind(NamedTuple):
    """What follows from a template's name."""

    name: str
    render: Render | None
    infobox: str  # `person` for {{Infobox person}}.
    marks_disambiguation: bool


@functools.lru_cache(maxsize=1 << 16)
def kind(head: str, language: str) -> Kind:
    """`head` is what stands before the first bar."""
    match = _NAME.match(head)
    name = " ".join(match[1].replace("_", " ").lower().split()) if match else ""
    infobox = _INFOBOX.match(name)
    return Kind(
        name,
        _renderer(name, language),
        infobox=next(filter(None, infobox.groups()), "") if infobox else "",
        marks_disambiguation=name in editions.names(language, "disambiguation")
        or bool(_DISAMBIGUATION.fullmatch(name)),
    )


def _renderer(name: str, language: str) -> Render | None:
    for group, own in _ABROAD.items():
        if name in editions.names(language, group):
            return own
    if language == "fr" and name in _FRENCH:
        return _FRENCH[name]
    if name.startswith(("lang-", "script/")) or _IN_A_LANGUAGE.fullmatch(name):
        return _INLINE["nowrap"]
    render = _INLINE.get(name)
    return _date_in_figures if language != "en" and render in (_date, _as_of) else render


def guess(template: str) -> str:
    """The text of an unknown template that stands for a word, in an edition other than English."""
    return _number_and_words(*arguments(template))


def arguments(template: str) -> tuple[list[str], dict[str, str]]:
    """The unnamed and the named arguments of a template that holds no other."""
    if template.lstrip()[:10].lower() == "formatnum:":
        template = template.replace(":", "|", 1)
    values, named = [], {}
    for argument in _ARGUMENT.findall(template) if "[" in template else template.split("|")[1:]:
        match = _NAMED.match(argument) if "=" in argument else None
        if match is None:
            values.append(argument.strip())
        elif match[1].strip().isdigit():
            values.append(match[2].strip())
        else:
            named[match[1].strip()] = match[2].strip()
    return values, named
