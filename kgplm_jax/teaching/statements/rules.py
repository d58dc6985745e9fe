"""Makes statements by rule, from a document's sentences and its structure."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from data_prep.documents.document import Document, Sentence
from kgplm_jax.asking import spans
from kgplm_jax.teaching.statements import grammar, subjects, tables
from kgplm_jax.teaching.statements.statement import (
    AFTER_CONTEXT,
    NAME_WORDS,
    MarkedSpan,
    Wording,
    must_stay_whole,
    text_of,
    wording_of,
)

_CONTEXT_WORDS = 14  # a longer heading is a statement, and no context
_LONGEST = 1000  # characters of a sentence
_RUN = re.compile(r"(?s).{1,300}(?= |$)|.{1,300}")
_QUALIFIER = re.compile(r" \([^()]*\)$")


def wordings(
    document: Document, sentences: Sequence[Sentence], is_english: bool
) -> Iterator[tuple[list[Wording], list[Wording]]]:
    """Yields each statement's wordings, without its context and with it."""
    document = replace(document, title=spans.title_of(document))
    marked: dict[str, Wording] = {}  # the headings and sentences so far, which may be context

    def as_context(text: str) -> Wording:
        if must_stay_whole((text,)):
            return (text,)
        if len(text.split()) > _CONTEXT_WORDS or not text:
            return ()
        name = _QUALIFIER.sub("", text)
        return (MarkedSpan.name(name),) if _is_name(name) else marked.get(text, (text,))

    title = next((x for x in as_context(document.title) if isinstance(x, MarkedSpan)), None)
    has_people = is_english and subjects.PERSONAL.search(document.text)
    people, group, topic = subjects.Subjects(title), "", None
    mentions = Counter(span.entity for span in document.spans)
    rows = Counter((x.headings, x.block.cells[0]) for x in sentences if x.block.cells)
    for sentence, following in zip(sentences, [*sentences[1:], None], strict=True):
        block, own = sentence.block, wording_of(sentence.text, sentence.spans)
        own = people.resolved(own) if has_people and block.kind not in ("heading", "row") else own
        marked[sentence.text] = own
        if following and sentence.text in following.headings and as_context(sentence.text):
            continue
        # In a table, a row of one cell heads the rows below it.
        is_group = len(block.cells) == 1 and not block.cells[0].column
        group = sentence.text if is_group else group * bool(block.cells)
        path = [x for x in (*sentence.headings, group) if x not in (document.title, sentence.text)]
        inner = _joined(*map(as_context, path))
        contexts = [inner, _joined(as_context(document.title), inner)]
        if sentence.topic and (not topic or mentions[sentence.topic[1].entity] > 1):
            topic = MarkedSpan.of(*sentence.topic)
        # Without a title, a sentence is about the last name that opened a paragraph and recurs.
        is_someone = subjects.PERSONAL.search(text_of(own))  # whom `people` could not tell
        if topic and not (any(contexts) or subjects.opening_name(own) or is_someone or block.cells):
            contexts = [(topic,)]
        if block.cells:
            found = tables.statements(sentence, rows[sentence.headings, block.cells[0]] == 1)
            contexts = [] if tables.is_triple(block) else contexts
        elif block.lead_in.endswith(":") or block.level > 1 or must_stay_whole((block.lead_in,)):
            lead_in = marked.get(block.lead_in, (block.lead_in,)) * (block.kind == "item")
            gap = " " if block.lead_in.endswith((":", ".")) else ": "
            found = ([(*lead_in, gap, *x) if lead_in else x] for x in _pieces(own))
        elif is_english:
            found = (each for piece in _pieces(own) for each in grammar.statements(piece))
        else:
            found = ([piece] for piece in _pieces(own))
        is_bound = bool(group) or must_stay_whole(contexts[-1] if contexts else ())
        contexts = [x for x in dict.fromkeys(contexts[-1:] if is_bound else contexts) if x]
        yield from ((each, _in_context(each, contexts, is_bound)) for each in found)


def _joined(*contexts: Wording) -> Wording:
    return tuple(part for each in contexts if each for part in (", ", *each))[1:]


def _pieces(sentence: Wording) -> Iterator[Wording]:
    """Cuts a text that no full stop ends, since drawing an example reads all of its wording."""
    piece: list[str | MarkedSpan] = []
    size = 0
    for part in sentence:
        for each in _RUN.findall(part) if isinstance(part, str) else [part]:
            if size > _LONGEST:
                yield tuple(piece)
                piece, size = [], 0
            piece.append(each)
            size += len(text_of([each]))
    yield tuple(piece)


def _in_context(own: list[Wording], contexts: list[Wording], is_bound: bool) -> list[Wording]:
    """Puts each context in front, unless it is there already. A bound statement always needs it."""
    words = set(re.findall(r"\w+", text_of(own[0]).lower()))
    missing = [x for x in contexts if not words.issuperset(re.findall(r"\w+", text_of(x).lower()))]
    stands_alone = len(missing) < len(contexts) or (subjects.opening_name(own[0]) and not is_bound)
    titled = [(*context, ": ", AFTER_CONTEXT, *each) for context in missing for each in own]
    return own * bool(stands_alone or not titled) + titled


def _is_name(title: str) -> bool:
    words = title.split()
    return 0 < len(words) <= NAME_WORDS and all(not x.islower() or len(x) < 4 for x in words)
