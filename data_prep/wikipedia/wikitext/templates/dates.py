"""Renders the templates for dates, ages and centuries."""

import re

from data_prep.wikipedia.wikitext.marks import UNKNOWN
from data_prep.wikipedia.wikitext.templates.arguments import Render, padded

_MONTHS = {
    "en": "January February March April May June July August September October November December",
    "es": "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre "
    "diciembre",
    "fr": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
}
_MONTH = re.compile(r"0?[1-9]|1[0-2]")
_FRENCH_BC = " av. J.-C."
_ROMAN = re.compile(r"[IVX]+|[0-9]+")


def english(values: list[str], named: dict[str, str]) -> str:
    year, month, day = _year_first(values, named)
    month = _month_name(month, "en")
    day = day.lstrip("0") if month else ""
    if day and (named.get("mf") or named.get("df", "").lower() == "us"):
        return f"{month} {day}, {year}"
    return " ".join(filter(None, (day, month, year)))


def in_digits(values: list[str], named: dict[str, str]) -> str:
    """Renders an English template in an edition that does not use English month names."""
    year, month, day = _year_first(values, named)
    if month and not month.isdigit():
        return " ".join(filter(None, (day, month, year)))
    return "-".join([year, *(part.zfill(2) for part in (month, day) if month and part.isdigit())])


def as_of(values: list[str], named: dict[str, str]) -> str:
    words = "" if named.get("bare") else "Since " if named.get("since") else "As of "
    words = (words.lower() if named.get("lc") else words) + f"{named.get('pre', '')} ".lstrip()
    return (named.get("alt") or words + (english(values, named) or UNKNOWN)) + named.get("post", "")


def as_written(values: list[str], named: dict[str, str]) -> str:
    """Renders {{date|4 May 1931|mdy}}. In other editions, it may be {{date|4|5|1931}}."""
    date, form = padded(values, 2)
    return date if form.lower() in ("", "dmy", "mdy", "ymd", "iso", "none") else UNKNOWN


def french(values: list[str], named: dict[str, str]) -> str:
    """Renders the first date. What follows it is a link's qualifier, or a date for the age."""
    day, month, year = _fields(values, named, "jour", "mois", "année")
    if named.get("républicain"):
        return UNKNOWN
    if len(day) > len("1er") and not day.startswith("1<"):  # The whole date in one argument.
        return day
    if month.isdigit() and not _MONTH.fullmatch(month):  # {{date|mai|1931}}
        day, month, year = "", _month_name(day, "fr"), month
    if year.startswith("-"):
        year = year[1:] + _FRENCH_BC
    return " ".join(filter(None, (day, _month_name(month, "fr"), year)))


def spanish(values: list[str], named: dict[str, str]) -> str:
    day, month, year = _fields(values, named, "día", "mes", "año")
    separator = " de " if month.isdigit() else " "
    return separator.join(filter(None, (day, _month_name(month, "es"), year)))


def age(values: list[str], named: dict[str, str]) -> str:
    """Returns the years between two dates. With one date, the age depends on today: UNKNOWN."""
    if len(values) != 6 or not all(re.fullmatch("[0-9]{1,4}", each) for each in values):
        return UNKNOWN
    numbers = list(map(int, values))
    return str(numbers[3] - numbers[0] - (numbers[4:] < numbers[1:3]))


def period(word: str) -> Render:
    """Renders {{circa|1900}} and {{reign|1900|1910}}."""
    return lambda values, named: f"{word} {'–'.join(filter(None, values[:2]))}".strip()


def french_centuries(count: int, is_bc: bool) -> Render:
    """Renders {{s|III|e}} or, if `count` is 2, {{s2|III|IV}}."""

    def render(values: list[str], named: dict[str, str]) -> str:
        numbers = [each for each in values if each not in ("", "e", "er", "s")]
        if len(numbers) != count or not all(_ROMAN.fullmatch(n.upper()) for n in numbers):
            return UNKNOWN
        ordinals = " et ".join(n + ("er" if n in ("I", "1") else "e") for n in numbers)
        return f"{ordinals} siècle{'s' * (count > 1)}{_FRENCH_BC * is_bc}"

    return render


def spanish_century(values: list[str], named: dict[str, str]) -> str:
    number, era, word = padded(values, 3)
    before = {"s": "siglo ", "S": "Siglo "}.get(word, "")
    return before + number + {"": "", "a": " a. C.", "d": " d. C."}.get(era.lower(), UNKNOWN)


def _year_first(values: list[str], named: dict[str, str]) -> list[str]:
    year, month, day = _fields(values, named, "year", "month", "day")
    if not year.lstrip("-").isdigit():  # The whole date in one argument.
        return [year, "", ""]
    return [day, month, year] if len(day) == 4 and day.isdigit() else [year, month, day]


def _fields(values: list[str], named: dict[str, str], *names: str) -> list[str]:
    return [named.get(name) or value for name, value in zip(names, padded(values, 3), strict=True)]


def _month_name(month: str, language: str) -> str:
    return _MONTHS[language].split()[int(month) - 1] if _MONTH.fullmatch(month) else month
