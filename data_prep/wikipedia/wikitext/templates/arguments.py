"""Reads a template's arguments, and makes the renderers that only select or join them."""

import re
from collections.abc import Callable

from data_prep.wikipedia.wikitext.marks import UNKNOWN

# Turns positional and named arguments into wikitext.
Render = Callable[[list[str], dict[str, str]], str]

_MAX_POSITION = 99
_ARGUMENT = re.compile(r"\|((?:[^|\[]++|\[\[[^\[\]]*+\]\]|\[)*+)")
_NAMED = re.compile(r"\s*+([\w ±–×-]++)\s*+=(.*)", re.DOTALL)
_POSITIONS = {str(number): number for number in range(1, _MAX_POSITION + 1)}
_TEXT = ("text", "texte", "testo", "texto", "tekst", "текст", "quote")


def parse(template: str) -> tuple[list[str], dict[str, str]]:
    """Returns the arguments of a template with no nested templates. Names are in lower case.

    As in MediaWiki, `2=a` is the second positional argument, and the last value given wins.
    """
    if template.lstrip()[:10].lower() == "formatnum:":
        template = template.replace(":", "|", 1)
    values: list[str] = []
    named = {}
    unnamed = 0
    for argument in _ARGUMENT.findall(template) if "[" in template else template.split("|")[1:]:
        if match := "=" in argument and _NAMED.match(argument):
            name, argument = match[1].strip().lower(), match[2]
            if not (position := _POSITIONS.get(name)):
                named[name] = argument.strip()
                continue
        else:
            position = unnamed = unnamed + 1
        values += [""] * (position - len(values))
        values[position - 1] = argument.strip()
    return values, named


def padded(values: list[str], count: int) -> list[str]:
    return [*values, *[""] * count][:count]


def first_of(*places: int | str, form: str = "{}") -> Render:
    """Shows the first of these arguments that is given. Positions count from 1, as in wikitext."""

    def render(values: list[str], named: dict[str, str]) -> str:
        for place in places:
            value = named.get(place) if isinstance(place, str) else padded(values, place)[-1]
            if value:
                return form.format(value)
        return form.format("").strip()

    return render


def text_or(*places: int | str, form: str = "{}") -> Render:
    """Like `first_of`, for the many templates that also take `text=`."""
    return first_of(*_TEXT, *places, form=form)


def joined(separator: str, limit: int | None = None) -> Render:
    return lambda values, named: separator.join(filter(None, values[:limit]))


def constant(text: str) -> Render:
    """If it is given arguments, this is another edition's template of the same name."""
    return lambda values, named: UNKNOWN if any(values) else text


def starting_with(first: str, render: Render) -> Render:
    """Adapts `render` to a template whose name is the first argument, such as {{HMS|...}}."""
    return lambda values, named: render([first, *values], named)


def by_name(groups: dict[str, Render]) -> dict[str, Render]:
    """Splits keys that are comma-separated lists of names."""
    return {name: render for names, render in groups.items() for name in names.split(", ")}
