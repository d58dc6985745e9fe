"""Renders the inline templates that hold facts of a sentence. Other templates are removed."""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

from data_prep.sources.wikitext import editions, figures
from data_prep.sources.wikitext.marks import UNKNOWN

Render = Callable[[list[str], dict[str, str]], str]

_ARGUMENT = re.compile(r"\|((?:[^|\[]++|\[\[[^\[\]]*+\]\]|\[)*+)")
_NAMED = re.compile(r"\s*+([\w -]++)=(.*)", re.DOTALL)
_WORDS = re.compile(r"(?:[^\d|][^|]{0,20}(?:\|\d{1,4})?)?")
_MONTHS = "January February March April May June July August September October November December"


def _date(values: list[str], named: dict[str, str]) -> str:
    year, month, day = [*values, "", "", ""][:3]
    if re.fullmatch(r"0?[1-9]|1[0-2]", month):
        month = _MONTHS.split()[int(month) - 1]
    day = day.lstrip("0") if month else ""
    if day and (named.get("mf") or named.get("df", "").lower() == "us"):
        return f"{month} {day}, {year}"
    return " ".join(filter(None, (day, month, year)))


def _date_in_digits(values: list[str], named: dict[str, str]) -> str:
    """Renders a date in digits, for editions that do not use English month names."""
    year, month, day = [*values, "", "", ""][:3]
    return "-".join([year, *(part.zfill(2) for part in (month, day) if part.isdigit())])


def guess(template: str) -> str:
    """Renders an unknown template like {{unité|12|km}}. Coordinates and codes have more numbers."""
    values, named = arguments(template)
    is_measure = values and figures.NUMBER.fullmatch(values[0]) and not named
    return " ".join(values) if is_measure and _WORDS.fullmatch("|".join(values[1:])) else ""


def _as_of(values: list[str], named: dict[str, str]) -> str:
    words = "" if named.get("bare") else "Since " if named.get("since") else "As of "
    return named.get("alt") or (words.lower() if named.get("lc") else words) + _date(values, named)


def _japanese(values: list[str], named: dict[str, str]) -> str:
    """Returns the translation, else the romanized word, else the word in Japanese script."""
    translated, written, romanised = [*values, "", "", ""][:3]
    return translated or romanised or written


def _spanish_century(values: list[str], named: dict[str, str]) -> str:
    number, era, word = [*values, "", "", ""][:3]
    before = {"s": "siglo ", "S": "Siglo "}.get(word, "")
    return before + number + {"a": " a. C.", "d": " d. C."}.get(era, "")


def _citation_in_text(values: list[str], named: dict[str, str]) -> str:
    *authors, year = values or [""]
    names = f"{authors[0]} et al." if len(authors) > 2 else " and ".join(authors)
    return f"{names} ({year})" if authors else year


def _interlanguage_link(values: list[str], named: dict[str, str]) -> str:
    return f"[[{values[0]}|{named.get('lt') or values[0]}]]" if values else ""


def _coordinates(values: list[str], named: dict[str, str]) -> str:
    text, marks = "", iter("°′″")
    for value in values[:8]:
        if value in ("N", "S", "E", "W"):
            text, marks = f"{text}{value} ", iter("°′″")
        elif figures.NUMBER.fullmatch(value):
            text += value + next(marks, "")
    has_directions = text.endswith(" ")
    shown = text.strip() if has_directions else ", ".join(values[:2])
    return "" if named.get("display") in ("title", "t") else shown


def _class_of_ships(values: list[str], named: dict[str, str]) -> str:
    name = "-class ".join(values[:2])
    return f"[[{name}]]" if name else ""


def _ship(values: list[str], named: dict[str, str]) -> str:
    prefix, name, number = [*values, "", "", ""][:3]
    name = f"{prefix} {name}".strip()
    return f"[[{name} ({number})|{name}]]" if number else name and f"[[{name}]]"


def _starting_with(first: str, render: Render) -> Render:
    """Adapts `render` to a template whose name is the first argument, such as {{HMS|...}}."""
    return lambda values, named: render([first, *values], named)


def _argument(index: int, form: str = "{}") -> Render:
    def render(values: list[str], named: dict[str, str]) -> str:
        value = values[index] if -len(values) <= index < len(values) else named.get("text", "")
        return form.format(value).strip()

    return render


def _joined(separator: str, limit: int | None = None) -> Render:
    return lambda values, named: separator.join(values[:limit])


def _constant(text: str) -> Render:
    return lambda values, named: text


_SHIPS = "USS USNS USCGC HMS HMAS HMCS HMNZS HMT INS RMS RFA SMS SS MS MV"
_FRACTIONS = ("1/2", "1/3", "2/3", "1/4", "3/4")
_GROUPS: dict[str, Render] = {
    "convert, cvt": figures.measure,
    "birth date, death date, birth date and age, death date and age, start date, end date, "
    "start date and age, dts, film date": _date,
    "as of": _as_of,
    "oldstyledate, oldstyledatedy, bibleref, bibleref2, bibleverse, sortname": _joined(" ", 2),
    "age, age in years": figures.age,
    "age in days, age in years and days, age in years and months, time ago, years ago, "
    "currentyear, currentmonthname, currentday, inflation": _constant(UNKNOWN),
    "val": figures.value,
    "height": figures.height,
    "frac, sfrac, fraction": figures.fraction,
    **{name: _constant(name) for name in _FRACTIONS},
    "percentage": figures.percentage,
    "ordinal": figures.ordinal,
    "nihongo, nihongo3": _japanese,
    "harvtxt, harvcoltxt": _citation_in_text,
    "harvnb": _joined(" "),
    "coord": _coordinates,
    "sclass, sclass2": _class_of_ships,
    "ill, interlanguage link, w, dp": _interlanguage_link,
    "marker, listing, see, do, eat, sleep": lambda values, named: named.get("name", ""),
    "formatnum, nowrap, nobr, nobreak, small, smaller, big, large, em, strong, var, mvar, math, "
    "abbr, tooltip, sc, smallcaps, small caps, nihongo2, unicode, polytonic, sub, code, date, "
    "ipa, avoid wrap, citation needed span, oldstyledateny, mathcal, section link, 24hlm, "
    "sic, noitalic, flag, flagcountry, quote, blockquote, cquote, quotation, keypress, nts, "
    "visible anchor, vanchor, railgauge, track gauge, format price, chem2, equationnote, gloss, "
    "birth year and age, death year and age, ipa link, ipalink, ipaslink, ipablink": _argument(0),
    "lang, langx, script, rtl-lang, wikt-lang, color": _argument(1),
    "transl, transliteration, tlit": _argument(-1),
    "circa, c.": _argument(0, "c. {}"),
    "floruit, fl.": _argument(0, "fl. {}"),
    "currency": figures.money,
    "inrconvert": figures.rupees,
    **{
        f"{code}, {sign.lower()}": _argument(0, sign + "{}")
        for code, sign in figures.CURRENCIES.items()
    },
    "euro": _argument(0, "€{}"),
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
    "eqm": _constant("⇌"),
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
    **{formula.lower(): _constant(formula) for formula in ("CO2", "H2O", "CH4", "SO2", "NOx")},
    "ship": _ship,
    **{prefix.lower(): _starting_with(prefix, _ship) for prefix in _SHIPS.split()},
}
_INLINE = {name: render for names, render in _GROUPS.items() for name in names.split(", ")}

# These are kept only inside a sentence. In brackets or on their own line, they are not prose.
ONLY_AS_A_WORD = frozenset(("ipa", "coord"))
# These may follow a whole number without a space: 3{{frac|1|2}}.
FRACTIONS = frozenset(("frac", "sfrac", "fraction", *_FRACTIONS))

_IN_A_LANGUAGE = re.compile(r"(?:vol|val|k|jez|langx?)-[a-z]{2,3}")  # {{vol-ru|...}}
_EDITION_GROUPS: dict[str, Render] = {
    "measure": figures.measure,
    "words": _joined(" "),
    "first": _argument(0),
    "second": _argument(1),
}
_FRENCH_CENTURY = _argument(0, "{}e siècle")
_EDITION_TEMPLATES: dict[str, dict[str, Render]] = {
    "es": {"siglo": _spanish_century},
    "fr": dict.fromkeys(("s", "s-", "-s", "-s-", "siècle"), _FRENCH_CENTURY)
    | {ending: _constant(ending) for ending in ("er", "re", "e")}
    | {"japonais": _japanese},
}
# These show their own name: {{XIV}}, {{XIXe siècle}}, {{1er|mai}}.
_FRENCH_NUMBER = re.compile(
    r"((?=[ivx])x{0,3}(?:i[xv]|v?i{0,3})|[0-9]+(?=[er]))((?:e|er|re)(?: siècles?| s)?)?"
)

_NAME = re.compile(r"\s*(?:template:)?([^|:{]*)", re.IGNORECASE)
_INFOBOX = re.compile(
    r"(?:info(?:box|boks|bokss|taula|caseta|skreine|kaste|kast|lentelė|tabula|polje)|ficha de"
    r"|карточка|картка|κουτί πληροφοριών|基礎情報|info(?=/))\b[ /]*(.*)"
    r"|((?:automatic )?(?:taxo|species|chem|drug|geo)box)$"
    r"|(.+) (?:info(?:box|kaste|skreine)|bilgi kutusu)$"
)
# Hatnotes, requests and title-styling templates have similar names, but appear in normal articles.
_DISAMBIGUATION = re.compile(
    r"(?!about|other|italic|redirect|(?:r|for|see|no|not|needs?|requires?|wikiproject) )"
    r"(?:.* )?disambig(?:uation)?"
)


class Kind(NamedTuple):
    """Everything that can be known about a template from its name."""

    name: str
    render: Render | None
    infobox: str  # `person` for {{Infobox person}}.
    marks_disambiguation: bool


@functools.lru_cache(maxsize=1 << 16)
def kind(head: str, language: str) -> Kind:
    """Classifies a template by `head`, its text before the first `|`."""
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
    for group, own in _EDITION_GROUPS.items():
        if name in editions.names(language, group):
            return own
    if name in _EDITION_TEMPLATES.get(language, ()):
        return _EDITION_TEMPLATES[language][name]
    if language == "fr" and (number := _FRENCH_NUMBER.fullmatch(name)):
        ending = re.sub(" s$", " siècle", number[2] or "")
        return _starting_with(number[1].upper() + ending, _joined(" "))
    if name.startswith(("lang-", "script/")) or _IN_A_LANGUAGE.fullmatch(name):
        return _INLINE["nowrap"]
    render = _INLINE.get(name)
    return _date_in_digits if language != "en" and render in (_date, _as_of) else render


def arguments(template: str) -> tuple[list[str], dict[str, str]]:
    """Returns the positional and named arguments of a template with no nested templates."""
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
