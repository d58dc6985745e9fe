"""The text of the inline templates that carry a sentence's facts. All others leave nothing."""

import re
from collections.abc import Callable

Render = Callable[[list[str], dict[str, str]], str]

_ARGUMENT = re.compile(r"\|((?:\[\[[^\[\]]*\]\]|[^|])*)")
_NAMED = re.compile(r"\s*([\w -]+)=(.*)", re.DOTALL)
_NUMBER = re.compile(r"[-−+]?[\d.,/+]+(?:e-?\d+)?")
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
_MONTHS = "January February March April May June July August September October November December"


def _convert(values: list[str], named: dict[str, str]) -> str:
    """The measure as the author gave it: `12 km`, `3 to 5 m`, `6 ft 2 in`."""
    text, rest = "".join(values[:1]), values[1:]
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
    "ill, interlanguage link": _link_abroad,
    "formatnum, nowrap, nobr, nobreak, small, smaller, big, large, em, strong, var, mvar, math, "
    "abbr, tooltip, sc, smallcaps, small caps, nihongo, unicode, polytonic, sub, sup, code, date, "
    "sic, noitalic, flag, flagcountry, quote, blockquote, cquote, quotation, keypress, nts, "
    "visible anchor, vanchor, railgauge, track gauge, format price, chem2, equationnote, gloss, "
    "birth year and age, death year and age, ipa link, ipalink, ipaslink, ipablink": _argument(0),
    "lang, langx, script, rtl-lang, wikt-lang, color": _argument(1),
    "transl, transliteration, tlit": _argument(-1),
    "circa, c.": _argument(0, "c. {}"),
    "floruit, fl.": _argument(0, "fl. {}"),
    "us$, usd": _argument(0, "US${}"),
    "angbr, angle bracket, vr": _argument(0, "⟨{}⟩"),
    "sqrt, radic": _argument(0, "√{}"),
    "e": _argument(0, "×10^{}"),
    "chem, linktext, not a typo, typo": _joined(""),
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

_NAME = re.compile(r"\s*(?:template:)?([^|:{]*)", re.IGNORECASE)
_INFOBOX = re.compile(
    r"(?:info(?:box|boks|bokss|taula|caseta|skreine|kaste|kast|lentelė|tabula|polje)|ficha de"
    r"|карточка|info(?=/))\b[ /]*(.*)|((?:automatic )?(?:taxo|species|chem|drug|geo)box)$"
)
_DISAMBIGUATION = re.compile(r"(?:.* )?disambig(?:uation)?|dab|disamb|hndis|geodis")


def name_of(template: str) -> str:
    """The normalised name, from what stands between the braces."""
    match = _NAME.match(template)
    return " ".join(match[1].replace("_", " ").lower().split()) if match else ""


def infobox_type(name: str) -> str:
    """`person` for `infobox person`; empty for a template that is no infobox."""
    match = _INFOBOX.match(name)
    return (match[1] or match[2] or "") if match else ""


def marks_disambiguation(name: str) -> bool:
    return not name.startswith(("about", "other")) and bool(_DISAMBIGUATION.fullmatch(name))


def renderer(name: str) -> Render | None:
    return _INLINE["nowrap"] if name.startswith(("lang-", "script/")) else _INLINE.get(name)


def arguments(template: str) -> tuple[list[str], dict[str, str]]:
    """The unnamed and the named arguments of a template that holds no other."""
    values, named = [], {}
    for argument in _ARGUMENT.findall(re.sub(r"(?i)^\s*formatnum:", "|", template)):
        match = _NAMED.match(argument)
        if match is None:
            values.append(argument.strip())
        elif match[1].strip().isdigit():
            values.append(match[2].strip())
        else:
            named[match[1].strip()] = match[2].strip()
    return values, named
