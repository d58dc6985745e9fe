"""Cuts an English sentence into shorter ones, and says each in other ways, with the same meaning.

The rules are patterns over a text in which each span is one character, written @ in a pattern.
"""

import re
from collections.abc import Iterator

from kgplm_jax.teaching.statements.statement import MarkedSpan, Wording, must_stay_whole, text_of

_FIRST_MARK = 0xF0000  # of a plane for private use
_MARK = f"[{chr(_FIRST_MARK)}-{chr(_FIRST_MARK + 0xFFFD)}]"
_LONGEST = 600  # characters; a longer sentence stays as it is


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text.replace("@", _MARK))


_ANY_SPAN = _pattern("(@)")
_BRACKETS = _pattern(r"((?:The )?@) \(([^()]*@[^()]*)\),?( .*)")
_LIST = _pattern(
    r"(.* (?:by|in|for|with|to|including|includes?|included|as)(?: the)?) (@(?:, @)*,? and @)\."
)
_COLLECTIVE = re.compile(
    r"\b(\d+|between|both|among|together|total|consists?|composed|merger|border)\b"
)
_SECOND_VERB = _pattern(
    r"((?:The )?@) ((?:is|was|has|had|\w+ed) .*?),? and "
    r"((?:later |then |also )?(?:is|was|has|had|became|won|wrote|\w{3,}ed) .*@.*)"
)
_SUBORDINATE = re.compile(r"\b(who|whom|whose|which|that|where|when|while|because|after|before)\b")
_AUXILIARY = re.compile(r"\b(is|was|are|were|has|had|have)\b")
# Each is a pattern for a whole sentence, and what means the same.
_SAME = [
    (r"(In|On|From|During|Since) (@),? ((?:the )?@[^,;]*)\.", r"\3 \1 \2."),
    (r"((?:The )?@ (?:was |is )?\w+(?: (?:\w+ )?(?:the )?@)?) (in|on) (@)\.", r"\2 \3, \1."),
    (r"((?:The )?@) (is|was) (the [a-z -]+ of (?:the )?@)\.", r"\3 \2 \1."),
    (r"((?:The )?@) (is|was) the ([a-z -]+) of ((?:the )?@)\.", r"\4's \3 \2 \1."),
    (r"The ([a-z -]+) of ((?:the )?@) (is|was) ((?:the )?@)\.", r"\4 \3 the \1 of \2."),
    (r"(@)['’]s ([a-z -]+) (is|was) ((?:the )?@)\.", r"\4 \3 the \2 of \1."),
    (r"((?:The )?@) was (\w+ed) by ((?:the )?@)((?: in @)?)\.", r"\3 \2 \1\4."),
]
_REWRITES = [(_pattern(pattern), same) for pattern, same in _SAME]
_INNER_CAPITAL = re.compile(r"(?<=[^.:\"“] )(In|On|From|During|Since|The)\b(?= (?:the )?[^A-Z])")


def statements(sentence: Wording) -> Iterator[list[Wording]]:
    """Yields the wordings of each shorter sentence."""
    spans = [part for part in sentence if isinstance(part, MarkedSpan)]
    marks = (chr(_FIRST_MARK + n) for n in range(len(spans)))
    is_plain = not any(isinstance(x, str) and _ANY_SPAN.search(x) for x in sentence)
    if must_stay_whole(sentence) or not is_plain or len(text_of(sentence)) > _LONGEST:
        yield [sentence]
        return
    text = "".join(part if isinstance(part, str) else next(marks) for part in sentence)
    numbers = {chr(_FIRST_MARK + n) for n, span in enumerate(spans) if span.type == "number"}
    for part in _shorter(text, numbers):
        texts = [part]
        for pattern, same in _REWRITES if not _SUBORDINATE.search(part) else ():
            if found := pattern.fullmatch(part):
                other = _INNER_CAPITAL.sub(lambda word: word[0].lower(), found.expand(same))
                texts.append(other[0].upper() + other[1:])
        cut = map(_ANY_SPAN.split, texts)
        yield [
            tuple(spans[ord(x) - _FIRST_MARK] if n % 2 else x for n, x in enumerate(pieces) if x)
            for pieces in cut
        ]


def _shorter(text: str, numbers: set[str]) -> Iterator[str]:
    if found := _BRACKETS.fullmatch(text):
        yield f"{found[1]} ({found[2]})."
        text = found[1] + found[3]
    clauses = [text]
    if (found := _SECOND_VERB.fullmatch(text)) and _has_one_subject(found[2], found[3]):
        clauses = [f"{found[1]} {found[2]}.", f"{found[1]} {found[3]}"]
    for clause in clauses:
        found = _LIST.fullmatch(clause)
        if found and not _COLLECTIVE.search(found[1]) and numbers.isdisjoint(found[1]):
            yield from (f"{found[1]} {item}." for item in _ANY_SPAN.findall(found[2]))
        else:
            yield clause


def _has_one_subject(first: str, second: str) -> bool:
    """In "was sold and renamed", the second verb is passive too, and cannot stand alone."""
    verb, _, rest = first.partition(" ")
    has_inner_clause = _SUBORDINATE.search(first) or _AUXILIARY.search(rest)
    return not has_inner_clause and (not _AUXILIARY.match(verb) or bool(_AUXILIARY.match(second)))
