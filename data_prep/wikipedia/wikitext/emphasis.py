"""Removes the apostrophes that mark bold and italics, and keeps those that are text."""

import re

_APOSTROPHE = "&#39;"
_RUN = re.compile(r"('''*+)")
_ANY_RUN = re.compile(r"'''*+")
_FROM_FIRST_BOLD = re.compile(r"'''[^\n]*+")


def strip(text: str) -> str:
    return _ANY_RUN.sub("", _FROM_FIRST_BOLD.sub(_with_apostrophes, text))


def _with_apostrophes(rest: re.Match[str]) -> str:
    """Applies MediaWiki's rules to a line. Four marks are an apostrophe followed by bold.

    In a line with an odd number of both bold and italics, one bold is an apostrophe and italics:
    the first after a word of one letter, else after a longer word, else after a space.
    """
    if rest[0].count("'''") % 2 == 0 and "''''" not in rest[0]:
        return rest[0]
    before = rest.string[rest.string.rfind("\n", 0, rest.start()) + 1 : rest.start()]
    pieces = _RUN.split(rest[0])
    texts, runs = pieces[::2], list(map(len, pieces[1::2]))
    for index, run in enumerate(runs):
        if run == 4:
            texts[index] += _APOSTROPHE
            runs[index] = 3
    italics = len(_RUN.findall(before)) + runs.count(2) + runs.count(5)
    if italics % 2 and (runs.count(3) + runs.count(5)) % 2 and 3 in runs:

        def rank(index: int) -> int:
            end = (texts[index] if index else before)[-2:]
            return 2 if end[-1:] == " " else 0 if end[-2:-1] == " " else 1

        texts[min((index for index, run in enumerate(runs) if run == 3), key=rank)] += _APOSTROPHE
    return "".join(texts)
