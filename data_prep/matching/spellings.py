"""Makes the different ways to write a name match: punctuation, accents and letter case."""

import unicodedata

_TYPED_AS = {"'": "’‘ʼ`´′", '"': "“”„", "-": "\u2010\u2011–−"}


class _Capitals(dict[int, str]):
    """A table for `str.translate`. Unlike `str.upper`, it never changes a text's length."""

    def __missing__(self, code: int) -> str:
        small = chr(code).lower()[0]
        self[code] = small.upper() if len(small.upper()) == 1 else small
        return self[code]


_CAPITALS = _Capitals()


def folded(text: str, ignore_case: bool) -> str:
    """Returns the form in which names and texts are compared. Each character keeps its place.

    Case is folded to capitals, which are never stop words: the name `who` finds `WHO`.
    """
    for typed, marks in _TYPED_AS.items():
        for mark in marks:
            text = text.replace(mark, typed)
    if not ignore_case:
        return text
    return text.upper() if text.isascii() else text.translate(_CAPITALS)


def of_name(name: str, ignore_case: bool) -> list[str]:
    """Returns the folded name, also with its accents composed and decomposed."""
    name = " ".join(name.split())
    forms = [] if name.isascii() else [unicodedata.normalize(f, name) for f in ("NFC", "NFD")]
    return list(dict.fromkeys(folded(each, ignore_case) for each in (name, *forms)))
