"""Renders the templates for measurements, amounts of money and other numbers."""

import re

from data_prep.wikipedia.wikitext.marks import UNKNOWN
from data_prep.wikipedia.wikitext.templates.arguments import padded

NUMBER = re.compile(r"[-−+]?[\d.,/+]+(?:e-?\d+)?")
CURRENCIES = {"usd": "US$", "cad": "CA$", "aud": "A$", "nzd": "NZ$", "hkd": "HK$"} | {
    "gbp": "£",
    "eur": "€",
    "jpy": "¥",
    "cny": "¥",
    "inr": "₹",
}

_MAX_ARGUMENTS = 20
_DECIMAL = re.compile(r"[0-9]{1,15}(?:\.[0-9]{1,15})?")
_MIXED = re.compile(r"(?<=\d)\+(?=\d++/)")  # 1+1/2
_RANGES = {
    **dict.fromkeys(("-", "–"), "–"),
    **dict.fromkeys(("x", "×", "xx", "*"), " × "),
    **dict.fromkeys(("+/-", "+-"), " ± "),
    **{word: f" {word} " for word in ("to", "and", "or", "by", "to about", "±", "+", "&")},
    **{f"{word}(-)": f" {word} " for word in ("to", "and")},
    **{words: f"{words} " for words in (",", ", and", ", or")},
    "/": "/",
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
_OF_RUPEES = {"k": "thousand", "m": "million", "b": "billion", "t": "trillion"} | {
    "l": "lakh",
    "c": "crore",
    "lc": "lakh crore",
}
_POWER = re.compile(r"[-−]?[0-9]")
_CHARGE = re.compile(r"[0-9][-−+]")
_OPERATOR = re.compile(r".[-−+±/ ]")
_LOOKS = frozenset(("u", "ul", "e", "abr", "lien", "décimales"))
_BOUNDS = {word: f" {word} " for word in ("à", "et", "ou", "±", "×")} | {"–": "–", "-": "–"}


def measure(values: list[str], named: dict[str, str]) -> str:
    """Renders a measurement without converting it: `12 km`, `3 to 5 m`, `6 ft 2 in`."""
    text, rest = _range(values)
    if not text or named.get("disp", "").endswith(("number", "number only", "unit", "unit2")):
        return UNKNOWN  # The sentence goes on with the converted unit or number.
    units = rest[:3] if len(rest) > 2 and NUMBER.fullmatch(rest[1]) and rest[2] else rest[:1]
    for unit in units:
        if multiple := _MULTIPLE.match(unit):
            text, unit = f"{text} {_MULTIPLES[multiple[1]]}", unit[multiple.end() :]
        text += " " + _UNITS.get(unit, unit)
    return _MIXED.sub(" ", text) if "+" in text else text


def value(values: list[str], named: dict[str, str]) -> str:
    number = _range(values)[0]
    if named.get("e"):
        number += f"{'×' * bool(number)}10^{named['e']}"
    unit, per = named.get("u") or named.get("ul", ""), named.get("up") or named.get("upl")
    shown = f"{number} {unit}{f'/{per}' if per else ''}".strip()
    return named.get("p", "") + shown + named.get("s", "")


def quantity(values: list[str], named: dict[str, str]) -> str:
    """Renders {{unité|3|à=5|e=6|m|2}}: a number, then units, each of which may have a power."""
    text, *units = values or [""]
    if not named.keys() <= _LOOKS | _BOUNDS.keys() or any(map(NUMBER.fullmatch, units[:1])):
        return UNKNOWN
    text += "".join(word + named[name] for name, word in _BOUNDS.items() if named.get(name))
    if named.get("e"):
        text += f"{'×' * bool(text)}10<sup>{named['e']}</sup>"
    for unit in filter(None, [*units, named.get("u") or named.get("ul")]):
        text += f"<sup>{unit}</sup>" if _POWER.fullmatch(unit) else f" {unit}"
    return text.strip()


def italian_quantity(values: list[str], named: dict[str, str]) -> str:
    """In the older form {{M|3|k|m}}, the unit's prefix is an argument of its own."""
    number, prefix, unit = padded(values, 3)
    return quantity([number, prefix.strip("-") + unit], named)


def height(values: list[str], named: dict[str, str]) -> str:
    return " ".join(f"{named[unit]} {unit}" for unit in ("m", "cm", "ft", "in") if named.get(unit))


def gauge(values: list[str], named: dict[str, str]) -> str:
    """The width of a railway track. Codes such as `sg`, and numbers without a unit, are UNKNOWN."""
    width = "".join(values[:1])
    return width if width[:1].isdigit() and width.endswith(("mm", "ft", "in")) else UNKNOWN


def fraction(values: list[str], named: dict[str, str]) -> str:
    *whole, above, below = values if len(values) > 1 else ["1", *(values or ["2"])]
    return " ".join([*whole, f"{_operand(above)}/{_operand(below)}"]).strip()


def root(values: list[str], named: dict[str, str]) -> str:
    number, degree = padded(values, 2)
    return f"{degree and f'<sup>{degree}</sup>'}√{_operand(number)}"


def chemical(values: list[str], named: dict[str, str]) -> str:
    return "".join(f"<sup>{each}</sup>" if _CHARGE.fullmatch(each) else each for each in values)


def coordinates(values: list[str], named: dict[str, str]) -> str:
    text, marks = "", iter("°′″")
    for each in values[:8]:
        if each in ("N", "S", "E", "W"):
            text, marks = f"{text}{each} ", iter("°′″")
        elif NUMBER.fullmatch(each):
            text += each + next(marks, "")
    has_directions = text.endswith(" ")
    return text.strip() if has_directions else ", ".join(values[:2])


def percentage(values: list[str], named: dict[str, str]) -> str:
    part, whole, digits = (each.replace(",", "") for each in padded(values, 3))
    whole = whole or "100"
    if not (_DECIMAL.fullmatch(part) and _DECIMAL.fullmatch(whole) and float(whole)):
        return UNKNOWN
    places = int(digits) if re.fullmatch("[0-9]", digits) else 0
    share = int(100 * 10**places * float(part) / float(whole) + 0.5) / 10**places
    return f"{share:.{places}f}%"


def ordinal(values: list[str], named: dict[str, str]) -> str:
    number = "".join(values[:1])
    ending = {"1": "st", "2": "nd", "3": "rd"}.get(number[-1:], "th")
    return number and number + ("th" if number[-2:-1] == "1" else ending)


def money(values: list[str], named: dict[str, str]) -> str:
    amount, code = padded(values, 2)
    amount, code = named.get("amount", amount), named.get("code", code) or "USD"
    sign = CURRENCIES.get(code.lower())
    return sign + amount if sign else f"{amount} {code}"


def rupees(values: list[str], named: dict[str, str]) -> str:
    amount, multiple = padded(values, 2)
    return f"₹{amount} {multiple and _OF_RUPEES.get(multiple.lower(), UNKNOWN)}".strip()


def _operand(term: str) -> str:
    return f"({term})" if _OPERATOR.search(term) and "<" not in term else term


def _range(values: list[str]) -> tuple[str, list[str]]:
    """Returns the first number or range, such as `3 to 5`, and the arguments after it."""
    text, rest = "".join(values[:1]), values[1:_MAX_ARGUMENTS]
    while len(rest) > 1 and rest[0] in _RANGES:
        text, rest = text + _RANGES[rest[0]] + rest[1], rest[2:]
    return text, rest
