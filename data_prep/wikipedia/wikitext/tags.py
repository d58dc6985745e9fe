"""Removes inline HTML tags and script conversion marks, without changing what the text says."""

import functools
import html
import re

from data_prep.wikipedia.wikitext.marks import GAP

_TAG = re.compile(
    r"</?(?i:(br|hr|p|div|li|[uod]l|d[dt]|blockquote|poem|center|h[1-6]|t[dhr]|caption)"
    r"|a|b|i|u|s|q|em|strong|small|big|span|font|code|tt|var|kbd|samp|cite|abbr|dfn|del|ins|strike"
    r"|mark|bd[io]|wbr|r[bpt]|rtc|ruby|time|data|t(?:head|body|foot)|ref|references|math|gallery"
    r"|nowiki|noinclude|onlyinclude|section|templatestyles)(?:[\s/][^<>]*+)?>"
)
_HIDDEN = re.compile(r"<span\s[^<>]{0,200}?display *+: *+none[^<>]*+>[^<]*+</span>")
_FOOTNOTE = re.compile(r"&#91;|\[(?!\[[^\[\]#:|]++[|\]])")  # Any bracket but an article's link.
_SCRIPT_TAG = re.compile(r"</?(?i:su[bp])(?:[\s/][^<>]*+)?>")
_SCRIPT = re.compile(r"<(?i:(su[bp])(?:\s[^<>]*+)?>([^<\n]*+)</\1\s*+>)")
_NESTING = 3
_FRACTION_BARS = ("</sup>/", "</sup>⁄", "</sup>&frasl;")
_INTEGER = re.compile(r"[-−–+]?[0-9]++[-−–+]?")  # An exponent, or the charge of an ion.
_TERM = re.compile(r"[-−–+]?[\w.]++|\([^()]*+\)|\[\[[^\[\]]*+\]\]")
_RAISED = str.maketrans("0123456789-−–+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁻⁺")
_LOWERED = str.maketrans("0123456789-−–+", "₀₁₂₃₄₅₆₇₈₉₋₋₋₊")
# Raised letters that end an ordinal or an abbreviation. In English, the second kind are exponents.
_ENDING = re.compile(r"st|nd|rd|th|TM|(?:e|er|re|ère|ème|nde|me|lle)s?")
_FOREIGN_ENDING = re.compile(r"[aoªº]s?|r|gr|d?e|ste|te|ra|do|da|[а-я]{1,3}")

_VARIANT = r"[a-z]{2,3}(?:-[a-zA-Z]++)*+"
_CONVERSION = re.compile(
    rf"-\{{(?:([A-Za-z; -]*+)\|)?(?:\s*+{_VARIANT}\s*+:(?!//)([^;{{}}]*+)[^{{}}]*+|([^{{}}]*+))\}}-"
)


def strip(text: str, language: str) -> str:
    """Removes the tags. Those that start a new line or cell leave a space."""
    text = _HIDDEN.sub("", text) if "none" in text else text
    text = _TAG.sub(lambda tag: " " if tag[1] else "", text).replace("</sup><sup>", "")
    for _ in range(_NESTING):
        if "<" in text:
            text = _SCRIPT.sub(functools.partial(_script, language), text)
    return _SCRIPT_TAG.sub(" ", text)


def without_conversions(text: str) -> str:
    """Reads `-{...}-`, of editions with several scripts. Of several spellings, keeps the first."""

    def shown(match: re.Match[str]) -> str:
        return "" if match[1] in ("H", "T", "-") else (match[2] or "").strip() or match[3] or ""

    return _CONVERSION.sub(shown, text) if "-{" in text else text


def _script(language: str, tag: re.Match[str]) -> str:
    """Writes raised or lowered text so that it does not run into a number: 10⁶ is not 106."""
    written = tag[2]
    plain = html.unescape(written.replace("''", "")).strip()
    follows_a_digit = tag.string[tag.start() - 1 : tag.start()].isdigit()
    if tag[1].lower() == "sub":
        touches_a_digit = follows_a_digit or tag.string[tag.end() : tag.end() + 1].isdigit()
        is_denominator = tag.string.endswith(_FRACTION_BARS, 0, tag.start())
        is_needed = (touches_a_digit or is_denominator) and _INTEGER.fullmatch(plain)
        return plain.translate(_LOWERED) if is_needed else written
    if _INTEGER.fullmatch(plain):
        return plain.translate(_RAISED) + " " * written.endswith(" ")
    if _FOOTNOTE.match(plain):
        return ""
    is_ending = _ENDING.fullmatch(plain) or (language != "en" and _FOREIGN_ENDING.fullmatch(plain))
    if is_ending or plain.startswith(GAP) or not any(map(str.isalnum, plain)):
        return written
    return f"^{written.strip()}" if _TERM.fullmatch(plain) else f"^({written.strip()})"
