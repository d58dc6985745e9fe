"""Writes a spreadsheet's value with what its format means: 15%, 00501, 5 mg. It never rounds."""

import datetime
import itertools
import re
from decimal import Decimal
from typing import Any

_PART = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].'
    r"|(?P<digits>General|@|[#0?.][#0?,.]*(?:[Ee][+-]0+)?)|(?P<plain>.)"
)


def shown(value: Any, code: str) -> str:
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value).lower() if isinstance(value, bool) else str(value)
    number = Decimal(f"{value:.15g}")  # the digits that a spreadsheet keeps
    groups = itertools.groupby(
        _PART.finditer(re.sub("^(?=;)|(?<=;)(?=;|$)", '""', code)), lambda x: x["plain"] == ";"
    )
    positive, *others = [list(own) for is_border, own in groups if not is_border] or [[]]
    parts = positive
    if number <= 0 and (own := others[number == 0 :][:1]):
        # Brackets and colours only stand for the minus sign. Words say more.
        words = "".join(filter(str.isalpha, _literals(own[0]))) != "".join(
            filter(str.isalpha, _literals(positive))
        )
        if words or set(_literals(own[0])) - set(_literals(positive)) - set("()- "):
            parts, number = own[0], abs(number)
    places = [each["digits"] for each in parts if each["digits"]]
    if re.search(r"\[[<>=]|[?#]/", code) or not (places or ";" in code):
        return f"{number:f}"
    if not places:
        return _literals(parts).strip()
    number *= 100 ** sum(each["plain"] == "%" for each in parts)
    number /= 1000 ** (len(places[-1]) - len(places[-1].rstrip(",")))
    whole, point, fraction = f"{abs(number).normalize():f}".partition(".")
    whole = whole.zfill("".join(places).partition(".")[0].partition("E")[0].count("0"))
    pieces = []  # a telephone number has several groups of digits, which fill from the right
    for each in reversed(parts):
        if each["digits"]:
            size = len(places.pop())
            size = size if places else len(whole)
            pieces.append(whole[-size:] + point + fraction)
            whole, point, fraction = whole[:-size], "", ""
        else:
            pieces.append(_literals([each]))
    text = "".join(reversed(pieces)).strip()
    return f"-{text.removeprefix('+')}" if number < 0 else text


def _literals(parts: list[re.Match[str]]) -> str:
    return "".join(each[each.lastgroup] for each in parts if each.lastgroup not in (None, "digits"))  # type: ignore[index]
