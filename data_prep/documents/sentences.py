"""Finds where sentences end.

sentencex proposes the ends. Where one may be an abbreviation's full stop, the two pieces stay
together: half a sentence can say the opposite of the whole, and two sentences cannot.
"""

import itertools
import re
from collections.abc import Iterator

from data_prep.matching.stop_words import stop_words

BREAKS_OFF = re.compile(r" (an?|and|are|by|is|not|of|or|than|that|the|to|with)$")
_ABBREVIATIONS = frozenset(
    """admin amb approx appr apprx assn assoc atty ave bros capt cie co col comm corp dept dist div
    equiv est excl fig gen gov hon hosp inc incl ind insp inst intern internat intl lab lieut mass
    max messrs min mlle mme mun nat natl no nos pharm prof pty rep resp rev sec sen soc supt univ
    ver viz vol""".split()  # noqa: SIM905
)
_LAST_WORD = re.compile(r"""(\w+)([.!?])["'”’»)\]]*$""")
_FIRST_WORD = re.compile(r"""["'“‘«(\[]*(\S[\w']*)""")
_BULLET = re.compile(r"([-*+•–·]|\w{1,3}[.)])\s")
_LINE = re.compile(r"\S(?:.*\S)?")
_SHORT_LINE = 0.7  # of the longest. Before a word that would have fitted, it was ended on purpose.
_REACH = 40


def bounds(text: str, language: str) -> list[tuple[int, int]]:
    """Returns each sentence's range, without the white space around it."""
    import sentencex  # late, so that training on a corpus does not need it

    code, found = language.lower().partition("-")[0], list[tuple[int, int]]()
    for at, paragraph in _paragraphs(text, language):
        is_cased, first = not paragraph.islower(), len(found)
        for each in sentencex.get_sentence_boundaries(code, paragraph):
            if own := each["text"].strip():
                start = at + each["start_index"] + each["text"].index(own[0])
                before = (
                    text[max(at, found[-1][1] - _REACH) : found[-1][1]] if found[first:] else ""
                )
                if before and _may_go_on(before, own, code, is_cased):
                    found[-1] = found[-1][0], start + len(own)
                else:
                    found.append((start, start + len(own)))
    return found


def _may_go_on(before: str, after: str, language: str, is_cased: bool) -> bool:
    last, first = _LAST_WORD.search(before), _FIRST_WORD.match(after)
    if not (last and first):
        return before.endswith(("...", "…"))
    (word, mark), following = last.groups(), first[1]
    if following[0].islower():
        return is_cased
    if following in stop_words(language):
        return False
    if mark != ".":
        return word[0].isupper() and mark == "!"  # Yahoo! Japan
    if word.isdigit():
        return following[0].isdigit() or (language != "en" and len(word) < 4)  # 3. 5, or an ordinal
    has_no_vowel = word.isascii() and word.istitle() and not re.search("(?i)[aeiouy\\d]", word)
    is_short = len(word) < (5 if following[0].isdigit() else 2)
    return is_short or has_no_vowel or word.lower() in _ABBREVIATIONS


def _paragraphs(text: str, language: str) -> Iterator[tuple[int, str]]:
    """Joins lines that were only wrapped. Yields each result with its place in the text."""
    lines = list(_LINE.finditer(text))
    width = max((len(line[0]) for line in lines), default=0)
    start = lines[0].start() if lines else 0
    for line, following in itertools.pairwise([*lines, None] if lines else ()):
        assert line
        is_apart = not following or text.count("\n", line.end(), following.start()) > 1
        if not following or is_apart or not is_wrapped(line[0], following[0], width, language):
            yield start, re.sub(r"\s", " ", text[start : line.end()])
            start = following.start() if following else 0


def is_wrapped(line: str, following: str, width: int, language: str) -> bool:
    """Says whether a sentence may run from the end of one line into the next."""
    if _BULLET.match(following) and (line[-1] in ".!?:" or _BULLET.match(line)):
        return False
    is_full = len(line) + len(following.split(None, 1)[0]) >= _SHORT_LINE * width
    return is_full or is_unfinished(line, following, language)


def is_unfinished(line: str, following: str, language: str) -> bool:
    """Says whether the words themselves show that a sentence goes on."""
    last = line.rsplit(None, 1)[-1]
    is_function_word = last.islower() and last in stop_words(language)
    return following[0].islower() or last[-1] in ",;-(" or is_function_word
