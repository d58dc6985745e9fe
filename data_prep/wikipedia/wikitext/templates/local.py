"""The inline templates of editions other than English. They win over an English name."""

import re

from data_prep.wikipedia.wikitext.templates import dates, figures, phrases
from data_prep.wikipedia.wikitext.templates.arguments import (
    Render,
    by_name,
    constant,
    first_of,
    joined,
    starting_with,
    text_or,
)

_FIRST = text_or(1)
_GROUPS: dict[str, dict[str, Render]] = {
    "ca": {"unitat": figures.quantity},
    "cs": {"cizojazyčně, vjazyce2": phrases.in_a_language},
    "de": {
        "zitat, kapitälchen, polytonisch, formatzahl": _FIRST,
        "ens, frs, las, its, ess, rus, els, grcs, nls, pls": _FIRST,
    },
    "el": {"πολυτονικό": _FIRST},
    "es": {
        "convertir": figures.measure,
        "unidad": figures.quantity,
        "fecha": dates.spanish,
        "siglo": dates.spanish_century,
        "esd, versalita, cita": _FIRST,
    },
    "fr": {
        "conversion": figures.measure,
        "unité, nombre, nb": figures.quantity,
        "date, date-, date de naissance, date de décès, date sport": dates.french,
        "s, s-, siècle": dates.french_centuries(1, is_bc=False),
        "-s, -s-": dates.french_centuries(1, is_bc=True),
        "s2, s2-": dates.french_centuries(2, is_bc=False),
        "-s2, -s2-": dates.french_centuries(2, is_bc=True),
        "av jc, avjc": constant("av. J.-C."),
        "ap jc, apjc": constant("apr. J.-C."),
        "citation, petites capitales, pc, abréviation, abréviation discrète": _FIRST,
        "lien": text_or("fr", 1, "trad"),
        "langue": phrases.in_a_language,
        "japonais": phrases.japanese,
        "exp": first_of(1, form="<sup>{}</sup>"),
        "ind": first_of(1, form="<sub>{}</sub>"),
        "x10": first_of(1, form="×10<sup>{}</sup>"),
        "n°, numéro": first_of(1, form="n° {}"),
        **{ending: constant(ending) for ending in ("er", "re", "e")},
    },
    "it": {
        "converti": figures.measure,
        "m": figures.italian_quantity,
        "citazione, maiuscoletto, tutto attaccato": _FIRST,
    },
    "ja": {"仮リンク": first_of("label", 1), "読み仮名, ruby, en": _FIRST},
    "pl": {"link-interwiki": text_or("pl", 1), "j": phrases.in_a_language},
    "pt": {"converter": figures.measure, "fmtn, citação, pbpe, pepb": _FIRST},
    "ru": {
        "число, num": figures.quantity,
        "нп1, нп2, нп3, нп4, нп5, не переведено, iw": phrases.untranslated,
        "comment": _FIRST,
    },
    "uk": {"нп, не перекладено, iw": phrases.untranslated},
    "zh": {"le, link-en, link-ja": first_of("d", 3, 1), "tsl": first_of(4, 3)},
}
_TEMPLATES = {language: by_name(groups) for language, groups in _GROUPS.items()}
# These show their own name: {{XIV}}, {{XIXe siècle}}, {{1er|mai}}.
_FRENCH_NUMBER = re.compile(
    r"((?=[ivx])x{0,3}(?:i[xv]|v?i{0,3})|[0-9]+(?=[er]))((?:e|er|re)(?: siècles?| s)?)?"
)


def renderer(name: str, language: str) -> Render | None:
    if own := _TEMPLATES.get(language, {}).get(name):
        return own
    if language == "fr" and (number := _FRENCH_NUMBER.fullmatch(name)):
        ending = re.sub(" s$", " siècle", number[2] or "")
        return starting_with(number[1].upper() + ending, joined(" "))
    return None
