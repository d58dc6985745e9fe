"""Writes a spreadsheet's value with what its format means: 15%, 00501, 5 mg. It never rounds."""

import datetime
import re
from decimal import Decimal
from typing import Any

_PART = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].'
    r"|(?P<digits>General|@|[#0?.][#0?,.]*(?:[Ee][+-]0+| [?#]+/[?#\d]+)?)|(?P<plain>.)"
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
    parts = list(_PART.finditer(code))
    parts = parts[: next((n for n, each in enumerate(parts) if each["plain"] == ";"), None)]
    places = [each["digits"] for each in parts if each["digits"]]
    if not places or "[<" in code or "[>" in code or "[=" in code:
        return f"{number:f}"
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
            pieces.append(each[each.lastgroup] if each.lastgroup else "")
    return "-" * (number < 0) + "".join(reversed(pieces)).strip()
