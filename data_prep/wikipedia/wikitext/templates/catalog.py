"""Classifies templates by name, and lists the English ones whose text is part of a sentence."""

import enum
import functools
import re
from typing import NamedTuple

from data_prep.wikipedia.wikitext import editions
from data_prep.wikipedia.wikitext.marks import UNKNOWN
from data_prep.wikipedia.wikitext.templates import dates, figures, local, phrases, silent
from data_prep.wikipedia.wikitext.templates.arguments import (
    Render,
    by_name,
    constant,
    first_of,
    joined,
    parse,
    starting_with,
    text_or,
)

_SHIPS = "USS USNS USCGC HMS HMAS HMCS HMNZS HMT INS RMS RFA SMS SS MS MV"
_FRACTIONS = ("1/2", "1/3", "2/3", "1/4", "3/4")
_FIRST, _ONLY_TEXT = text_or(1), text_or()
_GROUPS: dict[str, Render] = {
    "convert, cvt": figures.measure,
    "birth date, death date, birth date and age, death date and age, start date, end date, "
    "start date and age, end date and age, dob, bda, dda, dts, film date": dates.english,
    "date": dates.as_written,
    "as of": dates.as_of,
    "age, age in years": dates.age,
    "circa, c., ca.": dates.period("c."),
    "floruit, fl., fl": dates.period("fl."),
    "reign, r.": dates.period("r."),
    "oldstyledate, oldstyledatedy, sortname": joined(" ", 2),
    "bibleref, bibleref2, bibleverse": phrases.bible_verse,
    "val": figures.value,
    "height": figures.height,
    "railgauge, track gauge": figures.gauge,
    "frac, sfrac, fraction": figures.fraction,
    **{name: constant(name) for name in _FRACTIONS},
    "sqrt, radic": figures.root,
    "percentage": figures.percentage,
    "ordinal": figures.ordinal,
    "coord": figures.coordinates,
    "chem": figures.chemical,
    "nuclide, nuclide2": joined("-", 2),
    "nihongo, nihongo3": phrases.japanese,
    "harvtxt, harvcoltxt": phrases.citation_in_text,
    "harvnb": joined(" "),
    "sclass, sclass2": phrases.class_of_ships,
    "ill, interlanguage link, interlanguage link multi": phrases.interlanguage_link,
    "w, dp": phrases.link,
    "marker, listing, see, do, eat, sleep": first_of("name"),
    "formatnum, nowrap, nobr, nobreak, small, smaller, big, large, em, strong, var, mvar, math, "
    "abbr, tooltip, sc, smallcaps, nihongo2, unicode, polytonic, code, avoid wrap, "
    "citation needed span, oldstyledateny, mathcal, section link, 24hlm, noitalic, nts, "
    "visible anchor, vanchor, clarify span, format price, chem2, equationnote, gloss, "
    "birth year and age, death year and age, ipa link, ipaslink, ipablink": _FIRST,
    "quote, blockquote, bquote, cquote, quotation": text_or(1, form=" {} "),
    "flag, flagcountry": first_of("name", 1),
    "keypress": joined("+"),
    "ipa": phrases.sounds,
    "lang, langx, script, rtl-lang, color": phrases.in_a_language,
    "native name, native phrase": first_of("name", 2),
    "wikt-lang": first_of(3, 2),
    "transl, transliteration, tlit": phrases.transliteration,
    "currency": figures.money,
    "inrconvert": figures.rupees,
    **{
        f"{code}, {sign.lower()}": first_of(1, form=sign + "{}")
        for code, sign in figures.CURRENCIES.items()
    },
    "euro": first_of(1, form="€{}"),
    "née, nee": first_of(1, form="née {}"),
    "us patent": first_of(1, form="U.S. patent {}"),
    "solar mass": first_of(1, form="{} solar masses"),
    "solar luminosity": first_of(1, form="{} solar luminosities"),
    "solar radius": first_of(1, form="{} solar radii"),
    "sup": first_of(1, form="<sup>{}</sup>"),
    "sub": first_of(1, form="<sub>{}</sub>"),
    "su": lambda _, named: f"<sub>{named.get('b', '')}</sub><sup>{named.get('p', '')}</sup>",
    "angbr, angbr ipa, angle bracket, vr": first_of(1, form="⟨{}⟩"),
    "e": first_of(1, form="×10^{}"),
    "10^": first_of(1, form="10^{}"),
    "linktext, not a typo, typo, sic, mpl, mp": joined(""),
    "music": phrases.music,
    **{sign: starting_with(sign, phrases.music) for sign in ("flat", "sharp", "natural")},
    "eqm": constant("⇌"),
    "sp": constant(" "),
    "nbsp, nbs, space, spaces, thinsp, hairsp, pb, br, break, -, clear, clear left, "
    "clear right": lambda values, named: " ",
    "ndash, en dash": constant("–"),
    "mdash, mdashb, em dash": constant("—"),
    "snd, snds, spnd, spaced ndash, spaced en dash, dash": constant(" – "),
    "nbhyph, hyphen": constant("-"),
    "minus": constant("−"),
    "times": constant("×"),
    "okina": constant("ʻ"),
    "·, •, dot, middot": constant(" · "),
    "!, pipe": constant("&#124;"),
    "=": constant("&#61;"),
    "'": constant("&#39;"),
    "'s": constant("&#39;s"),
    "' \"": constant('&#39;"'),
    "\" '": constant('"&#39;'),
    '-"': constant('"'),
    "pi": constant("π"),
    **{formula.lower(): constant(formula) for formula in ("CO2", "H2O", "CH4", "SO2", "NOx")},
    "ship": phrases.ship,
    **{prefix.lower(): starting_with(prefix, phrases.ship) for prefix in _SHIPS.split()},
}
# Redirects mostly differ in these: {{birthdate}} and {{birth-date}} are {{birth date}}.
_BETWEEN_WORDS = re.compile(r" |(?<=\w)-(?=\w)")
_INLINE = {_BETWEEN_WORDS.sub("", name): render for name, render in by_name(_GROUPS).items()}
# These write English words, which other editions translate.
_OUTSIDE_ENGLISH: dict[Render | None, Render | None] = {
    dates.english: dates.in_digits,
    dates.as_of: None,
    figures.ordinal: None,
}

# These may follow a whole number without a space: 3{{frac|1|2}}.
FRACTIONS = frozenset(("frac", "sfrac", "fraction", *_FRACTIONS))

_IN_A_LANGUAGE = re.compile(r"(?:vol|val|k|jez|langx?)-[a-z]{2,3}")  # {{vol-ru|...}}
_MEASURE_OR_DATE = re.compile(
    r"[-−]?[\d., ]+\|(?:[kcm]?m[²³]?|km/h|ha|[km]?g|t|°C|%|[kMG]?W|[ксм]?м[²³]?|га|к?г)"
    r"|\d\d?\|[^\W\d]{3,}\|\d{4}"
)
_CURRENCY = re.compile(r"[A-Z]{3}|[$€£¥₹]")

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


class Role(enum.Enum):
    WORDS = enum.auto()  # It shows text. If that is not known, it leaves a gap.
    SILENT = enum.auto()  # It shows nothing, or only the words that it is wrapped around.
    PRONUNCIATION = enum.auto()  # Silent beside the name that it belongs to.


class Kind(NamedTuple):
    """Everything that can be known about a template from its name."""

    name: str
    role: Role
    render: Render | None
    infobox: str  # `person` for {{Infobox person}}.
    marks_disambiguation: bool


@functools.lru_cache(maxsize=1 << 16)
def kind(head: str, language: str) -> Kind:
    """Classifies a template by `head`, its text before the first `|`."""
    match = _NAME.match(head)
    name = " ".join(match[1].replace("_", " ").lower().split()) if match else ""
    infobox = _INFOBOX.match(name)
    role, render = Role.WORDS, _renderer(name, language)
    if name in editions.names(language, "doubts"):
        role, render = Role.SILENT, _FIRST
    elif name == "sic":
        role = Role.SILENT
    elif not render and (infobox or silent.is_listed(name, language)):
        role, render = Role.SILENT, _ONLY_TEXT if silent.may_wrap_words(name) else None
    elif silent.is_pronunciation(name):
        role = Role.PRONUNCIATION
    return Kind(
        name,
        role,
        render,
        infobox=next(filter(None, infobox.groups()), "") if infobox else "",
        marks_disambiguation=name in editions.names(language, "disambiguation")
        or bool(_DISAMBIGUATION.fullmatch(name)),
    )


def guess(template: str) -> str:
    """Renders an unlisted template that plainly holds a measure or a date: {{mezuro|12|km}}."""
    values, named = parse(template)
    is_money = _CURRENCY.search(template.partition("|")[0])  # There, `m` is a million.
    is_plain = not named and not is_money and _MEASURE_OR_DATE.fullmatch("|".join(values))
    return " ".join(values) if is_plain else UNKNOWN


def _renderer(name: str, language: str) -> Render | None:
    if own := local.renderer(name, language):
        return own
    if name.startswith(("lang-", "script/")) or _IN_A_LANGUAGE.fullmatch(name):
        return _FIRST
    render = _INLINE.get(_BETWEEN_WORDS.sub("", name))
    return render if language == "en" else _OUTSIDE_ENGLISH.get(render, render)
